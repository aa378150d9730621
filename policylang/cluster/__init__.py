"""Kubernetes objects: the model, loading, admission, and the indexed state."""
