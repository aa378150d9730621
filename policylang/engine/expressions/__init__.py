"""Expressions, compiled into operations on all nodes at once."""
