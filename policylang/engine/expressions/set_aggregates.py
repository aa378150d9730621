"""Aggregates over sets of pods and of nodes.

Where an index narrows the pods to a few, they are grouped afresh. Otherwise they are grouped by
node once for each value of the aggregate's parameters, and after that only nodes whose pods have
changed are done again. A domain's or the cluster's result then combines those of its nodes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from attrs import evolve

from policylang.cluster.arrays import NO_INDEXES, Indexes, Row
from policylang.cluster.state import State
from policylang.engine.expressions.distinct import DomainTexts, codes_of, count_distinct
from policylang.engine.expressions.frame import Compile, ExactProgram, Frame, Program
from policylang.engine.expressions.operators import negation
from policylang.engine.expressions.paper import ON_PAPER
from policylang.engine.expressions.pod_fields import PodColumn, pod_column
from policylang.engine.expressions.values import (
    Coded,
    Value,
    as_key,
    choose,
    coded,
    finite,
    is_absent,
    spread,
    take,
    truth,
)
from policylang.language.typed import reads
from policylang.language.typed.expressions import (
    Aggregate,
    Expression,
    Field,
    NodeSet,
    Operation,
    PodSet,
)
from policylang.language.typed.types import CONDITION, NUMBER, TEXT, VERSION

Lookup = Callable[[Frame], Indexes | None]


class _Candidates(NamedTuple):
    pods: Indexes
    """Removed ones too."""
    conditions: Sequence[Program]
    """What they have yet to pass."""


_FEW_NODES = 8
"""Up to here, listing the nodes' own pods is quicker than going through all that may match."""
_FEW_PODS = 2048
"""Up to here, grouping the pods that an index gives is quicker than keeping a row up to date."""
_SHORT_SUM = 256
_GRAIN = 1024
_INDEXED: Mapping[str, Callable[[PodColumn, str | None], Indexes]] = {
    "==": PodColumn.holding,
    "starts_with": partial(PodColumn.with_end, start=True),
    "ends_with": partial(PodColumn.with_end, start=False),
}


class _SetAggregate:
    """Its members are pods or nodes, each of which lies on a node: its host."""

    def __init__(self, aggregate: Aggregate, compile_: Compile) -> None:
        over = cast("PodSet | NodeSet", aggregate.over)
        self._function, self._type, self._scope = aggregate.function, aggregate.type, over.scope
        self._label = compile_(over.label) if over.label else None
        self._value = compile_(aggregate.value) if aggregate.value else None

    def _result(self, frame: Frame, hosts: Indexes, values: Value) -> Value:
        if self._type == VERSION:
            return self._version(frame, hosts, values)
        return self._finished(self._combined(frame, hosts, self._added(values, len(hosts))))

    def _every_member(self, frame: Frame) -> tuple[Frame, Indexes, Indexes]:
        """A frame, those of its rows that are members, and their hosts."""
        raise NotImplementedError

    def exact(self, value: ExactProgram, frame: Frame, rows: Indexes) -> Value:
        """A sum, a least or a greatest on paper. Each value is worked out once for each set."""
        sets, unlabelled = np.arange(len(frame.state.nodes)), -1
        if self._label:
            if (label := self._label(frame)) is None:
                return None
            domains = frame.state.nodes.label(label)
            sets, unlabelled = domains.codes, domains.code_of.get(None, -1)
        elif self._scope != "node":
            sets, rows = np.zeros_like(sets), np.zeros_like(rows)
        wanted, codes = np.unique(sets.take(rows), return_inverse=True)
        inner, members, hosts = self._every_member(frame)
        counted = np.isin(sets.take(hosts), wanted)
        totals: dict[int, Value] = {}
        if counted.any():
            values = value(inner, members[counted])
            if not isinstance(values, Coded):
                values = Coded(np.zeros(np.count_nonzero(counted), np.intp), [values])
            pairs = Counter(zip(sets[hosts[counted]].tolist(), values.codes.tolist(), strict=True))
            join = ON_PAPER["+" if self._function == "sum" else self._function]
            for (set_, code), count in pairs.items():
                part = ON_PAPER["*"](values.values[code], count if self._function == "sum" else 1)
                totals[set_] = join(totals[set_], part) if set_ in totals else part
        empty = 0.0 if self._function == "sum" else None
        results = [None if it == unlabelled else totals.get(it, empty) for it in wanted.tolist()]
        return Coded(codes, results)

    def _finished(self, total: Value) -> Value:
        if self._function not in ("any", "all"):
            return total if self._function in ("count", "distinct") else finite(total)
        holds = total > 0 if self._function == "any" else total == 0
        return choose(is_absent(total), None, holds, CONDITION) if self._label else holds

    def _added(self, values: Value, count: int) -> Row | None:
        """What each member adds. `any` counts the true values and `all` the false ones."""
        if not (self._value and count):
            return None
        if self._function == "distinct":
            return codes_of(values, count)
        if self._function in ("any", "all"):
            values = (truth(values) if self._function == "any" else negation(values)) * 1.0
        return values if isinstance(values, np.ndarray) else np.full(count, values)

    def _grouped(self, groups: Indexes, values: Row | None, count: int) -> Row:
        """`min` and `max` of nothing are infinite until the end."""
        if self._function == "sum" and values is not None and len(values) > _SHORT_SUM:
            return _long_sums(groups, values, count)
        if self._function == "distinct" and values is not None:
            return count_distinct(groups, values, count)
        if self._function not in ("min", "max"):
            return np.bincount(groups, values, count).astype(np.float64, copy=False)
        lowest = self._function == "min"
        best = np.full(count, math.inf if lowest else -math.inf)
        if values is not None:
            (np.minimum if lowest else np.maximum).at(best, groups, values)
        return best

    def _combined(self, frame: Frame, hosts: Indexes, values: Row | None) -> Value:
        """The result for each node's set, from values that lie on some nodes."""
        if self._scope == "node":
            return self._grouped(hosts, values, len(frame.state.nodes))
        return self._by_domain(
            frame, lambda _, domains, count: self._grouped(domains.take(hosts), values, count)
        )

    def _by_domain(
        self, frame: Frame, totals_of: Callable[[str | None, Indexes, int], Row]
    ) -> Value:
        """`totals_of` is given the label, each node's domain, and how many domains there are."""
        if self._label is None:
            return float(totals_of(None, np.zeros(len(frame.state.nodes), np.intp), 1)[0])
        label = self._label(frame)
        if label is None:
            return math.nan
        domains = frame.state.nodes.label(label)
        totals = totals_of(label, domains.codes, len(domains.values))
        if None in domains.code_of:
            totals[domains.code_of[None]] = math.nan
        return totals.take(domains.codes)

    def _version(self, frame: Frame, hosts: Indexes, versions: Value) -> Value:
        """Versions are grouped by rank, which holds only for these members and is not kept."""
        if not len(hosts):
            return None
        if not isinstance(versions, Coded):
            versions = Coded(np.zeros(len(hosts), np.intp), [versions])
        versions = coded(versions)
        ordered = sorted(set(versions.values) - {None})
        rank_of = {version: float(rank) for rank, version in enumerate(ordered)}
        ranks = spread(lambda version: rank_of.get(version, math.nan), NUMBER, versions)
        return spread(
            lambda rank: ordered[int(rank)] if math.isfinite(rank) else None,
            VERSION,
            self._combined(frame, hosts, ranks),
        )


class NodeAggregate(_SetAggregate):
    def __init__(self, aggregate: Aggregate, compile_: Compile) -> None:
        super().__init__(aggregate, compile_)
        self._where = compile_(aggregate.where) if aggregate.where else lambda _: True

    def _every_member(self, frame: Frame) -> tuple[Frame, Indexes, Indexes]:
        nodes = np.flatnonzero(frame.state.is_live & truth(self._where(frame)))
        return frame, nodes, nodes

    def __call__(self, frame: Frame) -> Value:
        _, nodes, _ = self._every_member(frame)
        values: Value = self._value(frame) if self._value else None
        return self._result(frame, nodes, take(values, nodes))


class PodAggregate(_SetAggregate):
    def __init__(self, aggregate: Aggregate, compile_: Compile) -> None:
        super().__init__(aggregate, compile_)
        pods = cast("PodSet", aggregate.over)
        parts = reads.conjuncts(aggregate.where)
        self._conditions = [compile_(each) for each in parts]
        lookups = enumerate(_lookup(each, compile_) for each in parts)
        self._lookups = {position: lookup for position, lookup in lookups if lookup}
        self._parameters = [compile_(each) for each in reads.parameters(aggregate)]
        self._reads_clock = reads.reads_clock(aggregate)
        self._reads_changing_hosts = reads.reads_node_status(aggregate) or bool(
            reads.subjects_read(aggregate, "occupants")
        )
        """Whether a pod's value can change while it stays."""
        self._identity = reads.identity(evolve(aggregate, over=evolve(pods, label=None)))

    def __call__(self, frame: Frame) -> Value:
        state = frame.state
        key: Hashable = self._identity, self._reads_clock and frame.now
        if not self._parameters and state.has_row(key):
            return self._from_row(frame, key)
        found = self._narrowed(frame)
        if self._type == VERSION:
            members = self._members(frame, state, state.live, found)
        elif found and len(found.pods) <= _FEW_PODS:
            pods = found.pods[state.node_of.take(found.pods) >= 0]
            members = self._passing(frame.over(state, pods), found.conditions)
        else:
            parameters = [as_key(parameter(frame)) for parameter in self._parameters]
            key = (self._identity, self._reads_clock and frame.now, *parameters)
            if self._function == "distinct" and self._scope != "node":
                return self._by_domain(frame, partial(self._distinct, frame, key))
            return self._from_row(frame, key)
        return self._result(frame, state.node_of.take(members.pods), self._values(members))

    def _from_row(self, frame: Frame, key: Hashable) -> Value:
        total = frame.state.row(key, partial(self._by_node, frame))
        if self._scope != "node":
            total = self._combined(frame, frame.state.nodes.positions, total)
        return self._finished(total)

    def _every_member(self, frame: Frame) -> tuple[Frame, Indexes, Indexes]:
        state = frame.state
        members = self._members(frame, state, state.live, self._narrowed(frame))
        return members, np.arange(len(members.pods)), state.node_of.take(members.pods)

    def _values(self, members: Frame) -> Value:
        return self._value(members) if self._value and len(members.pods) else None

    def _narrowed(self, frame: Frame) -> _Candidates | None:
        """By the first index that leaves few, or else the one that leaves the fewest."""
        best = None
        for position, lookup in self._lookups.items():
            pods = lookup(frame)
            if pods is not None and (best is None or len(pods) < len(best.pods)):
                rest = self._conditions[:position] + self._conditions[position + 1 :]
                best = _Candidates(pods, rest)
                if len(pods) <= _FEW_PODS:
                    break
        return best

    def _members(
        self, frame: Frame, state: State, nodes: Indexes, found: _Candidates | None
    ) -> Frame:
        """A frame whose rows are the pods on the nodes that pass `where`."""
        # The last flag is for removed pods, whose node is -1.
        wanted = np.zeros(len(state.nodes) + 1, np.bool_)
        wanted[nodes] = True
        if found is None:
            pods = np.flatnonzero(wanted.take(state.node_of))
            return self._passing(frame.over(state, pods), self._conditions)
        pods = found.pods[wanted.take(state.node_of.take(found.pods))]
        return self._passing(frame.over(state, pods), found.conditions)

    @staticmethod
    def _passing(frame: Frame, conditions: Sequence[Program]) -> Frame:
        for condition in conditions:
            if len(pods := frame.pods):
                passed = truth(condition(frame))
                if passed is not True:
                    frame = frame.over(frame.state, NO_INDEXES if passed is False else pods[passed])
        return frame

    def _distinct(
        self, frame: Frame, identity: Hashable, label: str | None, domains: Indexes, count: int
    ) -> Row:
        state, key = frame.state, (identity, label, len(domains))
        # It is taken out while it changes, since threads may read a fork that is at rest.
        seen, known = state.scratch.pop(key) or (0, None)
        moved, moves = state.moved_since(seen)
        is_new = known is None or self._reads_changing_hosts
        if is_new:
            members = self._members(frame, state, state.live, self._narrowed(frame))
        else:
            bound = moved[state.node_of.take(moved) >= 0]
            members = self._passing(frame.over(state, bound), self._conditions)
        found = members.pods, domains.take(state.node_of.take(members.pods)), self._values(members)
        if known is None or is_new:
            known = DomainTexts(count, *found)
        else:
            known.replace(moved, *found)
        totals: Row = known.totals.copy()
        state.scratch.put(key, (moves, known))
        return totals

    def _by_node(self, frame: Frame, state: State, nodes: Indexes) -> Row:
        if len(nodes) <= _FEW_NODES:
            numbers = np.concatenate([NO_INDEXES, *map(state.numbers_on, nodes.tolist())])
            members = self._passing(frame.over(state, numbers), self._conditions)
        else:
            members = self._members(frame, state, nodes, self._narrowed(frame.over(state, nodes)))
        hosts = state.node_of.take(members.pods)
        if len(nodes) < len(state.nodes):
            hosts = nodes.searchsorted(hosts)
        return self._grouped(hosts, self._added(self._values(members), len(hosts)), len(nodes))


def _long_sums(groups: Indexes, values: Row, count: int) -> Row:
    """Thousands of additions would err in the ninth decimal. Multiples of 1/1024 add exactly."""
    dust = (values - np.rint(values)) * _GRAIN
    dust = (dust - np.rint(dust)) / _GRAIN
    return np.bincount(groups, values - dust, count) + np.bincount(groups, dust, count)


def _lookup(condition: Expression, compile_: Compile) -> Lookup | None:
    """For `p.FIELD` or `p.MAP[KEY]` that is, starts or ends with a text: the pods, by an index."""
    if not (isinstance(condition, Operation) and condition.operator in _INDEXED):
        return None
    own, other = condition.operands
    if condition.operator == "==" and "each" not in own.reads:
        own, other = other, own
    find = _INDEXED[condition.operator]
    key = None
    if isinstance(own, Operation) and own.operator == "index":
        own, key = own.operands
    if not (isinstance(own, Field) and own.subject == "each" and other.type == TEXT):
        return None
    if own.type.kind == "list" or "each" in other.reads or (key and "each" in key.reads):
        return None
    name, wanted, entry = own.name, compile_(other), compile_(key) if key else None

    def lookup(frame: Frame) -> Indexes | None:
        text = entry(frame) if entry else None
        if entry and text is None:
            return None
        return find(pod_column(frame.state, name, text, TEXT), wanted(frame))

    return lookup
