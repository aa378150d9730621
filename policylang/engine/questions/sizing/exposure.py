"""What the outage of a zone would do, as far as that shows without running it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from policylang.cluster.arrays import Column, Row
from policylang.cluster.objects import Controller, Namespace
from policylang.cluster.pod import Owner, Pod
from policylang.cluster.queries import Owned
from policylang.cluster.resources import CPU, MEMORY, PODS
from policylang.cluster.state import State
from policylang.engine.scheduler.victims import priorities
from policylang.engine.simulation.covered_pods import is_healthy
from policylang.engine.simulation.displacement import end_of
from policylang.engine.simulation.evictions import is_drained
from policylang.engine.simulation.unreachable import is_awaited, outlasts_outage

_USABLE = 0.95
"""The share of the other zones' room that pods can be counted on to fill."""
_RESOURCES = CPU, MEMORY, PODS


class Exposure(NamedTuple):
    """What the worst outage does to a workload, however much room there is."""

    is_in_one_zone: bool
    stuck: int
    """How many of its pods are not replaced."""

    @classmethod
    def of(cls, pods: Iterable[Pod], state: State) -> Exposure:
        zones, stuck = set(), Counter[str | None]()
        for pod in filter(is_healthy, pods):
            zones.add(zone := state.nodes[state.nodes.position[pod.node_name]].zone)
            stuck[zone] += bool(zone) and _is_stuck(pod, state)
        return cls(len(zones) == 1 and None not in zones, max(stuck.values(), default=0))


def _is_stuck(pod: Pod, state: State) -> bool:
    stays = outlasts_outage(pod) or is_awaited(pod, state.catalog)
    return stays and end_of(pod, state.catalog, node_is_gone=True) is None


class ZoneGuess:
    """Tells the removals that would most likely do worse in an outage, as nodes go one by one."""

    def __init__(self, state: State) -> None:
        self._before = state.fork()
        self._zones = Column(node.zone for node in state.nodes.all)
        stays = ~state.column(is_drained, is_drained, np.bool_)
        key = _is_stuck, state.catalog.memo_for(Controller, Namespace)
        is_stuck = state.column(key, lambda pod: _is_stuck(pod, state), np.bool_)
        is_needed = ~stays & (priorities(state) >= 0)

        def by_node(pods: Row) -> Row:
            numbers = np.flatnonzero(pods & (state.node_of >= 0))
            hosts, size = state.node_of[numbers], len(state.nodes)
            rows = (np.bincount(hosts, state.requests(each)[numbers], size) for each in _RESOURCES)
            return np.array([*rows]).T

        offered = np.array([state.nodes.allocatable(each) for each in _RESOURCES], float).T
        self._room = (offered - by_node(stays)) * _USABLE
        needed, stuck = by_node(is_needed).sum(axis=0), by_node(is_needed & is_stuck)
        self._needed = {
            zone: needed - stuck[self._zones.codes == code].sum(axis=0)
            for zone, code in self._zones.code_of.items()
            if zone
        }
        """In the outage of each zone."""

    def lack_of_room(self, state: State, node: int) -> str | None:
        for zone, needed in self._needed.items():
            others = state.is_live & ~self._zones.among([zone])
            if others[node] and (others @ self._room - self._room[node] < needed).any():
                return f"without it, the other zones have too little room for an outage of {zone}"
        return None

    def crowding(self, state: State, moved: Sequence[Pod]) -> str | None:
        """Whether these pods have moved so that more of a workload is in one zone."""
        for pod in moved:
            if pod.owner and pod.priority >= 0 and is_drained(pod):
                now, count = _of_owner(pod, pod.owner, state)
                if now.is_in_one_zone * (count > 1) or now.stuck > 1:
                    then, _ = _of_owner(pod, pod.owner, self._before)
                    if now.is_in_one_zone > then.is_in_one_zone or now.stuck > then.stuck:
                        name = f"{pod.namespace}/{state.catalog.top_owner(pod).name}"
                        return f"without it, {name} would lose more pods in the outage of a zone"
        return None


def _of_owner(pod: Pod, owner: Owner, state: State) -> tuple[Exposure, int]:
    numbers = state.select(Owned(pod.namespace, owner.kind, owner.name)).tolist()
    return Exposure.of(map(state.pod, numbers), state), len(numbers)
