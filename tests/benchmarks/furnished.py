"""What it costs a drain and an outage that a cluster has more than stateless apps."""

from collections.abc import Iterator
from functools import partial

import policylang
from tests.benchmarks.bench import Bench, Row
from tests.benchmarks.draining import budget_of
from tests.benchmarks.scene import NAMESPACES, ZONE
from tests.benchmarks.shapes import item, spec
from tests.live.control_plane import Json

_DAEMON_SETS, _REPLICAS, _DRIVER = 6, 3, "disk.example.com"
_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def beside_plain(bench: Bench) -> Iterator[Row]:
    scene, policy = bench.scene(nodes=1000, pods=20_000), policylang.load_policy()
    items = scene.items("cluster")
    items += [budget_of(each) for each in items if each["kind"] == "ReplicaSet"]
    clusters = policylang.load_cluster(*_furnished(items)), policylang.load_cluster(*items)
    questions = {
        "`drain`": partial(policy.drain, ["pool"]),
        "`--down-each` of zones": partial(policy.place_down_each, ZONE, None),
    }
    for name, ask in questions.items():
        seconds = bench.seconds(*(partial(ask, cluster) for cluster in clusters))
        measure = f"{name} with daemons, volumes, quotas and annotations, over without"
        yield Row(measure, *seconds, 2, unit="s")


def _furnished(items: list[Json]) -> Iterator[Json]:
    nodes = [each["metadata"] for each in items if each["kind"] == "Node"]
    for number, each in enumerate(items):
        address = {"annotations": {"cni.projectcalico.org/podIP": f"fd00::{number:x}/128"}}
        yield each | {"metadata": each["metadata"] | address} if each["kind"] == "Pod" else each
    for namespace in NAMESPACES:
        hard = {"pods": "100k", "requests.cpu": "100k"}
        yield item("v1", "ResourceQuota", "all", {"namespace": namespace}, spec={"hard": hard})
    for node in nodes:
        drivers = [{"name": _DRIVER, "nodeID": node["name"], "allocatable": {"count": 25}}]
        yield item("storage.k8s.io/v1", "CSINode", node["name"], spec={"drivers": drivers})
    for number in range(_DAEMON_SETS):
        name, template = f"agent-{number}", spec("10m", tolerations=[{"operator": "Exists"}])
        yield _controller("DaemonSet", name, template)
        for node in nodes:
            yield _pod("DaemonSet", name, node["name"], template | {"nodeName": node["name"]})
    for first in range(0, len(nodes) - _REPLICAS, _REPLICAS):
        yield from _database(f"db-{first}", nodes[first : first + _REPLICAS])


def _database(name: str, nodes: list[Json]) -> Iterator[Json]:
    """A StatefulSet whose volumes are each tied to a zone."""
    templates = [{"metadata": {"name": "data"}, "spec": _CLAIM}]
    yield _controller(
        "StatefulSet", name, spec(), replicas=len(nodes), volumeClaimTemplates=templates
    )
    for ordinal, node in enumerate(nodes):
        claim = f"data-{name}-{ordinal}"
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
        yield _pod("StatefulSet", name, ordinal, spec(nodeName=node["name"], volumes=volumes))
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        yield item("v1", "PersistentVolumeClaim", claim, bound, spec=_CLAIM | {"volumeName": claim})
        zone = {"key": ZONE, "operator": "In", "values": [node["labels"][ZONE]]}
        volume = {
            "capacity": {"storage": "1Gi"},
            "accessModes": _CLAIM["accessModes"],
            "csi": {"driver": _DRIVER, "volumeHandle": claim},
            "claimRef": {"name": claim, "namespace": "default"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
        }
        yield item("v1", "PersistentVolume", claim, spec=volume)


def _controller(kind: str, name: str, pod_spec: Json, **more) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    body = {"selector": {"matchLabels": {"app": name}}, "template": template, **more}
    return item("apps/v1", kind, name, spec=body)


def _pod(kind: str, owner: str, suffix: object, pod_spec: Json) -> Json:
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": owner, "controller": True}
    metadata = {"labels": {"app": owner}, "ownerReferences": [reference | {"uid": owner}]}
    return item("v1", "Pod", f"{owner}-{suffix}", metadata, spec=pod_spec)
