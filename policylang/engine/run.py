"""The queue of a run: pods and whole workloads by priority, and the pods displaced on the way."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from enum import IntEnum
from itertools import count

from attrs import evolve

from policylang.cluster.arrays import Indexes
from policylang.cluster.catalog import identity
from policylang.cluster.gaps import gaps
from policylang.cluster.pod import Pod
from policylang.engine.controllers import Workload, owners_of
from policylang.engine.displacement import end_of, is_stranded, successor
from policylang.engine.placer import Placer, is_daemon
from policylang.engine.plan import Displaced

Task = Pod | Callable[[], object]


class _Turn(IntEnum):
    """The order within one priority."""

    DAEMON = 0
    DISPLACED = 1
    OTHER = 2


class Run:
    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        self._queue: list[tuple[int, _Turn, int, Task]] = []
        self._arrivals = count()
        self._displaced: dict[str, Displaced] = {}
        self._successors: dict[str, Pod] = {}

    def add(self, pod: Pod, task: Callable[[], object] | None = None) -> None:
        """Queue a pod, or a task that takes that pod's turn."""
        self._push(pod, _Turn.OTHER, task or pod)

    def remove_nodes(self, nodes: Indexes) -> None:
        state = self.placer.state
        for numbers in state.remove_nodes(nodes).values():
            for number in numbers:
                self._displace(state.pod(number), None)

    def supersede(self, workload: Workload) -> None:
        """After an update, which has itself made up for its pods that are still without a node."""
        self._displace_victims()
        state, wanted = self.placer.state, identity(workload.controller)
        for key, pod in list(self._successors.items()):
            if wanted in owners_of(pod, state.catalog):
                del self._successors[key]
                if self.placer.unplaced.get(key) is pod:
                    self.placer.forget(key)

    def finish(self) -> tuple[Displaced, ...]:
        """Work through the queue, and say what became of the displaced pods."""
        placer = self.placer
        while self._queue:
            changes = len(placer.state.touched)
            while self._queue:
                task = heapq.heappop(self._queue)[-1]
                if isinstance(task, Pod):
                    placer.place(task)
                else:
                    task()
                if placer.victims:
                    self._displace_victims()
            # A displaced pod may need another beside it, which had a later turn.
            if len(placer.state.touched) > changes:
                for key, pod in self._successors.items():
                    if key in placer.unplaced:
                        self._queue_successor(pod)
        return tuple(map(self._settled, self._displaced.values()))

    def _push(self, pod: Pod, turn: _Turn, task: Task) -> None:
        turn = _Turn.DAEMON if is_daemon(pod) else turn
        heapq.heappush(self._queue, (-pod.priority, turn, next(self._arrivals), task))

    def _displace_victims(self) -> None:
        victims, self.placer.victims = self.placer.victims, []
        for victim, preemptor in victims:
            self._displace(victim, preemptor)

    def _displace(self, pod: Pod, preemptor: str | None) -> None:
        state, end = self.placer.state, end_of(pod, node_is_gone=preemptor is None)
        self.placer.forget(pod.key)
        self._displaced[pod.key] = Displaced(
            pod=pod.key,
            workload=state.catalog.top_owner(pod).name,
            node=pod.node_name,
            fate=end or "unschedulable",
            preempted_by=preemptor,
        )
        if end is None:
            again = self._successors[pod.key] = successor(pod, state)
            state.notices += gaps(again, state.catalog)
            self._queue_successor(again)

    def _queue_successor(self, pod: Pod) -> None:
        def place() -> None:
            if self._successors.get(pod.key) is pod:
                self.placer.place(pod)

        self._push(pod, _Turn.DISPLACED, place)

    def _settled(self, displaced: Displaced) -> Displaced:
        placer = self.placer
        if displaced.fate != "unschedulable":
            return displaced
        if (placement := placer.placements.get(displaced.pod)) is None:
            return evolve(displaced, fate="vanished")
        if placement.node:
            return evolve(displaced, fate="moved", moved_to=placement.node)
        pod = placer.unplaced.get(displaced.pod)
        stranded = pod is not None and is_stranded(pod, placer.state)
        return evolve(displaced, fate="stranded") if stranded else displaced
