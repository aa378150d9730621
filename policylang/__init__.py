"""A small language that says where Kubernetes pods may and should run."""
