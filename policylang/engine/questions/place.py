"""`place`: where the pods of some manifests go, and those of lost nodes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
from attrs import evolve, field, frozen

from policylang.cluster.node_selection import find_nodes
from policylang.cluster.pod import Pod
from policylang.cluster.snapshot import Cluster
from policylang.engine.progress import Progress
from policylang.engine.questions.fill import Fill, fill_up
from policylang.engine.questions.hints import harmed, hints, lucky
from policylang.engine.scheduler.compiler import CompiledPolicy
from policylang.engine.scheduler.results import Placement
from policylang.engine.simulation.manifests import Applied, Submission
from policylang.engine.simulation.results import Displaced, Rollout, SkippedNode, WorkloadStatus
from policylang.engine.simulation.simulation import Chance, Choose, Simulation
from policylang.engine.simulation.workloads import workload_statuses
from policylang.errors import InputError
from policylang.notices import Notice, fold, notice
from policylang.records import Json, Result


@frozen(kw_only=True)
class Plan(Result):
    _keys = (
        "pods=placements rollouts skipped removed_nodes down_nodes displaced fills workloads "
        "daemons=_daemons"
    )

    placements: tuple[Placement, ...]
    """The last try of each pod, in order. A `preemption` here was carried out."""
    cluster: Cluster = field(eq=False)
    """The state afterwards."""
    workloads: tuple[WorkloadStatus, ...] = ()
    """Each that was applied, or had a pod tried or displaced."""
    rollouts: tuple[Rollout, ...] = ()
    skipped: tuple[SkippedNode, ...] = ()
    removed_nodes: tuple[str, ...] = ()
    down_nodes: tuple[str, ...] = ()
    displaced: tuple[Displaced, ...] = ()
    """The pods of the nodes that were removed or are down, and the victims of preemption."""
    fills: tuple[Fill, ...] = ()
    daemons: Mapping[str, str] = field(factory=dict, hash=False)
    """The node of each pod that one of the cluster's DaemonSets lacked, and started first."""

    @property
    def has_findings(self) -> bool:
        """Whether a workload is left without a pod that it should run, or a rollout hangs."""
        return any(each.is_finding for each in self.workloads) or any(
            each.stuck and each.strategy != "Scale" for each in self.rollouts
        )

    @property
    def _daemons(self) -> list[Json]:
        return [{"pod": pod, "node": node} for pod, node in self.daemons.items()]


@frozen(kw_only=True)
class Options:
    """The arguments of `Policy.place`."""

    pods: Collection[str] = ()
    preempt: bool = False
    without: Collection[str] = ()
    down: Collection[str] = ()
    fill: bool = False
    within_budget: bool = False
    doubts: bool = True
    """Whether a run without findings is made again, without what it took for granted."""
    remedies: bool = False


def place(
    policy: CompiledPolicy,
    applied: Applied,
    options: Options,
    progress: Progress | None = None,
    choose: Choose | None = None,
) -> tuple[Plan, Simulation]:
    """The plan, and the simulation as it has left it."""
    scalable = any(each.kind != "DaemonSet" for each in applied.controllers)
    if options.fill and (applied.is_stored or not (applied.pods or scalable)):
        raise InputError("filling needs the manifest of a Pod, or of a workload that has replicas")
    simulation = Simulation(policy, applied.snapshot, preempt=options.preempt)
    simulation.choose = choose
    plan = _run(simulation, applied, options, progress)
    if options.doubts and not plan.has_findings and policy.pipeline.local == policy.pipeline:
        doubts = _doubts(simulation, applied, evolve(options, fill=False))
        plan = evolve(plan, warnings=fold((*plan.warnings, *doubts)))
    if options.remedies and any(each.node is None for each in plan.placements):
        plan = evolve(plan, placements=tuple(_advised(simulation)))
    return plan, simulation


def _advised(done: Simulation) -> Iterator[Placement]:
    """Remedies are tried on the cluster that the run has left."""
    from policylang.engine.questions.remedies.search import Adviser

    unborn = {key for key, each in done.placements.items() if each.node}
    adviser = Adviser(done.continued(), unborn)
    for key, placement in done.placements.items():
        pod = done.tried[key]
        if placement.node or not (key in done.pending or "quota: " in (placement.message or "")):
            yield placement
        else:
            yield adviser.advised(placement, pod, done.policy.pipeline_for(pod))


def _run(
    simulation: Simulation, applied: Applied, options: Options, progress: Progress | None = None
) -> Plan:
    state = simulation.state
    simulation.policy.warn_if_empty(state)
    gone = find_nodes(options.without, state)
    down = np.setdiff1d(find_nodes(options.down, state), gone)
    lost = np.union1d(gone, down)
    submission = Submission(applied, simulation, options.pods, set(lost.tolist()))
    simulation.start_daemons(np.setdiff1d(state.live, lost, assume_unique=True), submission.makes)
    if len(down):
        simulation.take_down(down)
    if len(gone):
        simulation.remove_nodes(gone)
    submission.queue(simulation)
    total = len(submission) + len(simulation.successors())
    simulation.settle(progress and (lambda done: progress(done, max(done, total))))
    state.notices += hints(simulation)
    displaced, controllers = (
        simulation.displaced(),
        [each.controller for each in submission.batches],
    )
    workloads = workload_statuses(
        simulation, displaced, controllers, within_budget=options.within_budget
    )
    fills = fill_up(simulation, submission) if options.fill else ()
    return Plan(
        placements=tuple(simulation.placements.values()),
        cluster=Cluster(simulation.snapshot()),
        warnings=simulation.warnings(),
        kubernetes=state.catalog.release.name,
        workloads=workloads,
        rollouts=tuple(simulation.rollouts),
        skipped=tuple(each for batch in submission.batches for each in batch.skipped),
        removed_nodes=tuple(state.nodes.names[node] for node in gone.tolist()),
        down_nodes=tuple(state.nodes.names[node] for node in down.tolist()),
        displaced=displaced,
        fills=fills,
        daemons=dict(simulation.daemons),
    )


def _doubts(done: Simulation, applied: Applied, options: Options) -> Iterator[Notice]:
    """Where a run without findings took something for granted, it is made again without that."""

    def anew() -> Simulation:
        return Simulation(done.policy, applied.snapshot, preempt=options.preempt)

    if options.without and done.displaced():
        outage = evolve(options, without=(), down=[*_texts(options.without), *_texts(options.down)])
        if _run(anew(), applied, outage).has_findings:
            yield deletion_is_no_outage("--down", ", ".join(_texts(options.without)))
    if rivals := _rivals(done, anew):
        simulation = anew()
        for pod in rivals:
            simulation.submit(simulation.enter(pod))
        plan, keys = _run(simulation, applied, options), {pod.key for pod in rivals}
        if any(each.status != "placed" and each.pod not in keys for each in plan.placements):
            text = (
                "it is pending and is not tried here; if it gets a node first, other pods get none"
            )
            yield from (
                notice("pending-pods", f"pod {each.pod}", text)
                for each in plan.placements
                if each.pod in keys and each.node
            )

    def failing(chance: Chance) -> list[str]:
        simulation = anew()
        simulation.reverse(chance)
        return harmed(_run(simulation, applied, options).workloads)

    if done.close_ties:
        yield from lucky(done, failing)


def deletion_is_no_outage(flag: str, nodes: str) -> Notice:
    text = f"the pods survive if the nodes are deleted, but not if they are unreachable: see {flag}"
    return notice("outage-differs", nodes, text)


def _texts(some: Collection[str]) -> Collection[str]:
    return [some] if isinstance(some, str) else some


def _rivals(done: Simulation, anew: Callable[[], Simulation]) -> list[Pod]:
    """The cluster's own pending pods that the run has not tried, and that might find room."""
    untried = [pod for key, pod in done.pending.items() if key not in done.placements]
    untried = [pod for pod in untried if not pod.spec.scheduling_gates]
    if not (untried and done.placements):
        return []
    before = anew()
    samples = {(pod.spec, pod.owner): pod for pod in untried}
    freed = bool(done.rollouts)
    hopeful = {key for key, pod in samples.items() if freed or before.fits(pod)}
    return [pod for pod in untried if (pod.spec, pod.owner) in hopeful]
