"""PodTopologySpread: the plugin, what a constraint counts, and its scores."""
