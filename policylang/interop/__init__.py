"""Conversion from and to kube-scheduler's own configuration."""
