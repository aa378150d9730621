"""Aggregates over pods.

Pods are grouped by node once, for each value of the aggregate's parameters. After that, only nodes
whose pods have changed are done again. A domain's or the cluster's result combines its nodes'.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from attrs import evolve

from policylang.cluster.arrays import Indexes, Row
from policylang.cluster.state import State
from policylang.engine.expressions import dependence
from policylang.engine.expressions.frame import Frame, Program
from policylang.engine.expressions.operators import negation
from policylang.engine.expressions.pod_columns import pod_column
from policylang.engine.expressions.values import (
    Coded,
    Value,
    absent,
    as_key,
    choose,
    coded,
    finite,
    is_absent,
    spread,
    truth,
)
from policylang.language.expressions import Aggregate, Expression, Field, Operation, PodSet
from policylang.language.types import CONDITION, NUMBER, TEXT, VERSION

Compile = Callable[[Expression], Program]
Lookup = Callable[[Frame], Indexes]

_FEW_NODES = 8
"""Up to here, listing the nodes' own pods is quicker than going through all that may match."""
_GRAIN = 1024


class PodAggregate:
    def __init__(self, aggregate: Aggregate, compile_: Compile) -> None:
        pods = cast("PodSet", aggregate.over)
        self._function, self._type, self._scope = aggregate.function, aggregate.type, pods.scope
        self._label = compile_(pods.label) if pods.label else None
        self._value = compile_(aggregate.value) if aggregate.value else None
        conditions = dependence.conjuncts(aggregate.where)
        self._conditions = [compile_(each) for each in conditions]
        self._lookups = [found for each in conditions if (found := _lookup(each, compile_))]
        self._parameters = [compile_(each) for each in dependence.parameters(aggregate)]
        self._reads_clock = dependence.reads_clock(aggregate)
        self._identity = dependence.identity(evolve(aggregate, over=evolve(pods, label=None)))

    def __call__(self, frame: Frame) -> Value:
        if self._type == VERSION:
            return self._version(frame)
        key = (
            self._identity,
            self._reads_clock and frame.now,
            *[as_key(parameter(frame)) for parameter in self._parameters],
        )
        total = self._combined(frame, frame.state.row(key, partial(self._by_node, frame)))
        if self._type != CONDITION:
            return total if self._function == "count" else finite(total)
        found = total > 0 if self._function == "any" else total == 0
        if self._scope != "domain":
            return found
        return choose(is_absent(total), None, found, CONDITION)

    def _members(self, frame: Frame, state: State, nodes: Indexes) -> Frame:
        """A frame whose rows are the pods on the nodes that pass `where`."""
        if len(nodes) <= _FEW_NODES:
            numbers = [number for node in nodes.tolist() for number in state.pods_on(node)]
            pods = np.array(numbers, np.intp)
        else:
            # The last flag is for removed pods, whose node is -1.
            wanted = np.zeros(len(state.nodes) + 1, np.bool_)
            wanted[nodes] = True
            if self._lookups:
                pods = min((each(frame.over(state, nodes)) for each in self._lookups), key=len)
                pods = pods[wanted.take(state.node_of.take(pods))]
            else:
                pods = np.flatnonzero(wanted.take(state.node_of))
        for condition in self._conditions:
            if len(pods):
                passed = truth(condition(frame.over(state, pods)))
                pods = (
                    pods[passed] if isinstance(passed, np.ndarray) else pods[: passed * len(pods)]
                )
        return frame.over(state, pods)

    def _by_node(self, frame: Frame, state: State, nodes: Indexes) -> Row:
        """`any` counts the true values and `all` the false ones."""
        members = self._members(frame, state, nodes)
        values: Value = None
        if self._value and len(members.pods):
            values = self._value(members)
            if self._type == CONDITION:
                values = truth(values) if self._function == "any" else negation(values)
            if not isinstance(values, np.ndarray):
                values = np.full(len(members.pods), values)
        hosts = state.node_of.take(members.pods)
        if len(nodes) < len(state.nodes):
            hosts = nodes.searchsorted(hosts)
        return self._grouped(hosts, values, len(nodes))

    def _grouped(self, groups: Indexes, values: Row | None, count: int) -> Row:
        """`min` and `max` of nothing are infinite until the end."""
        if self._function not in ("min", "max"):
            return np.bincount(groups, values, count).astype(np.float64, copy=False)
        lowest = self._function == "min"
        best = np.full(count, math.inf if lowest else -math.inf)
        if values is not None:
            (np.minimum if lowest else np.maximum).at(best, groups, values)
        return best

    def _combined(self, frame: Frame, by_node: Row) -> Value:
        if self._scope == "node":
            return by_node
        if self._label is None:
            return float(self._across(np.zeros(len(by_node), np.intp), by_node, 1)[0])
        label = self._label(frame)
        if label is None:
            return math.nan
        domains = frame.state.nodes.label(label)
        totals = self._across(domains.codes, by_node, len(domains.values))
        if None in domains.code_of:
            totals[domains.code_of[None]] = math.nan
        return totals.take(domains.codes)

    def _across(self, groups: Indexes, by_node: Row, count: int) -> Row:
        if self._function != "sum":
            return self._grouped(groups, by_node, count)
        # Thousands of additions would err in the ninth decimal. Multiples of 1/1024 add exactly.
        dust = (by_node - np.rint(by_node)) * _GRAIN
        dust = (dust - np.rint(dust)) / _GRAIN
        total: Row = self._grouped(groups, by_node - dust, count)
        return total + self._grouped(groups, dust, count)

    def _version(self, frame: Frame) -> Value:
        """Versions are grouped by rank, which holds only for the pods at hand and is not kept."""
        state = frame.state
        members = self._members(frame, state, np.arange(len(state.nodes)))
        if not (self._value and len(members.pods)):
            return absent(VERSION)
        versions = self._value(members)
        if not isinstance(versions, Coded):
            versions = Coded(np.zeros(len(members.pods), np.intp), [versions])
        versions = coded(versions)
        ordered = sorted(set(versions.values) - {None})
        rank_of = {version: float(rank) for rank, version in enumerate(ordered)}
        ranks = spread(lambda version: rank_of.get(version, math.nan), NUMBER, versions)
        by_node = self._grouped(state.node_of.take(members.pods), ranks, len(state.nodes))
        return spread(
            lambda rank: ordered[int(rank)] if math.isfinite(rank) else None,
            VERSION,
            self._combined(frame, by_node),
        )


def _lookup(condition: Expression, compile_: Compile) -> Lookup | None:
    """For `p.FIELD == TEXT` or `p.MAP[KEY] == TEXT`: the pods that an index says have that text."""
    if not (isinstance(condition, Operation) and condition.operator == "=="):
        return None
    own, other = sorted(condition.operands, key=lambda side: "each" not in side.reads)
    key = None
    if isinstance(own, Operation) and own.operator == "index":
        own, key = own.operands
    if not (isinstance(own, Field) and own.subject == "each" and other.type == TEXT):
        return None
    if own.type.kind == "list" or "each" in other.reads or (key and "each" in key.reads):
        return None
    name, wanted, entry = own.name, compile_(other), compile_(key) if key else None

    def lookup(frame: Frame) -> Indexes:
        text = entry(frame) if entry else None
        if entry and text is None:
            return np.arange(len(frame.state.node_of))
        return pod_column(frame.state, name, text, TEXT).holding(wanted(frame))

    return lookup
