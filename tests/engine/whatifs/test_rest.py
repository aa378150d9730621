"""A run goes on until nothing more happens: it retries, preempts and serves pending pods."""

import attrs
import pytest

import policylang
from policylang.engine.simulation import loop
from policylang.engine.simulation.ties import Choices, TieBreaks
from policylang.report.blocks import BRIEF
from policylang.report.views.place import plan_report
from tests.engine.whatifs.manifests import (
    HOSTNAME,
    beside,
    codes,
    controller,
    explain,
    fates,
    node,
    nodes_of,
    place,
    pod,
    policy_of,
)
from tests.engine.whatifs.scenarios import rolling
from tests.engine.whatifs.test_verdicts import kept, stored, text, thing
from tests.questions.test_drain import drain

OWNED = ("ReplicaSet", "batch")
SETTLED = 'extends kubernetes require settled: node.age > duration("15m")'


def born(item, when="2026-01-01T00:00:00Z"):
    item["metadata"]["creationTimestamp"] = when
    return item


def refused(item, nodes):
    message = f"0/{nodes} nodes are available: {nodes} Insufficient cpu."
    said = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": message,
    }
    return item | {"status": {"conditions": [said]}}


def test_a_pod_that_needs_a_later_workload_is_tried_again():
    front = controller("Deployment", "front", 2, affinity=beside("cache"))
    plan = place([node("a"), node("b")], front, controller("Deployment", "cache", 1))
    assert nodes_of(plan) == {"cache-0": "a", "front-0": "a", "front-1": "a"}
    assert plan.verdict == "pass"


def test_a_pod_gets_the_room_of_a_later_scale_down():
    cluster = [node("a"), node("b"), *stored("Deployment", "ab", cpu=4)]
    plan = place(cluster, pod("new"), controller("Deployment", replicas=1, cpu=4))
    assert (plan.verdict, kept(plan)["default/new"]) == ("pass", (1, 1))


@pytest.mark.parametrize(
    ("manifest", "runs"),
    [(controller("Deployment", "new", cpu=2.5), True), (pod("new", cpu=2.5), False)],
)
def test_only_a_controller_asks_a_quota_again(manifest, runs):
    quota = thing("v1", "ResourceQuota", "q", spec={"hard": {"requests.cpu": "4"}})
    cluster = [node("a", 9), quota, *stored("Deployment", "aa", cpu=2)]
    smaller = controller("Deployment", "web", 2, rolling(0, 1), cpu=0.5)
    # The quota has room only once both old pods have gone.
    plan = place(cluster, smaller, manifest)
    assert kept(plan)["default/new"] == (int(runs), 1)


@pytest.mark.parametrize(("cores", "hangs"), [(4, True), (5, False)])
def test_rollouts_and_new_workloads_share_the_room(cores, hangs):
    update = controller("Deployment", "web", 3, rolling(1, 0), image="app:2")
    cluster = [node("a", cores), *stored("Deployment", "aaa")]
    plan = place(cluster, update, controller("Deployment", "new"))
    assert (plan.rollouts[0].stuck, plan.warnings) == (hangs, ())


def test_a_victim_that_runs_again_is_listed_and_is_no_finding():
    cluster = [node("a"), *stored("Deployment", "a", "api", cpu=2, priority=9)]
    cluster += stored("ReplicaSet", "a", "batch", cpu=2)
    plan = place(cluster, controller("Deployment", "api", 1, image="app:2", cpu=2, priority=9))
    assert (plan.verdict, fates(plan)) == ("pass", {"batch-old-0": "moved"})
    assert plan.displaced[0].preempted_by == "default/api-0"


@pytest.mark.parametrize("owner", [OWNED, None])
@pytest.mark.parametrize(("priority", "verdict"), [(-1, "pass"), (0, "fail")])
def test_a_victim_that_does_not_is_one_unless_its_priority_is_negative(priority, verdict, owner):
    cluster = [node("a"), pod("low", "a", owner, cpu=4, priority=priority)]
    plan = place(cluster, pod("web", priority=5))
    assert (plan.verdict, nodes_of(plan)["web"]) == (verdict, "a")
    answer = "✓ Placed 1 pod on 1 node; 1 is evicted; 1 of negative priority gives way"
    assert text(plan_report(plan, BRIEF)).startswith(answer) == (verdict == "pass")


def test_a_placeholder_on_a_lost_node_may_wait_but_a_new_one_must_run():
    cluster = [node("a"), node("b", 1), pod("spare", "a", OWNED, cpu=4, priority=-1)]
    assert place(cluster, down=["a"]).verdict == drain(cluster, "a").verdict == "pass"
    assert place(cluster, pod("more", cpu=4, priority=-1)).verdict == "fail"


def test_a_tick_that_hangs_on_which_pod_is_evicted_is_not_judged():
    victims = pod("x", "a", OWNED, cpu=1), pod("bare", "b", cpu=1)
    cluster = [node("a", 2), node("b", 2), node("c", 1), *victims]
    assert codes(place(cluster, pod("urgent", cpu=2, priority=9))) == {"hangs-on-ties"}


def test_a_tick_that_hangs_on_the_order_of_the_victims_is_not_judged():
    """Whichever victim comes first takes `c`, and `picky` can go nowhere else."""
    victims = pod("picky", "a", OWNED, cpu=1, nodeSelector={"ssd": "yes"}), pod("x", "a", OWNED)
    ssd = {"ssd": "yes"}
    cluster = [node("a", 2, ssd), node("b", 1), node("c", 1.5, ssd), *victims]
    (doubt,) = place(cluster, pod("urgent", cpu=2, priority=9)).warnings
    assert (doubt.code, "displaced pods" in doubt.text) == ("hangs-on-ties", True)


def test_victims_with_many_nodes_to_go_to_are_not_taken_in_reverse():
    choices = Choices()
    for _ in range(2):
        choices.note_eviction(is_tied=True)
    for _ in range(2):
        choices.note_replacement()
    choices.note_bind(500)
    assert [*choices.others(TieBreaks())] == ["tied nodes"]
    choices.note_bind(1)
    assert [*choices.others(TieBreaks())] == ["tied nodes", "displaced pods"]


@pytest.mark.parametrize(
    ("waiting", "new", "verdict"), [(1, "a", "pass"), (2, None, "fail"), (9, "a", "pass")]
)
def test_the_clusters_pending_pods_are_older_and_no_finding(waiting, new, verdict):
    plan = place([node("a"), pod("waiting", cpu=waiting)], pod("new", cpu=3))
    assert (nodes_of(plan)["new"], plan.verdict) == (new, verdict)
    assert nodes_of(plan).get("waiting") == ("a" if waiting < 9 else None)


def test_pending_pods_go_by_priority_then_by_age():
    pods = [
        born(pod("young"), "2026-03-01T00:00:00Z"),
        born(pod("old"), "2026-02-01T00:00:00Z"),
        born(pod("urgent", priority=1), "2026-04-01T00:00:00Z"),
    ]
    plan = place([node("a", 2), *pods])
    assert [*nodes_of(plan).items()] == [("urgent", "a"), ("old", "a"), ("young", None)]


def test_a_drain_gives_the_room_to_the_pending_pod_of_the_highest_priority():
    never = {"preemptionPolicy": "Never"}
    pending = pod("low", priority=1, **never), pod("high", priority=2, **never)
    result = drain([node("a", 0), node("b", 1), *pending], "a")
    assert [each.name for each in result.start.pods] == ["high"]


def test_a_drain_counts_the_victims_of_a_pending_pod():
    cluster = [node("a"), node("b"), *stored("ReplicaSet", "ab", cpu=2)]
    assert not drain(cluster, "a").has_findings
    assert drain([*cluster, pod("urgent", None, OWNED, cpu=3, priority=9)], "a").has_findings


def test_what_is_not_judged_of_a_pending_pod_counts_only_if_it_may_have_taken_the_room():
    foreign = refused(pod("waiting", cpu=2, schedulerName="volcano"), 1)
    assert place([node("a"), foreign], pod("new", cpu=2)).verdict == "pass"
    plan = place([node("a"), foreign], pod("new", cpu=3))
    assert codes(plan) == {"other-scheduler", "cluster-disagrees"}


def test_a_condition_from_before_a_new_node_is_no_disagreement():
    cluster = [node("a"), pod("hog", "a", cpu=4), refused(pod("waiting"), 1)]
    sized = policy_of().size(None, policylang.load_cluster(*cluster))
    assert (sized.verdict, sized.warnings, len(sized.add)) == ("pass", (), 1)
    assert place([*cluster, *sized.new_objects]).warnings == ()


@pytest.mark.parametrize(
    ("machine", "spec", "runs"),
    [
        (node("a", taints=[{"key": "k", "effect": "NoSchedule"}]), {}, True),
        (node("a", unschedulable=True), {}, True),
        (node("a"), {"affinity": beside("nothing")}, True),
        (node("a", taints=[{"key": "k", "effect": "NoExecute"}]), {}, False),
        (node("a"), {"nodeSelector": {HOSTNAME: "b"}}, False),
        (node("a", 0), {}, False),
    ],
)
def test_a_pod_with_a_node_name_meets_only_its_kubelet(machine, spec, runs):
    pinned = pod("p", nodeName="a", **spec)
    plan = place([machine], pinned)
    assert (plan.has_findings, codes(plan)) == (not runs, {"skips-scheduler"} if runs else set())
    assert explain([machine], pinned).has_findings == plan.has_findings


def test_a_pod_with_a_node_name_evicts_none_and_waits_for_none():
    assert not place(
        [node("a"), pod("x", "a", cpu=4)], pod("p", nodeName="a", priority=9)
    ).displaced
    plan = place([node("a", 1)], pod("first"), pod("pinned", nodeName="a"))
    assert nodes_of(plan) == {"pinned": "a", "first": None}


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
@pytest.mark.parametrize(("cpu", "updated", "old"), [(2, 2, 0), (9, 0, 1)])
def test_an_on_delete_update_is_judged_as_its_pods_are_deleted(kind, cpu, updated, old):
    settings = {"updateStrategy": {"type": "OnDelete"}}
    new = controller(
        kind, replicas=2 if kind == "StatefulSet" else None, settings=settings, cpu=cpu
    )
    plan = place([node("a"), node("b"), *stored(kind, "ab", settings=settings)], new)
    (rollout,) = plan.rollouts
    assert (rollout.strategy, rollout.updated, rollout.old) == ("OnDelete", updated, old)
    assert plan.has_findings == (cpu == 9)


def test_a_pod_waits_for_a_new_node_to_be_old_enough():
    policy, cluster = policy_of(SETTLED), [born(node("a")), pod("hog", "a", cpu=4)]
    now, workloads = "2026-06-01T00:00:00Z", policylang.load_workloads(pod("new"))
    cluster.append(born(pod("clock", "a", cpu=0), now))
    sized = policy.size(workloads, policylang.load_cluster(*cluster))
    assert (sized.verdict, [each.count for each in sized.add]) == ("pass", [1])
    assert "wait 16 min" in sized.notes[0].message
    again = policy.place(workloads, policylang.load_cluster(*cluster, *sized.new_objects))
    assert again.verdict == "pass"


def test_time_does_not_pass_for_the_dumps_own_nodes():
    plan = place([born(node("a"))], pod("new"), policy=SETTLED)
    assert nodes_of(plan) == {"new": None}


def test_a_run_that_does_not_come_to_rest_is_not_judged(monkeypatch):
    monkeypatch.setattr(loop, "_FEWEST_STEPS", 4)
    monkeypatch.setattr(loop, "_STEPS_PER_POD", 0)
    update = controller("Deployment", "web", 3, rolling(1, 0), image="app:2")
    plan = place([node("a"), *stored("Deployment", "aaa")], update)
    assert (plan.verdict, codes(plan)) == ("not-judged", {"no-rest"})


@attrs.frozen
class Counting:
    traits = policylang.Traits(kinds=(), reads_names=False, node_local=True, eased_by_leaving=True)
    asked = []  # noqa: RUF012

    def filter(self, pod, state, nodes):
        self.asked.append(pod.name)


def test_a_pod_without_room_is_not_judged_again_for_each_outage():
    policy = policylang.compile_policy(
        "require NodeResourcesFit require Counting", plugins=[Counting]
    )

    def times_asked(count):
        Counting.asked.clear()
        nodes = [node(f"n{number}") for number in range(count)]
        pods = [pod(f"p{number}", f"n{number}", OWNED) for number in range(count)]
        cluster = policylang.load_cluster(*nodes, *pods, pod("big", cpu=9))
        policy.place_down_each(HOSTNAME, None, cluster)
        return Counting.asked.count("big")

    assert 0 < times_asked(20) == times_asked(2)
