"""The least that a policy can be run on."""

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "p"},
    "spec": {"containers": [{"name": "c", "image": "i"}]},
}


def node(name, labels):
    status = {"allocatable": {"cpu": "4", "memory": "4Gi", "pods": "10"}}
    metadata = {"name": name, "labels": {key: value for key, value in labels.items() if value}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}
