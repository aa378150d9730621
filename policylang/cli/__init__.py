"""The `policylang` command."""
