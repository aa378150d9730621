"""The pods that must leave a node for one that outranks them, and the harm of that."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import filterfalse
from operator import itemgetter, le, sub
from typing import NamedTuple

import numpy as np

from policylang.cluster.arrays import Indexes, Mask, Row, mask_of
from policylang.cluster.catalog import Catalog
from policylang.cluster.objects import DisruptionBudget
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.scheduler.lazy import LazySequence
from policylang.engine.scheduler.pipeline import Pipeline

Needs = Sequence[tuple[str, int]]
"""What a node must have free: each resource and its amount."""
Harm = tuple[float, float, float, float, float]
"""Budgets broken, the highest priority, the sum of priorities, the count, the negated start."""
HOPELESS: Harm = (math.inf, 0, 0, 0, 0)
HARMLESS: Harm = (0, -math.inf, 0, 0, 0)
"""Of a node where no pod has to go."""
# Added to each priority, so that one more victim always makes the sum worse.
_PRIORITY_OFFSET = 2**31


class Reprieves(NamedTuple):
    """A node's pods of lower priority, in the order in which kube-scheduler tries to spare them."""

    numbers: Indexes
    guarded: int
    """How many of them, from the first, would break a budget."""


class Victims(NamedTuple):
    numbers: tuple[int, ...]
    """In the order of the reprieves."""
    harm: Harm


def priorities(state: State) -> Row:
    return state.column("priority", lambda pod: pod.priority, np.float64, by_pod_group=True)


def _start_times(state: State) -> Row:
    def started(pod: Pod) -> float:
        return pod.started.timestamp() if pod.started else math.inf

    return state.column("started", started, np.float64)


def reprieves_on(node: int, priority: float, state: State) -> Reprieves:
    """Those that a budget guards come first. Within each part, the more important do."""
    numbers = state.numbers_on(node)
    ranks = priorities(state).take(numbers)
    order = np.lexsort((_start_times(state).take(numbers), -ranks))
    lower = numbers.take(order[ranks.take(order) < priority])
    if not state.catalog.everywhere(DisruptionBudget):
        return Reprieves(lower, 0)
    key, read = state.catalog.memo_for(DisruptionBudget), partial(_binding, state.catalog)
    budgets, listed = state.column(key, read, object, by_pod_group=True).take(lower), lower.tolist()
    guarded = _guarded(filter(itemgetter(1), zip(listed, budgets.tolist(), strict=True)), state.pod)
    if guarded:
        lower = np.array([*guarded, *filterfalse(guarded.__contains__, listed)], np.intp)
    return Reprieves(lower, len(guarded))


def guarded_by_budgets(pods: Sequence[Pod], state: State) -> set[Pod]:
    """The pods whose eviction, after that of those before them, would break a budget."""
    covered = enumerate(_binding(state.catalog, pod) for pod in pods)
    return {pods[place] for place in _guarded(covered, pods.__getitem__)}


def _guarded(
    covered: Iterable[tuple[int, Sequence[DisruptionBudget]]], pod_of: Callable[[int], Pod]
) -> dict[int, None]:
    spent: dict[int, int] = {}
    guarded: dict[int, None] = {}
    for number, budgets in covered:
        for budget in budgets:
            if not (budget.disrupted_pods and pod_of(number).name in budget.disrupted_pods):
                count = spent[id(budget)] = spent.get(id(budget), 0) + 1
                if count > budget.disruptions_allowed:
                    guarded[number] = None
    return guarded


def _binding(catalog: Catalog, pod: Pod) -> list[DisruptionBudget]:
    """The budgets that cover a pod, as kube-scheduler sees it.

    Unlike the eviction API, it takes an empty selector to match nothing.
    """
    covering = catalog.budgets_of(pod) if pod.labels else ()
    return [each for each in covering if each.selector and each.selector.requirements]


def _victims(numbers: list[int], reprieves: Reprieves, state: State) -> Victims:
    if not numbers:
        return Victims((), HARMLESS)
    ranks, starts = priorities(state)[numbers].tolist(), _start_times(state)[numbers].tolist()
    highest, earliest = max(zip(ranks, [-each for each in starts], strict=True))
    violations = len({*reprieves.numbers[: reprieves.guarded].tolist()}.intersection(numbers))
    leading = highest if state.catalog.release.sorts_victims else ranks[0]
    summed = sum(ranks) + _PRIORITY_OFFSET * len(ranks)
    return Victims((*numbers,), (violations, leading, summed, len(ranks), earliest))


def least_harm(for_room: Harm, node: int, priority: int, state: State) -> Harm:
    """A lower bound under any rules, given the harm of making room alone.

    At least the least important pod goes. And further rules can only bring the first victim
    forward in the order of reprieves.
    """
    lower = reprieves_on(node, priority, state).numbers
    ranks, starts = priorities(state)[lower].tolist(), _start_times(state)[lower].tolist()
    lowest, latest = min(zip(ranks, [-each for each in starts], strict=True))
    violations, highest = for_room[:2]
    first: Harm = (1, -math.inf, 0, 0, 0) if violations else (0, highest, 0, 0, 0)
    return max(first, (0, lowest, lowest + _PRIORITY_OFFSET, 1, latest))


def victims_on(pipeline: Pipeline, pod: Pod, scratch: State, node: int) -> Victims | None:
    """Takes out all pods of lower priority, and then puts back as many as it can.

    None if that is no use. `scratch` is left as it was found.
    """
    only, reprieves = np.array([node]), reprieves_on(node, pod.priority, scratch)

    def fits() -> bool:
        return bool(len(pipeline.filter(pod, scratch, only).feasible))

    scratch.possible_victims = [*map(scratch.pod, lower := reprieves.numbers.tolist())]
    out = scratch.in_the_way(lower, fits)
    scratch.possible_victims = ()
    return _victims(out, reprieves, scratch) if out else None


def victims_for_room(needs: Needs, state: State, reprieves: Reprieves, node: int) -> Victims | None:
    """`victims_on` where only room is lacking, which takes no more than sums."""
    spare, rows = [], []
    for resource, amount in needs:
        if (free := state.usage.free(resource).item(node)) < amount:
            rows.append(row := state.requests(resource)[reprieves.numbers].tolist())
            spare.append(free + sum(row) - amount)
    if min(spare, default=0) < 0:
        return None
    out = []
    for number, taken in zip(reprieves.numbers.tolist(), zip(*rows, strict=True), strict=False):
        if all(map(le, taken, spare)):
            spare = [*map(sub, spare, taken)]
        else:
            out.append(number)
    return _victims(out, reprieves, state)


class Rounds:
    """The search for victims on many nodes at once. Each round puts back one pod on every node."""

    def __init__(self, reprieves: Sequence[Reprieves], state: State, nodes: Indexes) -> None:
        each_nodes, guarded = zip(*reprieves, strict=True)
        counts = np.fromiter(map(len, each_nodes), np.intp)
        self._nodes, self._pods = nodes, np.concatenate(each_nodes)
        self._places, firsts = np.arange(len(nodes)).repeat(counts), counts.cumsum() - counts
        self._is_guarded = np.arange(len(self._pods)) < (firsts + guarded).repeat(counts)
        self._ranks, self._starts = priorities(state)[self._pods], _start_times(state)[self._pods]
        # With the fullest nodes first, those that still have a pod to put back are always a prefix.
        self._order = np.argsort(-counts)
        firsts, sizes = firsts[self._order], np.bincount(counts)[:0:-1].cumsum()[::-1].tolist()
        self._rounds = [firsts[:size] + turn for turn, size in enumerate(sizes)]
        self._requests: dict[str, tuple[Row, list[Row]]] = {}

    def _taken(self, resource: str, state: State) -> tuple[Row, list[Row]]:
        """By all the pods of each node, and by those of each round."""
        if resource not in self._requests:
            amounts = state.requests(resource)[self._pods]
            np.add.at(sums := np.zeros(len(self._nodes), np.int64), self._places, amounts)
            self._requests[resource] = sums, [*map(amounts.take, self._rounds)]
        return self._requests[resource]

    def harms(self, needs: Needs, state: State, others: tuple[Pipeline, Pod] | None = None) -> Row:
        """The harm on each node, where room decides, and maybe other, node-local rules."""
        nodes, hopeful, room = self._nodes, np.ones(len(self._nodes), np.bool_), []
        for resource, amount in needs:
            if ((spare := state.usage.free(resource)[nodes] - amount) < 0).any():
                sums, taken = self._taken(resource, state)
                spare += sums
                hopeful &= spare >= 0
                room.append((spare[self._order], taken))
        trial = others and _Trial(*others, state, self._pods, nodes[self._places])
        if trial:
            hopeful &= trial.passing(nodes)
        is_spared, in_order = np.zeros(len(self._pods), np.bool_), hopeful[self._order]
        for turn, back in enumerate(self._rounds if hopeful.any() else ()):
            spared = in_order[: (size := len(back))].copy()
            for spare, taken in room:
                spared &= taken[turn] <= spare[:size]
            if trial:
                spared[spared] = trial.put_back(back[spared])
            for spare, taken in room:
                spare[:size] -= taken[turn] * spared
            is_spared[back] = spared
        harms = np.where(hopeful[:, None], np.array(HARMLESS), np.array(HOPELESS))
        if len(victims := (hopeful.take(self._places) > is_spared).nonzero()[0]):
            where = self._places.take(victims)
            firsts = np.append(True, where[1:] != where[:-1]).nonzero()[0]
            harms[where[firsts]] = self._of_victims(victims, firsts, state.catalog)
        return harms

    def _of_victims(self, victims: Indexes, firsts: Indexes, catalog: Catalog) -> Row:
        """What `_victims` gives for each node's victims. `firsts` are where those begin."""
        ranks, counts = self._ranks.take(victims), np.diff(firsts, append=len(victims))
        highest = np.maximum.reduceat(ranks, firsts)
        starts = np.where(ranks == highest.repeat(counts), self._starts.take(victims), math.inf)
        return np.column_stack(
            (
                np.add.reduceat(self._is_guarded.take(victims), firsts, dtype=np.intp),
                highest if catalog.release.sorts_victims else ranks[firsts],
                np.add.reduceat(ranks + _PRIORITY_OFFSET, firsts),
                counts,
                -np.minimum.reduceat(starts, firsts),
            )
        )


class _Trial:
    """A scratch fork without some pods, on which node-local rules are asked as those come back."""

    def __init__(
        self, rules: Pipeline, pod: Pod, state: State, numbers: Indexes, hosts: Indexes
    ) -> None:
        self._rules, self._pod, self._numbers, self._hosts = rules, pod, numbers, hosts
        self._requests = {name: state.requests(name) for name in state.usage.resources}
        self._state = scratch = state.scratch_fork()
        scratch.possible_victims = LazySequence(
            len(numbers), lambda some: [*map(scratch.pod, numbers[some].tolist())]
        )
        scratch.move_all(numbers, hosts, self._requests, on=False)

    def passing(self, nodes: Indexes) -> Mask:
        feasible = self._rules.filter_as_is(self._pod, self._state, np.sort(nodes)).feasible
        return mask_of(feasible, len(self._state.nodes))[nodes]

    def put_back(self, some: Indexes) -> Mask:
        """Which of these pods, each of another node, can stay. The others are taken out again."""
        numbers, hosts = self._numbers[some], self._hosts[some]
        self._state.move_all(numbers, hosts, self._requests, on=True)
        stays = self.passing(hosts)
        self._state.move_all(numbers[~stays], hosts[~stays], self._requests, on=False)
        return stays
