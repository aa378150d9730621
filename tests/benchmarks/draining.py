"""The time that the library takes to drain every node of a cluster."""

from collections.abc import Iterator

import policylang
from tests.benchmarks.bench import Bench, Row, Scene
from tests.live.control_plane import Json


def running_and_unbound(scene: Scene) -> tuple:
    """The cluster with a budget for each app; then the same without its pods, and those pods."""
    items = scene.items("cluster")
    others = [item for item in items if item["kind"] != "Pod"]
    pods = [item for item in items if item["kind"] == "Pod"]
    budgets = [budget_of(item) for item in others if item["kind"] == "ReplicaSet"]
    running, bare = policylang.load_cluster(*items, *budgets), policylang.load_cluster(*others)
    return running, bare, policylang.load_workloads(*map(_unbound, pods))


def every_node(bench: Bench) -> Iterator[Row]:
    scene, policy = bench.scene(nodes=1000, pods=20_000), policylang.load_policy()
    running, bare, unbound = running_and_unbound(scene)

    def drain() -> None:
        assert policy.drain(["pool"], running).finished

    seconds = bench.seconds(drain, lambda: policy.place(unbound, bare))
    measure = f"`drain` of {scene.nodes:,} nodes, over placing their {scene.pods:,} pods once"
    yield Row(measure, *seconds, 5, unit="s")


def _unbound(pod: Json) -> Json:
    return pod | {"spec": {key: value for key, value in pod["spec"].items() if key != "nodeName"}}


def budget_of(replica_set: Json) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": replica_set["metadata"],
        "spec": {"maxUnavailable": 1, "selector": replica_set["spec"]["selector"]},
    }
