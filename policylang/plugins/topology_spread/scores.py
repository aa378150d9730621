"""The scores that soft spread constraints give."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from policylang.cluster.arrays import (
    Column,
    Indexes,
    Mask,
    Points,
    Row,
    at,
    count_each,
    extremes,
)
from policylang.cluster.node import HOSTNAME
from policylang.cluster.state import State
from policylang.plugins.protocol import MAX_SCORE
from policylang.plugins.scaling import percent
from policylang.plugins.topology_spread.counting import Counted, labelled

_FEW_NODES = 8
_MOST_ZONES = 24
"""With more, a loop over the classes is no quicker than arrays over the nodes."""


def scores(constraints: Sequence[Counted], state: State, feasible: Indexes) -> Row:
    """A node that lacks a key gets 0, and bears on no other node's score."""
    keys = constraints[0].keys
    counts = at(labelled(keys, state), feasible) if keys else None
    if counts is None or counts.all():
        return _scaled(constraints, state, feasible)
    row = np.zeros(len(feasible))
    if counts.any():
        row[counts] = _scaled(constraints, state, feasible[counts])
    return row


def _scaled(constraints: Sequence[Counted], state: State, nodes: Indexes) -> Row:
    costs = reduce(np.add, [_cost(each, state, nodes) for each in constraints])
    crowding = np.floor(at(costs, nodes) + 0.5)
    least, most = extremes(crowding)
    if not most:
        return np.full(len(nodes), float(MAX_SCORE))
    return percent(np.subtract(most + least, crowding, out=crowding), most)


def _weight(domains: int) -> float:
    """A pod weighs more where there are more domains to go to."""
    return math.log(domains + 2)


def _cost(counted: Counted, state: State, nodes: Indexes) -> Row:
    """What one constraint holds against each node of the table, by the pods in its domain."""
    key, offset = counted.constraint.topology_key, counted.constraint.max_skew - 1
    if key == HOSTNAME:
        costs = count_each(counted.hosts(), len(state.nodes)) * _weight(len(nodes)) + offset
    else:
        column = _with_blank_for_missing(key, state)
        domains = int(np.count_nonzero(np.bincount(at(column.codes, nodes))))
        costs = column.expand(column.tally(counted.eligible_hosts()) * _weight(domains) + offset)
    return costs * counted.label.present if None in counted.label.code_of else costs


def _with_blank_for_missing(key: str, state: State) -> Column[str | None]:
    """In scoring, nodes without the label make one more domain, that of the empty value."""
    table = state.nodes
    if None not in table.label(key).code_of:
        return table.label(key)
    return table.fixed_memo(
        ("label or blank", key), lambda: Column(node.labels.get(key, "") for node in table.all)
    )


def _weight_and_offset(counted: Counted | None, domains: int) -> tuple[float, int]:
    return (_weight(domains), counted.constraint.max_skew - 1) if counted else (0.0, 0)


def _has_odd_nodes(counted: Counted) -> bool:
    """Whether the nodes without the label are anything but a domain of their own."""
    values = counted.label.code_of
    return None in values and bool(counted.keys or "" in values)


class ScoresByClass:
    """`scores` for the usual constraints: one by host name, one by a label like the zone, or both.

    Nodes of one zone that have as many peers score alike, and there are few such classes. The
    number of a node's class is `peers * zones + zone`.
    """

    def __init__(self, by_host: Counted | None, by_zone: Counted | None, state: State) -> None:
        self._by_host, self._by_zone, self._state = by_host, by_zone, state
        self._zones = len(by_zone.label.values) if by_zone else 1
        self._unlabelled = by_zone.label.missing if by_zone else 0
        self._eligible = by_zone.eligible if by_zone else state.is_live
        self._feasible: Mask | None = None
        self._sizes: dict[int, int] = {}
        """How many of the `_feasible` nodes are in each class that has any."""
        self._count()

    @classmethod
    def of(cls, constraints: Sequence[Counted], state: State) -> ScoresByClass | None:
        by_host = by_zone = None
        for each in constraints:
            values = each.label.code_of
            if each.constraint.topology_key == HOSTNAME:
                if by_host or None in values:
                    return None
                by_host = each
            elif by_zone or len(values) > _MOST_ZONES or _has_odd_nodes(each):
                return None
            else:
                by_zone = each
        return cls(by_host, by_zone, state)

    def __call__(self, feasible: Mask, nodes: Indexes) -> Points:
        if self._changes != len(self._state.touched):
            self._catch_up()
        if feasible is not self._feasible:
            self._follow(feasible, nodes)
        zones, sizes, in_zone = self._zones, self._sizes, self._in_zone
        host_weight, host_offset, zone_weight, zone_offset = self._terms
        crowding = []
        for number in sizes:
            cost, zone = number // zones * host_weight + host_offset, number % zones
            if zone != self._unlabelled:
                cost += in_zone[zone] * zone_weight + zone_offset
            crowding.append(int(cost + 0.5))
        most = max(crowding)
        span, by_class = most + min(crowding), [MAX_SCORE] * (max(sizes) + 1)
        if most:
            for number, cost in zip(sizes, crowding, strict=False):
                by_class[number] = MAX_SCORE * (span - cost) // most
        return np.array(by_class, np.uint16).take(self._classes, mode="clip")

    def _follow(self, feasible: Mask, nodes: Indexes) -> None:
        changed = None if self._feasible is None else feasible != self._feasible
        if changed is None or np.count_nonzero(changed) > _FEW_NODES:
            sizes = np.bincount(at(self._classes, nodes)).tolist()
            self._sizes = {number: size for number, size in enumerate(sizes) if size}
        else:
            for node in changed.nonzero()[0].tolist():
                self._resize(self._classes.item(node), 1 if feasible[node] else -1)
        self._feasible = feasible
        self._terms = (
            *_weight_and_offset(self._by_host, len(nodes)),
            *_weight_and_offset(self._by_zone, len({each % self._zones for each in self._sizes})),
        )

    def _resize(self, number: int, change: int) -> None:
        if size := self._sizes.pop(number, 0) + change:
            self._sizes[number] = size

    def _count(self) -> None:
        state, by_host, by_zone = self._state, self._by_host, self._by_zone
        self._changes, self._feasible = len(state.touched), None
        self._classes = (
            by_zone.label.codes.copy() if by_zone else np.zeros_like(state.nodes.positions)
        )
        if by_host and len(hosts := by_host.hosts()):
            np.add.at(self._classes, hosts, self._zones)
        self._in_zone = by_zone.label.tally(by_zone.eligible_hosts()).tolist() if by_zone else []

    def _catch_up(self) -> None:
        state, by_host, by_zone = self._state, self._by_host, self._by_zone
        if not state.has_only_bound_since(self._changes):
            self._count()
            return
        host_peers, zone_peers = by_host and by_host.peers, by_zone and by_zone.peers
        on_hosts = in_zones = state.arrivals(host_peers, self._changes) if host_peers else []
        if zone_peers is not host_peers:
            in_zones = state.arrivals(zone_peers, self._changes) if zone_peers else []
        self._changes, classes, zones = len(state.touched), self._classes, self._zones
        for node in in_zones:
            self._in_zone[classes.item(node) % zones] += self._eligible.item(node)
        for node in on_hosts:
            old = classes.item(node)
            classes[node] = old + zones
            if self._feasible is not None and self._feasible.item(node):
                self._resize(old, -1)
                self._resize(old + zones, 1)
