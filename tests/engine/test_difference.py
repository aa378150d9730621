import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import policylang
from tests.report.scenes import ZONE, apart, node, pod, replica, workload

FIT = "require NodeResourcesFit "
ONLY_A = 'require only_a: node.name == "a" '


def diff(old, new, cluster=None, manifests=None):
    return policylang.diff_policies(
        policylang.compile_policy(old),
        policylang.compile_policy(new),
        manifests and policylang.load_workloads(manifests),
        cluster and policylang.load_cluster(cluster),
    )


def changes(*arguments):
    return [
        (
            each.pod.removeprefix("default/"),
            each.change,
            each.old,
            each.new,
            each.rule,
            each.knock_on,
        )
        for each in diff(*arguments).pods
    ]


def test_rules_are_compared_with_inheritance_resolved():
    new = f"extends kubernetes drop prefer ImageLocality prefer NodeAffinity weight 5 {ONLY_A}"
    assert [
        (each.change, each.old, each.new) for each in diff("extends kubernetes", new).rules
    ] == [
        ("added", None, 'require only_a: node.name == "a"'),
        ("changed", "prefer NodeAffinity weight 2", "prefer NodeAffinity weight 5"),
        ("removed", "prefer ImageLocality", None),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("prefer NetworkSpread", "prefer NetworkSpread(prefix: 24) weight 1  # the same"),
        (ONLY_A, 'let wanted = "a" require only_a: node.name == wanted'),
        (FIT + ONLY_A, ONLY_A + FIT),
    ],
)
def test_another_spelling_is_no_change(old, new):
    assert diff(old, new).rules == ()


def test_a_rule_that_changes_through_a_let_is_shown_with_the_let():
    policy = 'let wanted = "{}" require pinned: node.name == wanted'
    rules = diff(policy.format("a"), policy.format("b")).rules
    assert [(each.stage, each.name) for each in rules] == [("let", "wanted"), ("require", "pinned")]


def test_a_tie_broken_another_way_does_not_cascade():
    """On its own the new policy would take `a` first, which would push the second pod to `b`."""
    old = FIT + 'prefer b_first: node.name == "b"'
    assert changes(old, FIT, [node("a", "1"), node("b", "1")], [pod("one"), pod("two")]) == []


def test_a_pod_that_must_move_takes_the_tied_node_that_no_later_pod_had():
    new = FIT + 'require off_a: node.name != "a"'
    cluster = [node(name, "1") for name in "abc"]
    assert changes(FIT, new, cluster, [pod("one"), pod("two")]) == [
        ("one", "moved", "a", "c", "off_a", False)
    ]


def test_the_rule_responsible_is_the_one_that_changed_not_the_largest():
    rules = 'prefer large: node.name == "b" weight 9 prefer against: node.name == "a" weight 10 '
    new = rules + 'prefer small: node.name == "b" weight 2'
    cluster, pods = [node("a"), node("b")], [pod("one")]
    assert changes(rules, new, cluster, pods) == [("one", "moved", "a", "b", "small", False)]
    assert changes(new, rules, cluster, pods) == [("one", "moved", "b", "a", "small", False)]


def test_a_dropped_priority_is_responsible_for_the_lead_that_it_gave():
    cluster, liking = [node("a"), node("b")], 'prefer liking: if node.name == "b" then 9 else 0 '
    cluster[0]["status"]["images"] = [{"names": ["app:2"], "sizeBytes": 4 << 30}]
    (moved,) = diff(liking + "prefer ImageLocality", liking, cluster, [pod("one")]).pods
    assert (moved.old, moved.new, moved.rule) == ("a", "b", "ImageLocality")
    assert "no longer favours a over b, as it did by 100 points" in moved.detail


def test_a_dropped_predicate_is_responsible_for_the_node_that_it_opens():
    liking = 'prefer liking: node.name == "b" '
    assert changes(liking + ONLY_A, liking, [node("a"), node("b")], [pod("one")]) == [
        ("one", "moved", "a", "b", "only_a", False)
    ]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_replicas_become_unschedulable_and_schedulable_by_one_rule(kind):
    cluster, manifests = [node("b")], [workload("web", 3, kind=kind)]
    assert changes(FIT, FIT + ONLY_A, cluster, manifests) == [
        (f"web-{number}", "unschedulable", "b", None, "only_a", False) for number in range(3)
    ]
    assert changes(FIT + ONLY_A, FIT, cluster, manifests) == [
        (f"web-{number}", "schedulable", None, "b", "only_a", False) for number in range(3)
    ]


def test_a_pod_pushed_out_by_a_move_is_a_knock_on():
    new = FIT + 'prefer liking: node.name == "b"'
    cluster, pods = [node("a", "1"), node("b", "2")], [pod("small"), pod("large", "2")]
    assert changes(FIT, new, cluster, pods) == [
        ("small", "moved", "a", "b", "liking", False),
        ("large", "unschedulable", "b", None, "NodeResourcesFit", True),
    ]


def test_nodes_in_use_leave_out_those_with_only_daemons():
    cluster = [node(name, labels={ZONE: zone}) for name, zone in zip("abc", "xxy", strict=True)]
    manifests = [workload("agent", None, "100m", "DaemonSet"), workload("web", 3)]
    found = diff("extends kubernetes", "extends binpack", cluster, manifests)
    assert (found.before.nodes_in_use, found.after.nodes_in_use) == (3, 1)
    assert [(each.zone, each.placed) for each in found.after.zones] == [("x", 5), ("y", 1)]


def test_a_rollout_that_the_new_policy_blocks_is_a_finding():
    cluster = [node("b"), node("c"), replica("web", "b"), replica("web", "c")]
    found = diff(FIT, FIT + ONLY_A, cluster, [workload("web", 2)])
    assert [(each.change, each.rule) for each in found.pods] == [("unschedulable", "only_a")] * 2


def test_a_cluster_with_only_gated_pods_compares_nothing():
    gated = pod("one", schedulingGates=[{"name": "example.com/gate"}])
    with pytest.raises(policylang.InputError, match="no pods to place"):
        diff(FIT, FIT, [node("a")], [gated])


clusters = st.lists(st.integers(1, 4), min_size=1, max_size=5).map(
    lambda sizes: [node(f"n{at}", str(cpu)) for at, cpu in enumerate(sizes)]
)
manifests = st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=3).map(
    lambda apps: [
        workload(f"app{at}", replicas, affinity=apart(f"app{at}") if spread else None)
        for at, (replicas, spread) in enumerate(apps)
    ]
)


@settings(max_examples=25)
@given(clusters, manifests, st.sampled_from(["kubernetes", "binpack"]))
def test_a_policy_without_priorities_ties_everywhere_so_nothing_moves(cluster, manifests, old):
    new = FIT + "require InterPodAffinity"
    assert changes(f"extends {old}", new, cluster, manifests) == []


@settings(max_examples=25)
@given(clusters, manifests)
def test_a_pod_is_listed_exactly_when_its_old_node_is_not_among_the_best(cluster, manifests):
    found = diff("extends kubernetes", "extends binpack", cluster, manifests)
    pairs = zip(found.before.plan.placements, found.after.plan.placements, strict=True)
    expected = [old.pod for old, new in pairs if old.node not in (new.best or [None])]
    assert [each.pod for each in found.pods] == expected
    assert all(each.rule for each in found.pods)
