"""A cluster as a list of objects, and the small questions that every rule asks of them."""

import json
from collections import defaultdict

HOSTNAME = "kubernetes.io/hostname"
ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
BETA_ZONE, BETA_REGION = (f"failure-domain.beta.kubernetes.io/{key}" for key in ("zone", "region"))
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ANNOTATION = "scheduler.alpha.kubernetes.io/affinity"


class Refusal(Exception):
    """A predicate turns the whole pod away."""


class Undecided(Exception):
    """The real scheduler would leave the answer to chance."""


def dig(item, *keys, default=None):
    for key in keys:
        item = item.get(key)
        if item is None:
            return default
    return item


def name(item):
    return item["metadata"]["name"]


def namespace(item):
    return item["metadata"].get("namespace", "default")


def identity(item):
    return item["kind"], namespace(item), name(item)


def labels(item):
    return item["metadata"].get("labels", {})


def annotations(item):
    return item["metadata"].get("annotations", {})


def terminating(item):
    return "deletionTimestamp" in item["metadata"]


def is_annotated(pod):
    """Whether its affinity is in the annotation that came before the field."""
    return "affinity" not in pod["spec"] and ANNOTATION in annotations(pod)


def affinity(pod):
    if is_annotated(pod):
        return json.loads(annotations(pod)[ANNOTATION])
    return pod["spec"].get("affinity", {})


def controller(pod):
    owners = pod["metadata"].get("ownerReferences", [])
    return next((owner for owner in owners if owner.get("controller")), None)


def lasting_containers(pod):
    """Those that run for as long as the pod does."""
    return pod["spec"]["containers"] + list(
        filter(is_sidecar, pod["spec"].get("initContainers", []))
    )


def is_sidecar(container):
    return container.get("restartPolicy") == "Always"


class Snapshot:
    """Never changes; of two objects with one identity, the later counts."""

    def __init__(self, items):
        self._items = {identity(item): item for item in items}
        self._kinds = defaultdict(list)
        for key in sorted(self._items):
            self._kinds[key[0]].append(self._items[key])
        self.nodes = self._kinds["Node"]
        self._pods = defaultdict(list)
        for pod in self._kinds["Pod"]:
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed"):
                self._pods[pod["spec"].get("nodeName")].append(pod)

    def items(self):
        return list(self._items.values())

    def all(self, kind, space=None):
        return [item for item in self._kinds[kind] if space in (None, namespace(item))]

    def get(self, kind, item_name, space="default"):
        return self._items.get((kind, space, item_name))

    def pods_on(self, node):
        return self._pods[name(node)]

    def placed(self):
        """Each pod that counts, with its node."""
        return [(pod, node) for node in self.nodes for pod in self.pods_on(node)]

    def namespace_labels(self, space):
        found = self.get("Namespace", space)
        return (labels(found) if found else {}) | {"kubernetes.io/metadata.name": space}

    def plus(self, *items):
        return Snapshot([*self._items.values(), *items])

    def minus(self, *items):
        gone = set(map(identity, items))
        return Snapshot(item for key, item in self._items.items() if key not in gone)
