"""`drain`: a rolling upgrade, in which nodes are emptied in turn within the disruption budgets."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, cycle, islice
from typing import Literal

import numpy as np
from attrs import evolve, field, frozen

from policylang.cluster.gaps import missing_kind
from policylang.cluster.node_selection import find_nodes
from policylang.cluster.objects import DisruptionBudget
from policylang.cluster.pod import Pod
from policylang.cluster.snapshot import Cluster, Snapshot
from policylang.engine.progress import Progress
from policylang.engine.questions.drain_search import (
    QUICK,
    THOROUGH,
    Batch,
    OrderSearch,
    Step,
    fewest_copies,
)
from policylang.engine.questions.hints import contradiction, lucky
from policylang.engine.scheduler.compiler import CompiledPolicy
from policylang.engine.scheduler.results import Placement
from policylang.engine.simulation.budgets import EvictionRefusal
from policylang.engine.simulation.controllers.readiness import failing_ordered_pods
from policylang.engine.simulation.covered_pods import is_healthy
from policylang.engine.simulation.eviction import Evictions, empty
from policylang.engine.simulation.new_nodes import copies
from policylang.engine.simulation.simulation import Chance, Simulation
from policylang.engine.simulation.unreachable import is_unreachable
from policylang.errors import InputError
from policylang.notices import Notice, fold, notice
from policylang.records import Record, Result

MOST_SURGE = 5000

BlockCause = Literal["several-budgets", "uncounted", "allows-none", "unhealthy-pod", "unrecovered"]


@frozen(kw_only=True)
class BlockedEviction(Record):
    """A pod that the eviction API never lets go."""

    pod: str
    budgets: tuple[str, ...]
    cause: BlockCause
    message: str
    """In the API server's words."""


@frozen(kw_only=True)
class DrainStep(Record):
    """One node's turn. Pods and budgets are named as `namespace/name`."""

    _keys = "node batch evicted waiting blocked_by blocked lost local_data unplaced moved"

    node: str
    batch: int
    """Counted from 1. The nodes of one batch are drained together."""
    evicted: tuple[str, ...]
    blocked: tuple[BlockedEviction, ...]
    lost: tuple[str, ...] = ()
    """Evicted or preempted pods that no controller makes again."""
    local_data: tuple[str, ...]
    """Evicted pods whose `emptyDir` goes with them."""
    unplaced: tuple[Placement, ...]
    """The last try of each replacement that does not run while the node is away."""
    moved: Mapping[str, str] = field(hash=False)
    """The node of each pod that got one in this turn, the node's return included."""

    @property
    def waiting(self) -> tuple[str, ...]:
        return tuple(each.pod for each in self.unplaced)

    @property
    def blocked_by(self) -> tuple[str, ...]:
        return tuple(sorted({budget for each in self.blocked for budget in each.budgets}))


@frozen(kw_only=True)
class Drain(Result):
    _keys = "finished surge surge_nodes reordered removed steps"

    steps: tuple[DrainStep, ...]
    """In order. A node that is blocked is uncordoned and passed over, so that all blocks show."""
    start: Cluster = field(eq=False, repr=False)
    """The cluster before the first step, with the surge nodes."""
    surge_nodes: tuple[str, ...] = ()
    reordered: bool = False
    """Whether the order that was asked for does worse than this one."""
    removed: bool = False
    """Whether the nodes go for good."""

    @property
    def surge(self) -> int:
        return len(self.surge_nodes)

    @property
    def finished(self) -> bool:
        return _unblocked(self.steps)

    @property
    def has_findings(self) -> bool:
        """Whether an eviction is blocked, or a pod waits for a node or is lost."""
        return not _smooth(self.steps) or any(each.lost for each in self.steps)


def _unblocked(steps: Sequence[DrainStep]) -> bool:
    return not any(each.blocked for each in steps)


def _smooth(steps: Sequence[DrainStep]) -> bool:
    return not any(each.blocked or each.unplaced for each in steps)


def _is_hopeless(steps: Sequence[DrainStep]) -> bool:
    """Whether a budget blocks in every order, however much room there is."""
    causes = {blocked.cause for each in steps for blocked in each.blocked}
    return not causes.isdisjoint(("several-budgets", "uncounted", "allows-none"))


def drain(
    policy: CompiledPolicy,
    snapshot: Snapshot,
    nodes: Collection[str],
    *,
    at_once: int = 1,
    surge: int | Literal["auto"] = 0,
    remove: bool = False,
    progress: Progress | None = None,
) -> Drain:
    if at_once < 1:
        raise InputError(f"cannot drain {at_once} nodes at once; the least is 1")
    if surge != "auto" and not (isinstance(surge, int) and 0 <= surge <= MOST_SURGE):
        raise InputError(f"the surge must be `auto`, or a number from 0 to {MOST_SURGE:,}")
    state = snapshot.state
    texts = [nodes] if isinstance(nodes, str) else nodes
    found = (node for text in texts for node in find_nodes([text], state).tolist())
    if not (names := list(dict.fromkeys(state.nodes.names[node] for node in found))):
        raise InputError("name a node to drain, or a selector of nodes")
    upgrade = _Upgrade(policy, snapshot, names, at_once, remove, progress)
    return _with_surge(upgrade, surge) if surge else upgrade.best(())


def _with_surge(upgrade: _Upgrade, surge: int | Literal["auto"]) -> Drain:
    best, quick = cache(upgrade.best), cache(partial(upgrade.best, thorough=False))

    def failing(copied: Sequence[str]) -> list[str]:
        return [each.node for each in quick(tuple(copied)).steps if not _smooth([each])]

    most = 2 * (len(upgrade.nodes) + len(upgrade.snapshot.pending) if surge == "auto" else surge)
    found = None if _is_hopeless(quick(()).steps) else fewest_copies(failing, most)
    if surge != "auto":
        return best(tuple(islice(chain(found or failing(()), cycle(upgrade.nodes)), surge)))
    copied = tuple(found or ())
    while copied and _smooth(best(copied[:-1]).steps):
        copied = copied[:-1]
    if _smooth((drained := best(copied)).steps):
        return drained
    futile = Notice("futile-surge", "no number of surge nodes is enough, so none is added")
    return evolve(drained, warnings=(*drained.warnings, futile))


@frozen(eq=False)
class _Upgrade:
    policy: CompiledPolicy
    snapshot: Snapshot
    nodes: Sequence[str]
    at_once: int
    remove: bool
    progress: Progress | None

    def best(self, copied: Sequence[str], *, thorough: bool = True) -> Drain:
        """With copies of these nodes: the order asked for, unless another does better."""
        added, snapshot = copies(self.snapshot, copied, "surge")
        start = Simulation(self.policy, snapshot, preempt=True)
        self.policy.warn_if_empty(start.state)
        start.start_daemons(start.state.live)
        _place_what_fits(start)
        start.state.notices += (
            contradiction(pod)
            for pod in start.tried.values()
            if pod.unschedulable_message and start.state.catalog.budgets_of(pod)
        )
        if added:
            start.add_nodes(added)
            _place_what_fits(start)
        firsts = range(0, len(self.nodes), self.at_once)
        order = [tuple(self.nodes[at : at + self.at_once]) for at in firsts]
        drained, end = self._run(start, order)
        effort = THOROUGH if thorough else QUICK
        if len(order) > 1 and not _is_hopeless(drained.steps):
            for goal in (_smooth, _unblocked) if thorough else (_smooth,):
                search = OrderSearch(start, self.nodes, self.at_once, self._step_towards(goal))
                if not goal(drained.steps) and (better := search.run(effort)):
                    order, (drained, end) = better, self._run(start, better)
                    drained = evolve(drained, reordered=True)
        is_tick = thorough and not drained.has_findings and len(end.placements) > 1
        doubts = lucky(end, partial(self._failing, start, order)) if is_tick else ()
        return evolve(
            drained,
            surge_nodes=tuple(node.name for node in added),
            warnings=fold((*drained.warnings, *doubts)),
        )

    def _failing(self, start: Simulation, order: Sequence[Batch], chance: Chance) -> list[str]:
        contrary = start.fork()
        contrary.reverse(chance)
        steps = self._run(contrary, order)[0].steps
        return [f"node {each.node}" for each in steps if not _smooth([each])]

    def _step_towards(self, goal: Callable[[Sequence[DrainStep]], bool]) -> Step:
        tried: set[str] = set()

        def step(simulation: Simulation, batch: Batch) -> bool:
            tried.update(batch)
            if self.progress:
                self.progress(len(tried), len(self.nodes))
            return goal(self._turn(simulation, batch, 0))

        return step

    def _run(self, start: Simulation, order: Sequence[Batch]) -> tuple[Drain, Simulation]:
        simulation, steps = start.fork(), []
        for number, batch in enumerate(order, 1):
            steps += self._turn(simulation, batch, number)
            if self.progress:
                self.progress(len(steps), len(self.nodes))
        drained = Drain(
            steps=_with_lost(steps, simulation),
            start=Cluster(start.snapshot()),
            removed=self.remove,
            warnings=fold(
                (*simulation.warnings(), *failing_ordered_pods(simulation), *self._gaps(steps))
            ),
            kubernetes=simulation.state.catalog.release.name,
        )
        return drained, simulation

    def _turn(self, simulation: Simulation, batch: Batch, number: int) -> list[DrainStep]:
        """Empty the nodes, and then bring them back or delete them."""
        state = simulation.state
        nodes = [state.nodes.position[name] for name in batch]
        as_they_were = [state.nodes[node] for node in nodes]
        earlier, first_new = _not_running(simulation), len(state.node_of)
        evictions = empty(simulation, nodes)
        unplaced = _not_running(simulation)
        if self.remove and not evictions.refused:
            simulation.remove_nodes(np.array(nodes, np.intp))
            _recover(simulation)
            unplaced |= _not_running(simulation)
        else:
            state.notices += _come_back(simulation, evictions, batch)
            simulation.update_nodes(as_they_were)
            _recover(simulation)
        own = [each for key, each in unplaced.items() if key not in earlier]
        bound = first_new + np.flatnonzero(state.node_of[first_new:] >= 0)
        moved = {pod.key: pod.node_name for pod in map(state.pod, bound.tolist())}
        return [_step(name, batch, number, evictions, own, moved) for name in batch]

    def _gaps(self, steps: Sequence[DrainStep]) -> Iterator[Notice]:
        state = self.snapshot.state
        for step in (each for each in steps if each.evicted):
            subject = f"node {step.node}"
            if DisruptionBudget.kind not in state.catalog.kinds:
                yield missing_kind(subject, DisruptionBudget.kind, "no eviction is held back")
            if is_unreachable(step.node, state):
                text = "it is unreachable, so a drain would wait for ever for its pods to end"
                yield notice("unmodelled-feature", subject, text)


def _with_lost(steps: list[DrainStep], simulation: Simulation) -> tuple[DrainStep, ...]:
    """Each at the turn of its own node, or else of the pod that has preempted it."""
    turn_of = {each.node: at for at, each in enumerate(steps)}
    last_evicted = {pod: at for at, each in enumerate(steps) for pod in each.evicted}
    for each in simulation.displaced():
        if each.fate == "lost":
            by = each.preempted_by
            at = last_evicted.get(by, 0) if by else turn_of[each.node]
            steps[at] = evolve(steps[at], lost=(*steps[at].lost, each.pod))
    return tuple(steps)


def _not_running(simulation: Simulation) -> dict[str, Placement]:
    keys = (*(pod.key for pod in simulation.successors()), *simulation.stalled)
    return {key: simulation.placements[key] for key in keys if key in simulation.placements}


def _recover(simulation: Simulation) -> None:
    simulation.retry_displaced()
    simulation.settle()
    _place_what_fits(simulation)


def _place_what_fits(simulation: Simulation) -> None:
    """The cluster's own pending pods take a surge node, or one that has come back empty."""
    unfit = set()
    for pod in sorted(simulation.pending.values(), key=lambda pod: -pod.priority):
        if (pod.spec, pod.owner) not in unfit and simulation.fits(pod):
            simulation.place(simulation.enter(pod))
        else:
            unfit.add((pod.spec, pod.owner))


def _come_back(simulation: Simulation, evictions: Evictions, batch: Batch) -> Iterator[Notice]:
    text = "its replacement goes to the cordoned node too, and is down while that is upgraded"
    for pod in evictions.evicted:
        if (placement := simulation.placements.get(pod.key)) and placement.node in batch:
            yield notice("past-cordon", f"pod {pod.key}", text)


def _step(
    node: str,
    batch: Batch,
    number: int,
    evictions: Evictions,
    unplaced: Sequence[Placement],
    moved: Mapping[str, str],
) -> DrainStep:
    evicted = [pod for pod in evictions.evicted if pod.node_name == node and not pod.terminating]
    # A pod from elsewhere, such as a victim of preemption, is listed with the batch's first node.
    homes = {pod.key: pod.node_name for pod in evictions.evicted}
    return DrainStep(
        node=node,
        batch=number,
        evicted=tuple(pod.key for pod in evicted),
        blocked=tuple(
            _blocked(*each) for each in evictions.refused.items() if each[0].node_name == node
        ),
        local_data=tuple(pod.key for pod in evicted if pod.spec.has_local_data),
        unplaced=tuple(each for each in unplaced if homes.get(each.pod, batch[0]) == node),
        moved={pod: host for pod, host in moved.items() if homes.get(pod, batch[0]) == node},
    )


def _blocked(pod: Pod, refusal: EvictionRefusal) -> BlockedEviction:
    cause: BlockCause
    if (status := refusal.status) is None:
        cause = "several-budgets"
    elif not status.expected:
        cause = "uncounted"
    elif not is_healthy(pod):
        cause = "unhealthy-pod"
    else:
        cause = "allows-none" if status.desired >= status.expected else "unrecovered"
    budgets = tuple(f"{each.namespace}/{each.name}" for each in refusal.budgets)
    return BlockedEviction(pod=pod.key, budgets=budgets, cause=cause, message=refusal.message)
