"""Put a scenario to a real kube-scheduler and write down its answers."""
