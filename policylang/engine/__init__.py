"""Runs a checked policy over a cluster."""
