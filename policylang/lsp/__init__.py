"""The language server. It reads policies, and never runs one."""
