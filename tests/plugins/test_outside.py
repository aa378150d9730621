import json
import os
import subprocess
import sys
from typing import Annotated

import attrs
import numpy as np
import pytest

import policylang

NODES = [
    {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"tier": tier}},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
    }
    for name, tier in (("a", "bronze"), ("b", "gold"), ("c", "gold"))
]
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "labels": {"app": "web"}},
    "spec": {"containers": [{"name": "main", "image": "web"}]},
}


@attrs.frozen
class Tier(policylang.NodePredicate, policylang.NodePriority):
    """Wants one tier."""

    name: str = policylang.argument(doc="The tier.")
    points: Annotated[int, policylang.Between(0, 100)] = policylang.argument(40, doc="Its score.")

    def reject(self, pod, node, pods):
        return None if node.labels["tier"] == self.name else "wrong tier"

    def rate(self, pod, node, pods):
        return self.points - len(pods)


def explain(text, *plugins):
    policy = policylang.compile_policy(text, plugins=plugins)
    (decision,) = policy.explain(policylang.load_workloads(POD), policylang.load_cluster(NODES))
    return decision


def test_one_node_at_a_time():
    decision = explain('require Tier(name: "gold") prefer Tier(name: "gold") weight 2', Tier)
    assert [(each.node, each.total) for each in decision.feasible] == [("b", 80), ("c", 80)]
    assert [(each.node, each.failures[0].reason) for each in decision.rejected] == [
        ("a", "wrong tier")
    ]


def test_a_plugin_is_known_only_to_the_policy_that_was_given_it():
    explain('require Tier(name: "gold")', Tier)
    with pytest.raises(policylang.PolicyError, match="Tier"):
        explain('require Tier(name: "gold")')


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("Tier", "name"),
        ("Tier(name: 3)", "expected text, found `3`"),
        ('Tier(name: "gold", points: 101)', "expected whole number from 0 to 100"),
        ('Tier(name: "gold", point: 1)', "points"),
    ],
)
def test_arguments_are_checked(call, complaint):
    with pytest.raises(policylang.PolicyError, match=complaint):
        explain(f"prefer {call}", Tier)


def test_reserve_is_seen_by_the_next_pod_but_not_by_the_next_run():
    @attrs.frozen
    class OneSeat:
        def filter(self, pod, state, nodes):
            return policylang.Refusal("seat taken") if "seat" in state.reserved else None

        def reserve(self, pod, state, node):
            state.reserved["seat"] = pod.key

    policy = policylang.compile_policy("require OneSeat", plugins=[OneSeat])
    workloads = policylang.load_workloads(POD, {**POD, "metadata": {"name": "other"}})
    cluster = policylang.load_cluster(NODES)
    for _ in range(2):
        messages = [each.message for each in policy.place(workloads, cluster).placements]
        assert messages == [None, "0/3 nodes are available: seat taken."]


@pytest.mark.parametrize(
    ("stage", "answer", "complaint"),
    [
        ("prefer", lambda: 1 / 0, "ZeroDivisionError"),
        ("prefer", lambda: [1, 2], r"shape \(2,\) for 3 nodes"),
        ("prefer", lambda: [1, 101, 3], "node b the score 101"),
        ("prefer", lambda: [1, 2, np.nan], "node c the score nan"),
        ("prefer", lambda: [0.5, 2, 3], "node a the score 0.5"),
        ("prefer", lambda: ["1", "2", "3"], "not of numbers"),
        ("require", lambda: np.ones(3, bool), "list of Rejections"),
        ("require", lambda: [policylang.Rejection("no", np.ones(3))], "booleans"),
        ("require", lambda: [policylang.Rejection("no", np.ones(3, bool), {}.pop)], "KeyError"),
    ],
)
def test_a_faulty_plugin_is_named(stage, answer, complaint):
    @attrs.frozen
    class Faulty:
        def filter(self, pod, state, nodes):
            return answer()

        def score(self, pod, state, feasible):
            return answer()

    with pytest.raises(policylang.PluginError, match=f"plugin Faulty .* default/web.*{complaint}"):
        explain(f"{stage} Faulty", Faulty)


def test_what_is_no_plugin_is_refused():
    @attrs.frozen
    class NodePorts:
        def filter(self, pod, state, nodes):
            return None

    for plugin, complaint in ((dict, "attrs class"), (NodePorts, "built-in")):
        with pytest.raises(policylang.PluginError, match=complaint):
            explain("", plugin)


PACKAGE = {
    "pyproject.toml": """
[project]
name = "last-letter"
version = "1"
[project.entry-points."policylang.plugins"]
LastLetter = "last_letter:LastLetter"
""",
    "last_letter.py": '''
import attrs
import policylang

@attrs.frozen
class LastLetter(policylang.NodePriority):
    """Prefers nodes whose name ends in a letter."""

    letter: str = policylang.argument(doc="The letter to look for.")

    def rate(self, pod, node, pods):
        return 100 * node.name.endswith(self.letter)
''',
}


def test_an_installed_plugin_works_from_the_command(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name, text in PACKAGE.items():
        (source / name).write_text(text)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    pip = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source]
    subprocess.run(pip, check=True)
    (tmp_path / "my.policy").write_text('extends kubernetes prefer LastLetter(letter: "c")')
    (tmp_path / "nodes.json").write_text(json.dumps(NODES))
    (tmp_path / "pod.json").write_text(json.dumps(POD))

    def run(*arguments):
        command = [sys.executable, "-m", "policylang", *arguments]
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    placed = run("place", "-p", "my.policy", "-c", "nodes.json", "-f", "pod.json", "-o", "json")
    assert json.loads(placed)["pods"][0]["node"] == "c"
    assert "The letter to look for." in run("plugins", "LastLetter")
