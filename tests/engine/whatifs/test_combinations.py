"""What must hold of any plan, whichever updates, losses and evictions meet in it."""

import json
import random
from collections import Counter

import pytest

from tests.engine.whatifs.manifests import apart, controller, node, place, running
from tests.engine.whatifs.scenarios import rolling

KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
SETTINGS = {
    "Deployment": [None, rolling(0, 1), rolling(2, 2), {"strategy": {"type": "Recreate"}}],
    "StatefulSet": [
        None,
        {"podManagementPolicy": "Parallel"},
        {"updateStrategy": {"type": "OnDelete"}},
        {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
    ],
    "DaemonSet": [None, rolling(1, 0, "updateStrategy"), {"updateStrategy": {"type": "OnDelete"}}],
    "ReplicaSet": [None],
}


def scene(rng):
    stored, manifests = [], []
    for name in ("w", "x", "y"):
        kind = rng.choice(KINDS)
        hosts = rng.sample("abc", rng.randint(0, 3))
        old = controller(kind, name, None if kind == "DaemonSet" else len(hosts), priority=0)
        stored += [old, *running(old, hosts)]
        new = controller(
            kind,
            name,
            None if kind == "DaemonSet" else rng.randint(0, 4),
            rng.choice(SETTINGS[kind]),
            cpu=rng.choice([1, 2]),
            priority=rng.randint(-1, 2),
            **rng.choice([{}, {"affinity": apart(name)}]),
        )
        manifests += rng.choice([[new], [new], [old], []] if manifests else [[new]])
    return [*(node(name, rng.randint(3, 5)) for name in "abc"), *stored], manifests


@pytest.mark.parametrize("seed", [*range(80), 310, 771, 901, 1561])
def test_a_plan_tells_the_truth_about_its_cluster(seed):
    rng = random.Random(seed)
    cluster, manifests = scene(rng)
    plan = place(cluster, *manifests, preempt=rng.random() < 0.5, without=rng.choice([[], ["a"]]))
    json.dumps(plan.to_json())
    pods = plan.cluster.pods
    host_of = {each.key: each.node_name for each in pods}
    assert len(host_of) == len(pods)
    assert all(host_of.get(each.pod) == each.node for each in plan.placements)
    assert all(host_of[each.pod] == each.moved_to for each in plan.displaced if each.moved_to)
    for machine in plan.cluster.nodes:
        here = (each for each in pods if each.node_name == machine.name)
        used = sum(each.spec.footprint.requests["cpu"] for each in here)
        assert used <= machine.allocatable["cpu"]
    if not plan.has_findings:
        counts = Counter(each.labels["app"] for each in pods)
        for item in manifests:
            wanted = item["spec"].get("replicas", len(plan.cluster.nodes))
            assert counts[item["metadata"]["name"]] == wanted
