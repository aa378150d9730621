"""A scheduler extender that runs a policy for a real kube-scheduler."""
