"""What a finished run has to add: its doubts, and pointers to the next question."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from attrs import evolve

from policylang.cluster.claim import Claim
from policylang.cluster.pod import Pod
from policylang.engine.scheduler.pipeline import CompiledRule, Pipeline
from policylang.engine.scheduler.preemption import can_preempt
from policylang.engine.simulation import quotas
from policylang.engine.simulation.controllers.readiness import failing_ordered_pods
from policylang.engine.simulation.results import Rollout, WorkloadStatus
from policylang.engine.simulation.simulation import SMALL_RUN, Chance, Simulation
from policylang.engine.simulation.starting import SHARED_MODES
from policylang.engine.simulation.unreachable import is_unreachable
from policylang.notices import Notice, notice
from policylang.plugins.node_affinity import NodeAffinity
from policylang.plugins.node_ports import NodePorts
from policylang.plugins.node_resources_fit import NodeResourcesFit
from policylang.plugins.volumes.claims import class_of, find_claim

_KUBELET = Pipeline(
    tuple(CompiledRule("", each) for each in (NodeResourcesFit(), NodePorts(), NodeAffinity())),
    (),
    (),
)


def hints(simulation: Simulation) -> Iterator[Notice]:
    for key, pod in simulation.tried.items():
        if pod.unschedulable_message:
            placement = simulation.placements.get(key)
            if placement and placement.node and not placement.preemption:
                yield contradiction(pod)
        if pod.spec.device_claims and pod.source:
            yield from quotas.unchecked_devices(pod, simulation.state.catalog)
    yield from failing_ordered_pods(simulation)
    yield from _lost_control_plane(simulation)
    for rollout in simulation.rollouts:
        yield from _outrun(rollout, simulation)
    predicates = simulation.policy.pipeline.predicates
    remote = {rule.name for rule in predicates if rule.traits.makes_requests}
    failed = [pod for pod in simulation.pending.values() if pod.key in simulation.placements]
    # The first of each kind: the others might not fit beside it.
    for pod in reversed({(pod.spec, pod.owner): pod for pod in reversed(failed)}.values()):
        causes = simulation.placements[pod.key].causes
        if causes and remote.isdisjoint(each.rule for each in causes):
            yield from _second_chance(pod, simulation)


def contradiction(pod: Pod) -> Notice:
    """For a pending pod that we find a node for."""
    text = f'it fits here, but the cluster said "{pod.unschedulable_message}"'
    return notice("cluster-disagrees", f"pod {pod.key}", text)


def lucky(done: Simulation, failing: Callable[[Chance], Iterable[str]]) -> Iterator[Notice]:
    """For a run that went well. `failing` makes it again with one chance reversed."""
    if len(done.placements) > SMALL_RUN and not done.close_ties:
        return
    chances: list[Chance] = ["tied nodes", "displaced pods"]
    for chance in chances[: 1 + (len(done.displaced()) > 1)]:
        text = f"it goes well by chance: not if {chance} are taken in reverse order"
        if doubts := [notice("hangs-on-ties", subject, text) for subject in failing(chance)]:
            yield from doubts
            return


def harmed(workloads: Iterable[WorkloadStatus]) -> list[str]:
    return [f"{each.kind} {each.workload}" for each in workloads if each.is_finding]


def _lost_control_plane(simulation: Simulation) -> Iterator[Notice]:
    """etcd usually runs on the control plane's nodes, and needs more than half of its members."""
    state = simulation.state
    members: list[str] = state.nodes.fixed_memo(
        "control plane", lambda: [node.name for node in state.nodes.all if node.is_control_plane]
    )
    members = [name for name in members if simulation.start.state.has_node(name)]
    lost = [name for name in members if name in simulation.down or not state.has_node(name)]
    left = [name for name in members if name not in lost and not is_unreachable(name, state)]
    needs_it = any(each.node for each in simulation.placements.values())
    if lost and 2 * len(left) <= len(members) and needs_it:
        text = (
            f"the control plane's nodes go from {len(members)} to {len(left)}, so it may stop, "
            "and then no pod is made or scheduled"
        )
        yield notice("control-plane-lost", f"the loss of {', '.join(lost)}", text)


def _outrun(rollout: Rollout, simulation: Simulation) -> Iterator[Notice]:
    """Here a rollout ends before the next workload starts. In a cluster they share the room."""
    if rollout.stuck or rollout.kind != "Deployment" or rollout.max_unavailable != 0:
        return
    state, starts = simulation.state, (each for each in rollout.steps if each.action == "start")
    if (last := next(reversed([*starts]), None)) is None or last.pod not in simulation.placements:
        return
    pod = simulation.tried[last.pod]

    def could_surge() -> bool:
        return not simulation.why_not_created(pod) and simulation.fits(pod)

    if could_surge():
        return
    keys = [*simulation.placements]
    later = (simulation.tried[key] for key in keys[keys.index(pod.key) + 1 :])
    numbers = (state.find(p.namespace, p.name) for p in later if p.priority >= pod.priority)
    with state.without([number for number in numbers if number is not None]):
        if not could_surge():
            return
    text = (
        "its surge pods need room that later workloads of this run take; applied together, "
        "they may take it first and hang the rollout"
    )
    yield notice("hangs-on-order", f"Deployment {rollout.workload}", text)


def _second_chance(pod: Pod, simulation: Simulation) -> Iterator[Notice]:
    state, pipeline = simulation.state, simulation.policy.pipeline_for(pod).local
    judgement, subject = pipeline.judge(pod, state, state.live), f"pod {pod.key}"
    if len(judgement.feasible):
        # A later pod may have met its affinity, or a later update have freed its room.
        text = "it fits after later pods and updates, when kube-scheduler would try it again"
        yield notice("fits-later", subject, text)
    elif _kubelet_admits(pod, simulation):
        text = "with `nodeName` it skips the scheduler, so a cluster would run it all the same"
        yield notice("skips-scheduler", subject, text)
    elif _waits_only_for_new_volumes(pod, simulation):
        text = "it waits only for a new volume, and would fit if that is made within a node's reach"
        yield notice("unprovisioned-volume", subject, text)
    elif not simulation.preempt and can_preempt(pipeline, pod, state, judgement):
        text = "a cluster would evict pods of lower priority to make room; --preempt does so too"
        yield notice("would-preempt", subject, text)


def _kubelet_admits(pod: Pod, simulation: Simulation) -> bool:
    state = simulation.state
    if pod.is_daemon or not state.has_node(pod.node_name) or is_unreachable(pod.node_name, state):
        return False
    node = state.nodes.position[pod.node_name]
    evicting = (each for each in state.nodes[node].taints if each.effect == "NoExecute")
    return (
        all(map(pod.spec.tolerates, evicting))
        and bool(len(_KUBELET.judge(pod, state, np.array([node])).feasible))
        and not (pod.spec.claims or pod.spec.device_claims)
    )


def _waits_only_for_new_volumes(pod: Pod, simulation: Simulation) -> bool:
    """A run provisions nothing. A claim that the dump has is unbound for a reason of its own."""
    state, stored = simulation.state, (simulation.start.before or simulation.start.state).catalog

    def is_coming(name: str) -> bool:
        claim = find_claim(pod.namespace, name, state)
        if not claim or claim.volume_name or stored.get(Claim, name, pod.namespace):
            return False
        kind = class_of(claim, state)
        if not kind or kind.provisioner in ("", "kubernetes.io/no-provisioner"):
            return False
        is_shared = not SHARED_MODES.isdisjoint(claim.access_modes)
        return not kind.waits_for_consumer or bool(claim.selected_node and is_shared)

    others = tuple(name for name in pod.spec.claims if not is_coming(name))
    return others != pod.spec.claims and simulation.fits(
        evolve(pod, spec=evolve(pod.spec, claims=others))
    )
