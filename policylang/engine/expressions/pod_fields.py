"""The fields of pods: of one, and of all in a state, as columns that grow as pods are bound."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from operator import itemgetter
from typing import Any, Literal

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import NO_INDEXES, Groups, Indexes, Memo, Row
from policylang.cluster.catalog import Catalog
from policylang.cluster.pod import Pod
from policylang.cluster.pod_table import PodTable
from policylang.cluster.resources import CPU, Amounts
from policylang.cluster.state import State
from policylang.engine.expressions.values import Coded, Value
from policylang.language.typed.types import CONDITION, DURATION, NUMBER, POD, Type
from policylang.language.typed.vocabulary import FIELDS

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_LONGEST_ORDINAL = 10
_SPARE_ROWS = 1024
_CACHED_ENDS = 256
_DTYPES = {NUMBER: np.float64, DURATION: np.float64, CONDITION: np.bool_}


@frozen(eq=False)
class PodField:
    read: Callable[[Pod, Catalog], Value]
    shared_by: Literal["group", "owned group", "nothing"] = "group"
    """Which pods are sure to have one value, so that only one of them is read."""

    def entry(self, pod: Pod, catalog: Catalog, key: str) -> Value:
        return self.read(pod, catalog).get(key)


def per_unit(resource: str) -> int:
    """The state counts millicores where expressions count cores."""
    return 1000 if resource == CPU else 1


@frozen(eq=False, kw_only=True)
class _Resources(PodField):
    amounts: Callable[[Pod], Amounts]

    def entry(self, pod: Pod, catalog: Catalog, key: str) -> Value:
        return self.amounts(pod).get(key, 0) / per_unit(key)


def _resources(amounts: Callable[[Pod], Amounts]) -> PodField:
    return _Resources(
        lambda pod, _: {name: amount / per_unit(name) for name, amount in amounts(pod).items()},
        amounts=amounts,
    )


def _replicas(pod: Pod, catalog: Catalog) -> float:
    owner = catalog.top_owner(pod)
    known = catalog.controller(owner.kind, owner.name, pod.namespace)
    return math.nan if known is None or known.replicas is None else float(known.replicas)


def _ordinal(pod: Pod, _: Catalog) -> float:
    """Only StatefulSets and indexed Jobs number their pods on a real cluster."""
    kind = pod.owner and pod.owner.kind
    digits = ""
    if kind == "StatefulSet":
        digits = pod.name.rpartition("-")[2]
    elif kind == "Job":
        digits = pod.annotations.get(COMPLETION_INDEX) or pod.labels.get(COMPLETION_INDEX, "")
    is_number = digits.isascii() and digits.isdigit() and len(digits) <= _LONGEST_ORDINAL
    return float(digits) if is_number else math.nan


def microseconds(moment: datetime | None) -> float:
    return math.nan if moment is None else (moment - _EPOCH) / _MICROSECOND


def _created(pod: Pod, _: Catalog) -> float:
    """Kept in the place of the age, which changes. Infinite for a pod that the run makes."""
    return math.inf if pod.created is None and pod.phase == "Pending" else microseconds(pod.created)


def _grace_period(pod: Pod, _: Catalog) -> float:
    """The API server stores a negative one as 1."""
    seconds = pod.spec.grace_period_seconds
    return 1.0 if seconds < 0 else float(seconds)


def _deadline(pod: Pod, _: Catalog) -> float:
    """The API server takes none below 1."""
    seconds = pod.spec.active_deadline_seconds or 0
    return float(seconds) if seconds > 0 else math.nan


def _images(pod: Pod, _: Catalog) -> tuple[str, ...]:
    return tuple(each.image for each in (*pod.spec.containers, *pod.spec.init_containers))


POD_FIELDS: Mapping[str, PodField] = {
    "name": PodField(lambda pod, _: pod.name, "nothing"),
    "namespace": PodField(lambda pod, _: pod.namespace),
    "phase": PodField(lambda pod, _: pod.phase, "nothing"),
    "workload": PodField(lambda pod, catalog: catalog.top_owner(pod).name, "owned group"),
    "owner_kind": PodField(lambda pod, catalog: catalog.top_owner(pod).kind),
    "labels": PodField(lambda pod, _: pod.labels),
    "annotations": PodField(lambda pod, _: pod.annotations, "nothing"),
    "requests": _resources(lambda pod: pod.spec.footprint.requests),
    "limits": _resources(lambda pod: pod.spec.footprint.limits),
    "priority": PodField(lambda pod, _: float(pod.priority)),
    "namespace_labels": PodField(lambda pod, catalog: catalog.namespace_labels(pod.namespace)),
    "service_account": PodField(lambda pod, _: pod.spec.service_account),
    "priority_class": PodField(lambda pod, _: pod.spec.priority_class_name or None),
    "qos": PodField(lambda pod, _: pod.qos),
    "age": PodField(_created, "nothing"),
    "replicas": PodField(_replicas),
    "ordinal": PodField(_ordinal, "nothing"),
    "ready": PodField(lambda pod, _: pod.ready, "nothing"),
    "terminating": PodField(lambda pod, _: pod.terminating),
    "images": PodField(_images),
    "claims": PodField(lambda pod, _: pod.spec.claims),
    "tolerations": PodField(lambda pod, _: tuple(it.key or "*" for it in pod.spec.tolerations)),
    "node_selector": PodField(
        lambda pod, _: {each.key: each.values[0] for each in pod.spec.node_selector.requirements}
    ),
    "runtime_class": PodField(lambda pod, _: pod.spec.runtime_class_name or None),
    "scheduler_name": PodField(lambda pod, _: pod.spec.scheduler_name),
    "host_network": PodField(lambda pod, _: pod.spec.host_network),
    "privileged": PodField(lambda pod, _: pod.spec.privileged),
    "grace_period": PodField(_grace_period),
    "deadline": PodField(_deadline),
}


class PodColumn:
    """One field of every pod, by pod number.

    Removed pods are included, and texts and lists are stored as codes.
    """

    def __init__(self, type_: Type, loaded: PodColumn | None = None) -> None:
        self._type, self._loaded = type_, loaded
        self._dtype: type = _DTYPES.get(type_, np.intp)
        self._cells: Row = np.empty(0, self._dtype)
        self._values: list[Hashable] = []
        self._code_of: dict[Hashable, int] = {}
        self._owns_values = loaded is None
        self._added: dict[int, list[int]] = {}
        """In a fork, the added pods by their code."""
        self._sorted: dict[int, tuple[int, list[tuple[str, int]]]] = {}
        """By direction: the size when last sorted, and each added text with its pod's number."""
        self._ends = Memo(_CACHED_ENDS)
        self.size = 0

    def _code(self, value: Hashable) -> int:
        if (code := self._code_of.get(value)) is None:
            if not self._owns_values:
                self._values, self._code_of = self._values.copy(), self._code_of.copy()
                self._owns_values = True
            code = self._code_of[value] = len(self._values)
            self._values.append(value)
        return code

    def _encoded(self, values: Iterable[Any]) -> Row:
        return np.fromiter(
            map(self._code, values) if self._dtype is np.intp else values, self._dtype
        )

    def load(self, table: PodTable, field: PodField, read: Callable[[Pod], Value]) -> PodColumn:
        self.size = len(table)
        if field.shared_by == "nothing":
            self._cells = self._encoded(map(read, table.pods))
            return self
        pod_groups = table.index.pods
        self._cells = self._encoded(map(read, pod_groups)).take(table.pod_group)
        if field.shared_by == "owned group":
            ownerless = [pod.owner is None or pod.owner.kind == "Node" for pod in pod_groups]
            numbers = np.flatnonzero(np.array(ownerless, np.bool_).take(table.pod_group))
            self._cells[numbers] = self._encoded(read(table.pods[n]) for n in numbers.tolist())
        return self

    def fork(self) -> PodColumn:
        """A fork of a column as it was loaded, which copies each part before it adds to it."""
        clone = PodColumn(self._type, self)
        clone._cells, clone._values = self._cells, self._values
        clone._code_of, clone.size = self._code_of, len(self._cells)
        return clone

    def extend(self, values: Iterable[Value], size: int) -> None:
        """Add the values of the next pods, so that there are `size`."""
        if size > len(self._cells):
            spare: Row = np.empty(size - self.size + _SPARE_ROWS + size // 8, self._dtype)
            self._cells = np.concatenate((self._cells, spare))
        is_coded = self._dtype is np.intp
        for number, value in enumerate(map(self._code, values) if is_coded else values, self.size):
            self._cells[number] = value
            if is_coded:
                self._added.setdefault(value, []).append(number)
        self.size = size

    def take(self, numbers: Indexes) -> Value:
        cells = self._cells.take(numbers)
        return Coded(cells, self._values, self._code_of) if self._dtype is np.intp else cells

    def holding(self, text: str | None) -> Indexes:
        """The numbers of the pods with this value, ascending, from an inverted index."""
        code = self._code_of.get(text)
        if code is None:
            return NO_INDEXES
        indexed = self._loaded.holding(text) if self._loaded else self._groups[code]
        added = self._added.get(code)
        return np.concatenate((indexed, added)) if added else indexed

    def with_end(self, part: str | None, *, start: bool) -> Indexes:
        """The numbers of the pods whose text starts, or else ends, with `part`, ascending."""
        if part is None:
            return NO_INDEXES
        step = 1 if start else -1

        def find() -> Indexes:
            texts, key = self._in_order(step), part[::step]
            first = bisect_left(texts, key, key=itemgetter(0))
            last = bisect_right(texts, key, first, key=lambda each: each[0][: len(key)])
            return np.sort(np.fromiter(map(itemgetter(1), texts[first:last]), np.intp))

        if self._loaded is None:
            return self._ends((part, step), find)
        return np.concatenate((self._loaded.with_end(part, start=start), find()))

    def _in_order(self, step: int) -> list[tuple[str, int]]:
        def entries(first: int) -> Iterator[tuple[str, int]]:
            codes = enumerate(self._cells[first : self.size].tolist(), first)
            texts = ((self._values[code], number) for number, code in codes)
            return ((text[::step], number) for text, number in texts if isinstance(text, str))

        seen, texts = self._sorted.get(step) or (self._loaded.size if self._loaded else 0, [])
        if seen < self.size:
            if self.size - seen > 1:
                texts = sorted((*texts, *entries(seen)))
            else:
                texts = texts.copy()
                for entry in entries(seen):
                    insort(texts, entry)
            self._sorted[step] = self.size, texts
        return texts

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self._cells, len(self._values))


def pod_column(state: State, name: str, key: str | None, type_: Type) -> PodColumn:
    """The field `name`, or with a key one of its entries."""
    identity, size, columns = ("pod column", name, key), state.pods_ever, state.scratch
    column: PodColumn | None = columns.get(identity)
    if column is not None and column.size == size:
        return column
    field, catalog = POD_FIELDS[name], state.catalog

    def read(pod: Pod) -> Value:
        return field.read(pod, catalog) if key is None else field.entry(pod, catalog, key)

    if column is None:
        is_mixed = FIELDS[POD][name].origin in ("controllers", "namespaces")
        memo = state.lasting_memo if is_mixed else state.table.memo
        column = memo(identity, lambda: PodColumn(type_).load(state.table, field, read))
        if column.size == size:
            return column
        column = column.fork()
    column.extend(map(read, state.added_since(column.size)), size)
    # A new column is shared only once it is whole: threads may read a fork that is at rest.
    columns.put(identity, column)
    return column
