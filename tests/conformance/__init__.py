"""Recorded answers of the real kube-scheduler, and the means to record more."""
