"""Tests against Kubernetes' own programs, and the control plane that they run on."""
