"""Shapes of cluster that have made some step quadratic. All in a shape grows with its nodes."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.bench import COMMAND, Bench, Row, as_list
from tests.benchmarks.scene import HOSTNAME, ZONE
from tests.live.control_plane import Json

URGENT = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "urgent"},
    "value": 1000,
}


class Shape(NamedTuple):
    command: str
    cluster: list[Json]
    manifests: list[Json] | None = None
    rule: str = ""

    def written(self, folder: Path) -> list:
        """The command that runs it."""
        arguments = [COMMAND, *self.command.split()]
        folder.mkdir(parents=True, exist_ok=True)
        for flag, name, items in (("-c", "cluster", self.cluster), ("-f", "app", self.manifests)):
            if items:
                (path := folder / f"{name}.json").write_text(json.dumps(as_list(items)))
                arguments += [flag, path]
        (folder / "shape.policy").write_text(f"extends kubernetes\n{self.rule}\n")
        return [*arguments, "-p", folder / "shape.policy"]


def item(api_version: str, kind: str, name: str, metadata: Json | None = None, **rest) -> Json:
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def nodes(count: int) -> list[Json]:
    status = {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}}
    return [
        item("v1", "Node", name, {"labels": {HOSTNAME: name, ZONE: f"z{index % 3}"}}, status=status)
        for index in range(count)
        for name in [f"n{index:05}"]
    ]


def spec(cpu: str = "100m", **more) -> Json:
    resources = {"requests": {"cpu": cpu, "memory": "128Mi"}}
    return {"containers": [{"name": "c", "image": "app:1", "resources": resources}], **more}


def pod(name: str, app: str, node: int | None = None, namespace: str = "default", **more) -> Json:
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": app,
        "uid": app,
        "controller": True,
    }
    metadata = {"namespace": namespace, "labels": {"app": app}, "ownerReferences": [owner]}
    bound = {} if node is None else {"nodeName": f"n{node:05}"}
    status = {"phase": "Running" if bound else "Pending"}
    return item("v1", "Pod", name, metadata, spec=spec(**more, **bound), status=status)


def workload(name: str, replicas: int, namespace: str = "default", **more) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": spec(**more)}
    body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return item("apps/v1", "Deployment", name, {"namespace": namespace}, spec=body)


def running(count: int, cpu: str = "100m") -> list[Json]:
    """Nodes with eight pods each. At 2 CPUs a pod, they are full."""
    pods = (pod(f"old-{n}", f"app-{n // 8}", n % count, cpu=cpu) for n in range(8 * count))
    return [*nodes(count), *pods]


def apart(**more) -> Json:
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}, **more}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def budgets(count: int) -> list[Json]:
    return [
        item(
            "policy/v1",
            "PodDisruptionBudget",
            f"app-{index}",
            spec={"selector": {"matchLabels": {"app": f"app-{index}"}}},
            status={"disruptionsAllowed": 1},
        )
        for index in range(count)
    ]


def tenants_running(count: int) -> Shape:
    pods = (
        pod(f"web-{n}", "web", n % count, f"t{n // 3}", affinity=apart()) for n in range(3 * count)
    )
    return Shape("audit", [*nodes(count), *pods])


def teams(count: int) -> Shape:
    labels = [{"team": f"t{index // 2}"} for index in range(count)]
    spaces = [item("v1", "Namespace", f"t{n}", {"labels": each}) for n, each in enumerate(labels)]
    apps = [
        workload("web", 3, f"t{index}", affinity=apart(namespaceSelector={"matchLabels": each}))
        for index, each in enumerate(labels)
    ]
    return Shape("place", [*nodes(count), *spaces], apps)


def local_volumes(count: int) -> Shape:
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}

    def volume(index: int) -> Json:
        here = {"key": HOSTNAME, "operator": "In", "values": [f"n{index % count:05}"]}
        body = {
            **shared,
            "capacity": {"storage": "100Gi"},
            "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        return item(
            "v1", "PersistentVolume", f"pv-{index}", spec=body, status={"phase": "Available"}
        )

    local = item(
        "storage.k8s.io/v1",
        "StorageClass",
        "local",
        provisioner="kubernetes.io/no-provisioner",
        volumeBindingMode="WaitForFirstConsumer",
    )
    database = workload("db", 2 * count) | {"kind": "StatefulSet"}
    claim = {**shared, "resources": {"requests": {"storage": "10Gi"}}}
    database["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    return Shape("place", [*nodes(count), local, *map(volume, range(4 * count))], [database])


def pending(count: int) -> list[Json]:
    return [pod(f"job-{n}", f"job-{n}", cpu=f"{50 + n % 900}m") for n in range(count)]


def urgent(replicas: int) -> list[Json]:
    return [workload("urgent", replicas, cpu="6", priorityClassName="urgent")]


def urgent_pending(count: int) -> list[Json]:
    return [pod(f"urgent-{index}", "urgent", cpu="6", priority=1000) for index in range(count)]


def full_and_ranked(count: int) -> list[Json]:
    """Full nodes, whose pods have four priorities."""
    pods = (
        pod(f"old-{n}", f"app-{n // 8}", n % count, cpu="2", priority=n // count % 4)
        for n in range(8 * count)
    )
    return [*nodes(count), *pods]


BY_PREFIX = "prefer apart: lowest count(p in node.pods where starts_with(p.name, pod.workload))"
SHAPES: dict[str, Callable[[int], Shape]] = {
    "replicas": lambda n: Shape("place", running(n), [workload("web", 2 * n)]),
    "tenants-audit": tenants_running,
    "tenants-place": lambda n: Shape(
        "place", nodes(n), [workload("web", 3, f"t{index}", affinity=apart()) for index in range(n)]
    ),
    "namespace-selectors": teams,
    "local-volumes": local_volumes,
    "name-prefix": lambda n: Shape("place", [*running(n), *pending(n)], rule=BY_PREFIX),
    "preempt": lambda n: Shape("place --preempt", [*running(n, "2"), URGENT], urgent(n // 10)),
    "preempt-budgets": lambda n: Shape(
        "explain", [*running(n, "2"), URGENT, *budgets(n)], urgent(1)
    ),
    "full-outage": lambda n: Shape(f"place --down-each {ZONE} --jobs 1", full_and_ranked(n)),
    "explain-urgent": lambda n: Shape("explain", [*running(n, "2"), *urgent_pending(n // 10)]),
    "explain-json": lambda n: Shape("explain -o json", [*running(n), *pending(n)]),
}


def growth(bench: Bench) -> Iterator[Row]:
    few, many = bench.scaled(400), bench.scaled(1600)
    for name, make in SHAPES.items():
        (base, _), (seconds, _) = bench.processes(
            *(make(count).written(bench.folder / f"{name}-{count}") for count in (few, many))
        )
        yield Row(f"`{name}` at {many:,} nodes over {few:,}", seconds, base, 7, unit="s")


def json_memory(bench: Bench) -> Iterator[Row]:
    shape = SHAPES["explain-json"](count := bench.scaled(800))
    folder = bench.folder / f"explain-json-{count}"
    (_, peak), (_, base) = bench.processes(
        shape.written(folder), shape._replace(command="place").written(folder)
    )
    measure = f"peak memory of `explain -o json`, {count:,} pods and nodes, over `place`"
    yield Row(measure, peak, base, 2, unit="MB")
