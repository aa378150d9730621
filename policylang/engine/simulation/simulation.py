"""One run: a changing state, the queue of pods that wait for it, and what became of each."""

from __future__ import annotations

import copy
import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from typing import Literal, cast

import numpy as np
from attrs import define, evolve

from policylang.cluster.admission import Admission
from policylang.cluster.arrays import Indexes
from policylang.cluster.dump.forbidden import unseen_by_arrival, unseen_by_eviction
from policylang.cluster.gaps import gaps
from policylang.cluster.node import Node
from policylang.cluster.node_table import NodeTable
from policylang.cluster.pod import Pod, PodSpec
from policylang.cluster.replicas import missing_claims
from policylang.cluster.snapshot import Snapshot
from policylang.engine.scheduler.compiler import CompiledPolicy
from policylang.engine.scheduler.evaluation import Choice, Evaluation
from policylang.engine.scheduler.lazy import lazy_names
from policylang.engine.scheduler.preemption import Eviction, find_eviction
from policylang.engine.scheduler.results import Placement, Preemption
from policylang.engine.scheduler.scoreboard import Scoreboards
from policylang.engine.simulation import displacement, quotas
from policylang.engine.simulation.controllers.job import fails_its_job
from policylang.engine.simulation.controllers.owners import in_order_of_creation, waits_for
from policylang.engine.simulation.controllers.stored import StoredTemplates, unbound
from policylang.engine.simulation.displacement import Loss
from policylang.engine.simulation.ledger import Ledger, Queued, Turn
from policylang.engine.simulation.pending import Pending
from policylang.engine.simulation.results import Displaced, Fate, Rollout
from policylang.engine.simulation.starting import doubts_of_start, why_not_started
from policylang.engine.simulation.unreachable import (
    is_awaited,
    outlasts_outage,
    paused_evictions,
    slow_eviction,
    unreachable,
)
from policylang.errors import InputError
from policylang.notices import Notice, fold
from policylang.plugins.devices.holdings import keeping_devices
from policylang.plugins.volumes.claims import find_claim, reserve_claim

Choose = Callable[[Evaluation], int | None]
"""Picks one of the best nodes, before the state changes."""
Chance = Literal["tied nodes", "displaced pods"]
Task = Callable[["Simulation"], None]
"""What a controller does in its turn. Forks share it, so it keeps nothing between calls."""
SMALL_RUN, _FEW_NODES_LEFT = 200, 16


@define
class Attempt:
    kept: bool = False

    def keep(self) -> None:
        self.kept = True


class Simulation:
    """Works on a fork of the snapshot. Nodes are positions, and bound pods numbers, in `state`."""

    def __init__(self, policy: CompiledPolicy, start: Snapshot, *, preempt: bool = False) -> None:
        self.policy, self.start, self.preempt = policy, start, preempt
        self.state = start.state.fork()
        self.choose: Choose | None = None
        self.standalone: set[Pod] = set()
        """The pods that are given as Pods, which wait for no controller whatever their owner."""
        self._admission = Admission(self.state.catalog, start.before or start.state)
        self._ledger = Ledger(Pending(start.pending))
        quotas.note_unseen_usage(self.state, self.pending)
        self._templates = StoredTemplates(self.state, start.before or start.state)
        self._arrivals = count()
        self._binds, self._has_tied = 0, False
        self._fewest_nodes_left = math.inf
        self._reversed = False
        self._failures: dict[PodSpec, tuple[Pod, Placement]] = {}
        """Since the last change."""
        self._scoreboards = Scoreboards(policy)
        self.state.nominated = {
            key: pod for key, pod in self.pending.items() if pod.nominated_node_name
        }

    @property
    def placements(self) -> Mapping[str, Placement]:
        """The last try of each pod, in order, by key."""
        return self._ledger.placements

    @property
    def close_ties(self) -> bool:
        """Whether a pod had few nodes left after ties that might have been broken otherwise."""
        few = len(self.placements) if len(self.placements) <= SMALL_RUN else _FEW_NODES_LEFT
        return self._fewest_nodes_left <= few

    @property
    def pending(self) -> Pending:
        """The pods that exist and have no node, by key, whether they were tried or not."""
        return self._ledger.pending

    @property
    def tried(self) -> Mapping[str, Pod]:
        return self._ledger.tried

    @property
    def stalled(self) -> Mapping[str, Pod]:
        """The pods that have a node and cannot start there."""
        return self._ledger.stalled

    @property
    def down(self) -> AbstractSet[str]:
        """The names of the unreachable nodes."""
        return self._ledger.down

    @property
    def unready(self) -> list[int]:
        """The numbers of the stalled pods. Those on nodes that are down say so themselves."""
        return [cast("int", self.state.find(p.namespace, p.name)) for p in self.stalled.values()]

    @property
    def daemons(self) -> Mapping[str, str]:
        """The node of each pod that `start_daemons` has started. They are not in `placements`."""
        return self._ledger.daemons

    @property
    def rollouts(self) -> list[Rollout]:
        return self._ledger.rollouts

    @property
    def queued(self) -> list[Pod]:
        """In the order of their turns."""
        return [each.pod for each in sorted(self._ledger.queue)]

    def displaced(self) -> tuple[Displaced, ...]:
        """The pods that lost their node, and what has become of each so far."""
        placements, down = self.placements, self.down
        return tuple(
            displacement.settled(loss, placements.get(key), self.state, down)
            for key, loss in self._ledger.displaced.items()
        )

    def former(self, key: str) -> Pod:
        """A displaced pod as it was on its node."""
        return self._ledger.displaced[key].pod

    def warnings(self) -> tuple[Notice, ...]:
        victims = [each.pod for each in self._ledger.displaced.values() if each.preemptor]
        broken = displacement.broken_budgets(victims, self.state)
        return fold((*self.start.warnings, *self._admission.notices, *self.state.notices, *broken))

    def snapshot(self) -> Snapshot:
        """The cluster as the run has left it."""
        state = self.state.fork()
        state.nominated = {}
        return self.start.after(state, self.pending.values())

    def continued(self) -> Simulation:
        """A new run on the cluster that this one has left."""
        left = self.snapshot()
        left = evolve(left, state=left.state.with_pods(), warnings=())
        twin = Simulation(self.policy, left, preempt=self.preempt)
        twin._ledger.down.update(self.down)
        return twin

    def fork(self) -> Simulation:
        """A copy that goes its own way."""
        twin: Simulation = copy.copy(self)
        twin.state, twin._ledger, twin._failures = self.state.fork(), self._ledger.copy(), {}
        twin._scoreboards = Scoreboards(self.policy)
        twin.state.notices += self.state.notices
        return twin

    def reverse(self, chance: Chance) -> None:
        """From now on, let what a cluster leaves to chance go the other way."""
        if chance == "tied nodes":
            self.choose = lambda each: int(each.best[-1]) if len(each.best) else None
        else:
            self._reversed = True

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        """Undoes everything that happens within, unless `keep` is called. Caches stay warm."""
        state, mark, ledger = self.state, self.state.mark(), self._ledger.checkpoint()
        attempt = Attempt()
        try:
            yield attempt
        finally:
            if attempt.kept:
                self._ledger.commit()
            else:
                state.roll_back(mark)
                self.state, self._ledger, self._failures = state, ledger, {}

    def admit(self, pod: Pod) -> Pod:
        """A manifest's pod as the scheduler would see it."""
        return self.enter(self._admission.admit(pod))

    def enter(self, pod: Pod) -> Pod:
        """Create the claims of an admitted pod, note its gaps, and make it pending."""
        state = self.state
        if pod.ready or pod.phase != "Pending":
            pod = evolve(pod, phase="Pending", ready=False)
        for claim in missing_claims(pod, state.catalog):
            if find_claim(claim.namespace, claim.name, state) is None:
                reserve_claim(claim, state)
        state.notices += gaps(pod, state.catalog)
        state.notices += unseen_by_arrival(pod, state.catalog, preempts=self.preempt)
        return pod

    def submit(self, pod: Pod, task: Task | None = None) -> None:
        """Queue an admitted pod, or a task that takes that pod's turn."""
        self._push(pod, Turn.OTHER, task)

    def step(self, node: int | None = None) -> None:
        """Take the next turn. `node` is where its pod goes, if the caller has judged it."""
        _, pod, task = heapq.heappop(self._ledger.queue)
        if task:
            task(self)
        elif node is None:
            self.place(pod)
        else:
            self._record(pod, self._bind(pod, node))
        self._scoreboards.release(pod)

    def settle(self, on_step: Callable[[int], None] | None = None) -> None:
        """Work through the queue. `on_step` is told how many pods have been tried."""
        while self._ledger.queue:
            binds = self._binds
            while self._ledger.queue:
                self.step()
                if on_step:
                    on_step(len(self.placements))
            # A displaced pod may need another beside it, which had a later turn.
            if self._binds > binds:
                self.retry_displaced()
        for pod in [*self.stalled.values()]:
            self.place(pod)

    def retry_displaced(self) -> None:
        """Queue again the displaced pods that have no node."""
        for pod in self._ledger.successors.values():
            self._queue_successor(pod)

    def evaluate(self, pod: Pod) -> Evaluation:
        return Evaluation.of(self.policy.pipeline_for(pod), pod, self.state)

    def fits(self, pod: Pod) -> bool:
        """Whether some node passes the predicates that make no requests."""
        judgement = self.policy.pipeline_for(pod).local.judge(pod, self.state, self.state.live)
        return bool(len(judgement.feasible))

    def why_not_created(self, pod: Pod) -> str | None:
        """What keeps a pod from ever reaching the scheduler."""
        key, ledger = pod.key, self._ledger
        if key in ledger.pending:
            return None
        if first := self.held_back_by(pod):
            lacks = "has no node" if first.key in self.pending else "does not run"
            return f"not created while {first.key} {lacks} (podManagementPolicy: OrderedReady)"
        over = quotas.refusal(pod, self.state, ledger.pending)
        return ledger.refused.get(key) or (over.message if over else None)

    def held_back_by(self, pod: Pod) -> Pod | None:
        """The pod that its StatefulSet must see running before it creates this one."""
        if pod.owner is None or pod.owner.kind != "StatefulSet" or pod in self.standalone:
            return None
        ledger = self._ledger
        failed = (ledger.tried[key] for key in ledger.uncreated)
        unready = chain(self.pending.values(), self.stalled.values(), failed, ledger.stuck.values())
        return waits_for(pod, unready, self.state.catalog)

    def why_not_started(self, pod: Pod, node: int) -> str | None:
        return why_not_started(pod, node, self.state, self.stalled)

    def place(self, pod: Pod) -> Placement:
        """Create the pod now, past the queue, and bind it to the best node if there is one.

        A pod that has a node and could not start is only asked again whether it can.
        """
        key, ledger = pod.key, self._ledger
        if key in ledger.stalled:
            placement = ledger.placements[key]
            if self.why_not_started(pod, self.state.nodes.position[placement.node or ""]):
                return placement
            del ledger.stalled[key]
            placement = evolve(placement, status="placed", message=None)
        elif why := self.why_not_created(pod):
            workload = self.state.catalog.top_owner(pod).name
            placement = Placement(pod=key, workload=workload, status="unschedulable", message=why)
            if not self.held_back_by(pod):
                ledger.uncreated.add(key)
        else:
            ledger.uncreated.discard(key)
            placement = (self._failures and self._repeated_failure(pod)) or self._schedule(pod)
            if placement.node is None:
                ledger.pending[key] = pod
        self._record(pod, placement)
        return placement

    def start_daemons(self, nodes: Indexes, skip: Callable[[Pod], bool] | None = None) -> None:
        """Let the cluster's DaemonSets take their room on those of the nodes that lack them."""
        waiting = {
            (p.namespace, p.owner and p.owner.name, p.daemon_node): p
            for p in self.pending.values()
            if p.is_daemon
        }
        for made in list(self._templates.missing_daemons(self.state, nodes)):
            pod = waiting.get(
                (made.namespace, made.owner and made.owner.name, made.daemon_node), made
            )
            if (skip and skip(pod)) or self.state.find(pod.namespace, pod.name) is not None:
                continue
            node = self.state.nodes.position[made.daemon_node or ""]
            pipeline = self.policy.pipeline_for(pod).local
            if not self.why_not_created(pod) and len(
                pipeline.judge(pod, self.state, np.array([node])).feasible
            ):
                self._bind(pod, node)
                self.pending.discard(pod.key)
                self._ledger.daemons[pod.key] = self.state.nodes.names[node]

    def withdraw(self, key: str) -> None:
        """Delete a pod that does not run, and forget that it was tried."""
        if pod := self.stalled.get(key):
            self.delete(cast("int", self.state.find(pod.namespace, pod.name)))
        for pods in (self._ledger.placements, self.pending, self._ledger.successors):
            pods.pop(key, None)
        self._ledger.uncreated.discard(key)
        self._end_nomination(key)

    def successors(self) -> list[Pod]:
        """The pods that are owed in place of displaced ones, and have no node."""
        return list(self._ledger.successors.values())

    def delete(self, number: int, lingering: Pod | None = None) -> Pod:
        """Take a pod off its node for good, as its own controller does.

        `lingering` is what is left of it there, and takes the same room.
        """
        pod, ledger = self.state.pod(number), self._ledger
        if lingering:
            self.state.replace(number, lingering)
        else:
            self.state.remove(number)
        ledger.placements.pop(key := pod.key, None)
        ledger.stalled.pop(key, None)
        self._failures.clear()
        return pod

    def evict(self, number: int, *, preemptor: str | None = None, for_good: bool = False) -> None:
        """Take a pod off its node, and queue what its controller makes in its place.

        `for_good` says that the node is leaving too, so that its daemon pods are not made again.
        """
        pod = self.delete(number)
        end = displacement.end_of(pod, self.state.catalog, node_is_gone=for_good)
        self._succeed(pod, end, preemptor)

    def _succeed(self, pod: Pod, end: Fate | None, preemptor: str | None = None) -> None:
        state, ledger, key = self.state, self._ledger, pod.key
        if end is None and fails_its_job(pod, state):
            end = "lost"
        ledger.displaced[key] = Loss(pod, end, preemptor)
        ledger.stuck.pop(key, None)
        state.notices += unseen_by_eviction(pod, state.catalog)
        if end is None:
            try:
                successor = self.enter(displacement.successor(pod, state, self._templates))
            except InputError as error:
                successor, ledger.refused[key] = unbound(pod), str(error)
            ledger.successors[key] = successor
            self._queue_successor(successor)

    def add_nodes(self, nodes: Iterable[Node]) -> None:
        """Each starts its daemon pods. Positions and pod numbers change, and caches start cold."""
        old, nodes = self.state, tuple(nodes)
        self.state = old.on_nodes(NodeTable((*(old.nodes[n] for n in old.live.tolist()), *nodes)))
        self.state.notices += old.notices
        self._failures.clear()
        self.start_daemons(
            np.array(sorted(self.state.nodes.position[n.name] for n in nodes), np.intp)
        )

    def update_nodes(self, nodes: Iterable[Node]) -> None:
        """Cordon or taint nodes, or undo that. All else about them must stay."""
        self.state.update_nodes(nodes)
        self._failures.clear()

    def remove_nodes(self, nodes: Indexes) -> None:
        """Delete nodes. The pods that they had are queued again where a controller would."""
        state = self.state
        for number in in_order_of_creation(self._pods_on(nodes), state):
            if not (pod := state.pod(number)).is_daemon:
                state.notices += displacement.blocked_drain(pod, state)
            self.evict(number, for_good=True)
        state.remove_nodes(nodes)
        self._failures.clear()

    def take_down(self, nodes: Indexes) -> None:
        """Make nodes unreachable. No kubelet confirms the end of their pods, so these linger."""
        state, lost = self.state, [self.state.nodes[node] for node in nodes.tolist()]
        state.notices += paused_evictions(lost, state)
        self.update_nodes(map(unreachable, lost))
        ledger = self._ledger
        ledger.down.update(node.name for node in lost)
        # They are evicted at one moment, and each controller makes its replacements in one batch.
        by_owner: dict[object, list[int]] = {}
        for number in self._pods_on(nodes):
            pod = state.pod(number)
            by_owner.setdefault((pod.namespace, pod.owner), []).append(number)
        for number in in_order_of_creation([*chain(*by_owner.values())], state):
            pod = keeping_devices(old := state.pod(number), state)
            end = displacement.end_of(pod, state.catalog, node_is_gone=True)
            stays = end == "vanished" or outlasts_outage(pod)
            if stays or (end is None and is_awaited(pod, state.catalog)):
                terminating = pod.terminating or not stays
                self.delete(number, pod.but(phase="Running", ready=False, terminating=terminating))
                ledger.displaced[old.key] = Loss(old, end if end == "vanished" else "stuck")
                if end != "vanished":
                    ledger.stuck[old.key] = old
            else:
                # Its successor takes its name.
                name = f"{pod.name}-ending"
                self.delete(
                    number, pod.but(name=name, phase="Running", ready=False, terminating=True)
                )
                self._succeed(old, end)
                state.notices += slow_eviction(pod) if end is None else ()

    def _pods_on(self, nodes: Indexes) -> list[int]:
        return [number for node in nodes.tolist() for number in self.state.pods_on(node)]

    def _end_nomination(self, key: str) -> None:
        if key in self.state.nominated:
            self.state.nominated = {k: p for k, p in self.state.nominated.items() if k != key}

    def _push(self, pod: Pod, turn: Turn, task: Task | None) -> None:
        arrival = next(self._arrivals)
        if self._reversed and turn == Turn.DISPLACED:
            arrival = -arrival
        rank = -pod.priority, Turn.DAEMON if pod.is_daemon else turn, arrival
        heapq.heappush(self._ledger.queue, Queued(rank, pod, task))
        self._scoreboards.expect(pod)

    def _queue_successor(self, pod: Pod) -> None:
        self._push(pod, Turn.DISPLACED, partial(Simulation._place_successor, pod=pod))

    def _place_successor(self, pod: Pod) -> None:
        if self._ledger.successors.get(pod.key) is pod:
            self.place(pod)

    def _record(self, pod: Pod, placement: Placement) -> None:
        key, ledger = placement.pod, self._ledger
        ledger.placements.pop(key, None)
        ledger.placements[key], ledger.tried[key] = placement, pod
        if placement.node:
            ledger.pending.discard(key)
            ledger.successors.pop(key, None)

    def _repeated_failure(self, pod: Pod) -> Placement | None:
        if pod.spec not in self._failures or self.policy.reads_names:
            return None
        twin, placement = self._failures[pod.spec]
        return evolve(placement, pod=pod.key) if self.policy.are_twins(pod, twin) else None

    def _choose_quickly(self, pod: Pod) -> Choice | None:
        """None where it takes an evaluation to tell."""
        state = self.state
        if self.choose or state.nominated or not self.policy.allows_shortcuts:
            return None
        if pod.nominated_node_name or pod.spec.scheduling_gates or not len(state.live):
            return None
        return self._scoreboards.choose(pod, state)

    def _schedule(self, pod: Pod) -> Placement:
        if choice := self._choose_quickly(pod):
            return self._take(pod, choice)
        evaluation = self.evaluate(pod)
        node = self.choose(evaluation) if self.choose else evaluation.node
        if node is not None:
            return self._take(pod, evaluation.choice(node))
        pipeline = self.policy.pipeline_for(pod)
        if self.preempt and (
            found := find_eviction(pipeline, pod, self.state, evaluation.judgement)
        ):
            return self._preempt(pod, found)
        self._failures[pod.spec] = pod, (placement := evaluation.failure())
        return placement

    def _take(self, pod: Pod, choice: Choice) -> Placement:
        state, ledger = self.state, self._ledger
        if not self._has_tied:
            # Displaced pods come in no fixed order, which is as good as a tie.
            self._has_tied = pod.key in ledger.successors or int(choice.best.sum()) > 1
        elif choice.nodes_left <= len(ledger.placements):
            # With many nodes to spare, no earlier pick can have taken the last of them.
            self._fewest_nodes_left = min(self._fewest_nodes_left, choice.nodes_left)
        state.notices += doubts_of_start(pod, choice, state, ledger.stalled)
        return self._bind(pod, choice.node, best=lazy_names(state.nodes.names, choice.best))

    def _preempt(self, pod: Pod, eviction: Eviction) -> Placement:
        """The pod goes to the node that it has made room on, as a nominated pod does."""
        name = self.state.nodes.names[eviction.node]
        victims = sorted(self.state.pod(number).key for number in eviction.victims)
        for number in in_order_of_creation(eviction.victims, self.state):
            self.evict(number, preemptor=pod.key)
        preemption = Preemption(name, tuple(victims))
        return self._bind(pod, eviction.node, preemption=preemption, best=partial(tuple, [name]))

    def _bind(
        self,
        pod: Pod,
        node: int,
        best: Callable[[], tuple[str, ...]] = tuple,
        preemption: Preemption | None = None,
    ) -> Placement:
        state, pipeline, key = self.state, self.policy.pipeline, pod.key
        if pipeline.trials:
            state.notices += pipeline.on_trial(pod, state, node)
        if why := why_not_started(pod, node, state, self._ledger.stalled):
            self._ledger.stalled[key] = pod
            state.bind(pod, node)
        else:
            pipeline.bind(pod, state, node)
        if state.nominated:
            self._end_nomination(key)
        self._binds += 1
        self._failures.clear()
        return Placement(
            pod=key,
            workload=state.catalog.top_owner(pod).name,
            status="cannot-start" if why else "placed",
            node=state.nodes.names[node],
            message=why,
            preemption=preemption,
            best=best,
        )
