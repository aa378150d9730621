"""Small Kubernetes objects and policies for the server's tests."""

ONE_PER_RACK = """
require one_per_rack: count(p in node.domain("rack").pods) < 1 because "the rack is taken"
"""


def node(name, rack, **labels):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"rack": rack, **labels}},
        "status": {"allocatable": {"cpu": "8", "memory": "16Gi", "pods": "110"}},
    }


def pod(name, on=None, *, uid=None, labels=None, **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": "default",
            "uid": uid or f"uid-{name}",
            "labels": labels or {},
        },
        "spec": {"containers": [{"name": "app", "image": "app"}], **spec}
        | ({"nodeName": on} if on else {}),
    }


def binding(name, node, uid=None):
    return {
        "PodName": name,
        "PodNamespace": "default",
        "PodUID": uid or f"uid-{name}",
        "Node": node,
    }


NODES = [node("a1", "a"), node("a2", "a"), node("b1", "b")]
NAMES = ["a1", "a2", "b1"]
