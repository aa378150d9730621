"""A budget's status follows a changing state as counting its pods anew does."""

import random

import pytest

import policylang
from policylang.cluster.objects import DisruptionBudget
from policylang.engine.policy import snapshot_of
from policylang.engine.simulation import budgets
from tests.engine.whatifs.manifests import controller, node, running

REPLICAS = {"a": 5, "b": 7, "c": 2}
COVERED = {"a": "a", "b": "b", "shared": "ab"}


def budget(name, apps):
    among = {"key": "app", "operator": "In", "values": list(apps)}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name},
        "spec": {"maxUnavailable": 1, "selector": {"matchExpressions": [among]}},
    }


def change(state, rng, step):
    number = rng.randrange(state.pods_ever)
    pod = state.pod(number)
    if state.node_of[number] >= 0:
        if rng.random() < 0.7:
            state.remove(number)
        else:
            state.replace(number, pod.but(name=f"ending-{step}", terminating=True))
    elif rng.random() < 0.5:
        state.restore(number)
    else:
        state.bind(pod.but(name=f"new-{step}", ready=rng.random() < 0.7), rng.randrange(2))


@pytest.mark.parametrize("seed", range(20))
def test_the_counts_are_those_of_the_pods_that_are_there(seed):
    rng, items = random.Random(seed), [node("x"), node("y")]
    for app, replicas in REPLICAS.items():
        owner = controller("ReplicaSet", app, replicas)
        items += [owner, *running(owner, rng.choices("xy", k=3))]
    items += [budget(*each) for each in COVERED.items()]
    state = snapshot_of(policylang.load_cluster(*items)).state.fork()
    mark = state.mark()
    for step in range(60):
        for _ in range(rng.randrange(4)):
            change(state, rng, step)
        if step % 20 == 7:
            state.roll_back(mark)
        if step % 25 == 24:
            state = state.fork()
        name = rng.choice(list(COVERED))
        # Some of these have left their node since they were found not to start.
        unready = rng.choices(range(state.pods_ever), k=rng.randrange(3))
        covered = {
            number: pod
            for number in range(state.pods_ever)
            if state.node_of[number] >= 0
            and (pod := state.pod(number)).labels["app"] in COVERED[name]
        }
        stored = state.catalog.get(DisruptionBudget, name, "default")
        status = budgets.status(stored, state, unready=unready)
        assert status.expected == sum(
            REPLICAS[app] for app in {p.owner.name for p in covered.values()}
        )
        assert status.healthy == sum(
            pod.ready and not pod.terminating and number not in unready
            for number, pod in covered.items()
        )
