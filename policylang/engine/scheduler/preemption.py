"""Which node kube-scheduler would evict pods from, to make room for one that fits nowhere."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import NO_INDEXES, Indexes, Mask, Row, at, mask_of
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.scheduler.pipeline import CompiledRule, FilterResult, Pipeline
from policylang.engine.scheduler.victims import (
    HARMLESS,
    HOPELESS,
    Harm,
    Needs,
    Reprieves,
    Rounds,
    Victims,
    least_harm,
    priorities,
    reprieves_on,
    victims_for_room,
    victims_on,
)
from policylang.plugins.protocol import Predicate

_FEW_NODES = 16
"""Up to here, one node at a time is quicker than all at once."""
_SAFE_SUM = 2**62


@frozen
class Eviction:
    node: int
    victims: tuple[int, ...]
    """Pod numbers."""
    harm: Harm
    may_tie: tuple[int, ...] = ()
    """Among these are all the other nodes where an eviction does as little harm."""


def find_eviction(
    pipeline: Pipeline, pod: Pod, state: State, filtered: FilterResult, rank: Indexes | None = None
) -> Eviction | None:
    """The least harmful eviction over all nodes; ties go by `rank`, or else by name."""
    candidate = _candidates(pod, state, filtered)
    if not candidate.any():
        return None
    local, rank = pipeline.local, state.nodes.rank if rank is None else rank
    if len(local.predicates) < len(pipeline.predicates):
        state.warn("extender-not-asked", "extenders are not asked whether evictions would help")
    nodes = _sorted_out(local, pod, state, filtered, candidate)
    for_room = _harms_for_room(nodes.needs, pod.priority, state)
    # Each entry: the least harm that the nodes can come to, the rank of the first, and the nodes.
    queue: list[tuple[Harm, int, list[int]]] = []
    for node, harm in zip(nodes.alone.tolist(), for_room[nodes.alone].tolist(), strict=True):
        if harm[0] < math.inf:
            queue.append((least_harm(harm, node, pod.priority, state), rank.item(node), [node]))
    queue += _least_harmful(nodes.by_room, for_room[nodes.by_room], rank)
    if len(nodes.by_others):
        queue += _least_harmful(nodes.by_others, _harms_under_others(nodes, pod, state), rank)
    best: tuple[Harm, int, int, Victims] | None = None
    scratch = state.scratch_fork() if len(nodes.alone) or len(nodes.by_others) else None
    for least, place, (node, *_) in sorted(queue):
        if best and (least, place) > best[:2]:
            break
        if scratch and node not in nodes.by_room:
            found = victims_on(local, pod, scratch, node)
        else:
            found = victims_for_room(
                nodes.needs, state, _reprieves(pod.priority, state)[node], node
            )
        if found and (best is None or (found.harm, place) < best[:2]):
            best = found.harm, place, node, found
    if best is None:
        return None
    harm, _, node, victims = best
    tied = [other for least, _, some in queue if least <= harm for other in some if other != node]
    return Eviction(node, victims.numbers, harm, tuple(tied))


def eviction_on(rules: Pipeline, pod: Pod, scratch: State, node: int) -> Eviction | None:
    """The least harmful eviction from one node. `scratch` is left as it was found."""
    found = victims_on(rules, pod, scratch, node)
    return found and Eviction(node, *found)


def evicts_below(pod: Pod) -> float:
    """The pod may evict those of a lower priority than this."""
    never = pod.spec.preemption_policy == "Never" or pod.skips_scheduler
    return -math.inf if never else pod.priority


def may_make_room(needs: Needs, priority: float, state: State, nodes: Mask) -> bool:
    """Whether evicting the pods below a priority might free that much on one of the nodes."""
    nodes = nodes & (state.row(_lowest_priorities, _lowest_priorities) < priority)
    if not nodes.any():
        return False
    return not _can_sum(state) or _harms_for_room(needs, priority, state)[nodes, 0].min() < math.inf


def _can_sum(state: State) -> bool:
    """Whether sums of requests are sure not to wrap around."""
    rows = map(state.usage.requested, state.usage.resources)
    return all(row.item(row.argmax()) < _SAFE_SUM for row in rows)


def outranked(pod: Pod, state: State, nodes: Indexes) -> Mask:
    """The nodes that have a pod which this one is allowed to evict."""
    return at(state.row(_lowest_priorities, _lowest_priorities), nodes) < evicts_below(pod)


def _candidates(pod: Pod, state: State, filtered: FilterResult) -> Mask:
    """The nodes that have a pod of lower priority, and fail only what an eviction may cure."""
    nodes = filtered.nodes
    if len(filtered.feasible):
        return np.zeros(len(nodes), np.bool_)
    candidate = outranked(pod, state, nodes)
    for _, rejection in filtered.rejections:
        if not rejection.curable:
            candidate &= ~rejection.failed
    return candidate


class _Nodes(NamedTuple):
    """The nodes where an eviction may help, by what decides on the victims there."""

    by_room: Indexes
    needs: Needs
    by_others: Indexes
    """Room and `others`, which are node-local, so that all these nodes can be tried at once."""
    others: Pipeline
    alone: Indexes
    """Those to try one by one, under all rules."""


def _sorted_out(
    pipeline: Pipeline, pod: Pod, state: State, filtered: FilterResult, candidate: Mask
) -> _Nodes:
    """Nodes where no eviction can sway a failing rule are left out."""
    nodes, failures = filtered.nodes, filtered.failed_by_rule()
    alone, by_others = np.zeros((2, len(nodes)), np.bool_)
    can_sum = _can_sum(state)
    needs = pipeline.fit.plugin.needs(pod, state.catalog) if pipeline.fit and can_sum else None
    others = []
    for rule in pipeline.changing_predicates:
        if needs is not None and rule is pipeline.fit:
            continue
        if (swayed := _swayed(rule, pod, state, nodes, failures.get(rule.name))) is None:
            continue
        if rule.name in failures:
            candidate = candidate & (swayed | ~failures[rule.name])
        if not (rule.traits.node_local and can_sum):
            alone |= swayed
        elif (swayed & candidate).any():
            others.append(rule)
            by_others |= swayed
    for each in state.nominated.values():
        alone |= nodes == state.nodes.position.get(each.nominated_node_name, -1)
    if np.count_nonzero(candidate & by_others) <= _FEW_NODES:
        alone |= by_others
    together = candidate & ~alone
    return _Nodes(
        nodes[together & ~by_others],
        tuple(needs or ()),
        nodes[together & by_others],
        Pipeline(tuple(others), (), ()),
        nodes[candidate & alone],
    )


def _swayed(
    rule: CompiledRule[Predicate], pod: Pod, state: State, nodes: Indexes, failed: Mask | None
) -> Mask | None:
    """The nodes where evictions may change a rule's verdict. None if it passes all, regardless."""
    traits = rule.traits
    # A victim may be the very pod that meets a required affinity.
    is_eased = traits.eased_by_leaving and (
        traits.node_local or not pod.spec.affinity.pod_affinity.required
    )
    if failed is None:
        if is_eased or not traits.reads_pods:
            return None
        if not rule.when_reads_pods and (
            (rule.when and not rule.when(pod, state))
            or (traits.kinds is not None and rule.plugin.filter(pod, state, nodes) is None)
        ):
            return None
    swayed = failed if is_eased and failed is not None else np.ones(len(nodes), np.bool_)
    if (read := rule.pods_read(pod, state)) is None:
        return swayed
    pods = np.concatenate([NO_INDEXES, *read])
    hosts = state.node_of[pods[priorities(state)[pods] < pod.priority]]
    return swayed & mask_of(hosts, len(state.nodes))[nodes]


def _least_harmful(nodes: Indexes, harms: Row, rank: Indexes) -> list[tuple[Harm, int, list[int]]]:
    """The least of these harms, the rank of the first node with it, and all nodes with it."""
    rows = harms[:, 3].nonzero()[0]  # those with a victim
    if not len(rows):
        return []
    for column in harms.T:
        values = column[rows]
        rows = rows[values == values[values.argmin()]]
    tied = nodes[rows]
    tied = tied[rank[tied].argsort()]
    return [(tuple(harms[rows[0]].tolist()), rank.item(tied[0]), tied.tolist())]


def _reprieves(priority: float, state: State) -> Sequence[Reprieves]:
    """For each node. Only those whose pods have changed are gone through again."""

    def compute(state: State, nodes: Indexes) -> Row:
        each_node = (reprieves_on(node, priority, state) for node in nodes.tolist())
        return np.fromiter(each_node, object, len(nodes))

    return cast("Sequence[Reprieves]", state.row((Reprieves, priority), compute))


def _rounds(priority: float, state: State, nodes: Indexes) -> Rounds:
    """Those of the cluster as it was loaded serve all preemptors, whatever each needs."""

    def make() -> Rounds:
        return Rounds([*map(_reprieves(priority, state).__getitem__, nodes.tolist())], state, nodes)

    is_loaded = not state.touched and len(nodes) == len(state.nodes)
    return state.memo((Rounds, priority), make) if is_loaded else make()


def _harms_for_room(needs: Needs, priority: float, state: State) -> Row:
    """For each node, the harm of making room. It is kept for pods that need the same."""

    def compute(state: State, nodes: Indexes) -> Row:
        if len(nodes) > _FEW_NODES:
            return _rounds(priority, state, nodes).harms(needs, state)
        reprieves = map(_reprieves(priority, state).__getitem__, nodes.tolist())
        found = map(partial(victims_for_room, needs, state), reprieves, nodes.tolist())
        return np.array([each.harm if each else HOPELESS for each in found], np.float64)

    if not needs:
        return np.tile(HARMLESS, (len(state.nodes), 1))
    return state.row((priority, needs), compute)


def _harms_under_others(of: _Nodes, pod: Pod, state: State) -> Row:
    """For each of `by_others`. Where those are many, it is kept for equivalent pods."""

    def compute(state: State, nodes: Indexes) -> Row:
        return _rounds(pod.priority, state, nodes).harms(of.needs, state, (of.others, pod))

    rules, nodes = of.others.predicates, of.by_others
    is_own = pod.spec.claims or any(rule.traits.reads_names for rule in rules)
    if is_own or 4 * len(nodes) < len(state.nodes):
        return compute(state, nodes)
    # With `state.memo`, since a rule that reads no other node's pods may still read that node.
    harms: Row = state.row((rules, state.memo, pod.equivalence_class()), compute, cheap=True)[nodes]
    return harms


def _lowest_priorities(state: State, nodes: Indexes) -> Row:
    ranks = priorities(state)
    if len(nodes) <= _FEW_NODES:
        each_node = (ranks[state.numbers_on(node)].tolist() for node in nodes.tolist())
        return np.array([min(own, default=math.inf) for own in each_node], np.float64)
    pods, lowest = state.residents(nodes), np.full(len(state.nodes), np.inf)
    np.minimum.at(lowest, state.node_of[pods], ranks[pods])
    return lowest[nodes]
