"""The plugin interface, the registry and the built-in plugins."""
