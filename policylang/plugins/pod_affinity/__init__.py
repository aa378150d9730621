"""InterPodAffinity: the plugin, what its terms select, and its scores."""
