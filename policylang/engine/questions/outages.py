"""The loss of each value of a node label, one after another."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import Groups
from policylang.cluster.state import State
from policylang.engine.processes import forked_map
from policylang.engine.progress import Progress
from policylang.engine.questions.hints import harmed, hints, lucky
from policylang.engine.questions.place import Options, Plan, deletion_is_no_outage, place
from policylang.engine.scheduler.compiler import CompiledPolicy
from policylang.engine.scheduler.results import Placement
from policylang.engine.simulation.manifests import Applied
from policylang.engine.simulation.results import Displaced, WorkloadStatus
from policylang.engine.simulation.simulation import Chance, Simulation
from policylang.engine.simulation.workloads import workload_statuses
from policylang.errors import InputError, nearest, printable
from policylang.notices import Notice, fold, notice
from policylang.records import Json, Record, Result


@frozen(kw_only=True)
class Outage(Record):
    """The loss of the nodes that have one value of a label."""

    _keys = "value survives nodes displaced unplaced workloads"

    value: str
    nodes: tuple[str, ...]
    displaced: tuple[Displaced, ...]
    unplaced: tuple[Placement, ...]
    """Why each pod that was tried found no node, or cannot start on it."""
    workloads: tuple[WorkloadStatus, ...] = ()
    """Each that had a pod displaced."""

    @property
    def survives(self) -> bool:
        return not any(each.is_finding for each in self.workloads)


@frozen(kw_only=True)
class Outages(Result):
    """The loss of each value of a label in turn."""

    _keys = "label down outages"

    label: str
    down: bool = False
    """Whether the nodes stay, unreachable, rather than being deleted."""
    plan: Plan
    """The workloads, placed with all nodes there. Every outage starts from its cluster."""
    outages: tuple[Outage, ...]
    """By value."""

    @property
    def has_findings(self) -> bool:
        return self.plan.has_findings or not all(each.survives for each in self.outages)

    def to_json(self) -> Json:
        return self.plan.to_json() | Result.to_json(self)


class _Judged(NamedTuple):
    outage: Outage
    notices: list[Notice]
    differs: bool
    """Whether the pods survive the deletion of the nodes, but not their outage."""


def _require_label(label: str, state: State) -> None:
    if not state.nodes.label(label).present[state.live].any():
        keys = {key for node in state.nodes.all for key in node.labels}
        endings = sorted(key for key in keys if key.endswith(f"/{label}"))
        meant = endings[-1] if endings else nearest(label, keys - {label})
        advice = f"; did you mean `{meant}`?" if meant else ""
        raise InputError(printable(f"no node has the label `{label}`{advice}"))


def _moves_alike(simulation: Simulation, deletion: Outage) -> bool:
    """Whether, with the nodes down instead, each pod could still go where it has gone."""
    position = simulation.state.nodes.position
    simulation.take_down(np.array([position[name] for name in deletion.nodes]))
    state, successors = simulation.state, simulation.successors()
    moved = {each.pod: position[each.moved_to] for each in deletion.displaced if each.moved_to}
    if moved.keys() != {pod.key for pod in successors}:
        return False
    for pod in successors:
        node, pipeline = moved[pod.key], simulation.policy.pipeline_for(pod)
        if simulation.why_not_created(pod) or simulation.why_not_started(pod, node):
            return False
        if not len(pipeline.judge(pod, state, np.array([node])).feasible):
            return False
        pipeline.bind(pod, state, node)
    return not any(each.fate == "stuck" for each in simulation.displaced())


def lose_each(
    policy: CompiledPolicy,
    label: str,
    applied: Applied,
    options: Options,
    progress: Progress | None,
    *,
    down: bool,
    jobs: int = 1,
) -> Outages:
    """Every outage starts from the cluster that placing the workloads leaves."""
    if jobs < 1:
        raise InputError(f"`jobs` must be at least 1, not {jobs}")
    _require_label(label, applied.snapshot.state)
    plan, before = place(policy, applied, options)
    base = before.continued()
    start = base.state
    column, names = start.nodes.label(label), start.nodes.names
    groups = Groups(column.codes[start.live], len(column.values))
    values = sorted(
        value for value, code in column.code_of.items() if value is not None and len(groups[code])
    )
    notices = [
        notice(
            "unlabelled-node", f"node {names[node]}", f"without `{label}`, its loss is not tried"
        )
        for node in start.live[~column.present[start.live]].tolist()
    ]

    def lose(value: str, *, down: bool, reverse: Chance | None = None) -> tuple[Outage, Simulation]:
        nodes, simulation = start.live[groups[column.code_of[value]]], base.fork()
        if reverse:
            simulation.reverse(reverse)
        (simulation.take_down if down else simulation.remove_nodes)(nodes)
        simulation.settle()
        displaced, tries = simulation.displaced(), simulation.placements.values()
        outage = Outage(
            value=value,
            nodes=tuple(names[node] for node in nodes.tolist()),
            displaced=displaced,
            unplaced=tuple(each for each in tries if each.status != "placed"),
            workloads=workload_statuses(simulation, displaced, within_budget=options.within_budget),
        )
        return outage, simulation

    def failing(value: str, chance: Chance) -> list[str]:
        return harmed(lose(value, down=down, reverse=chance)[0].workloads)

    pipeline = before.policy.pipeline
    is_local = pipeline.local == pipeline
    compare = is_local and not down

    def judge(value: str) -> _Judged:
        nonlocal compare
        outage, simulation = lose(value, down=down)
        found = [*hints(simulation), *simulation.warnings()]
        if is_local and outage.survives and simulation.close_ties:
            found += lucky(simulation, partial(failing, value))
        differs = (
            compare
            and outage.survives
            and any(each.moved_to for each in outage.displaced)
            and not _moves_alike(base.fork(), outage)
            and not lose(value, down=True)[0].survives
        )
        # One example makes the point, at less cost than doing every outage twice.
        compare &= not differs
        return _Judged(outage, found, differs)

    outages, has_example = [], False
    # A server may count on being asked about one pod at a time.
    with forked_map(judge, values, 1 if pipeline.makes_requests else jobs) as results:
        for outage, found, differs in results:
            outages.append(outage)
            notices += found
            if differs and not has_example:  # each process finds its own
                notices.append(deletion_is_no_outage("--down-each", f"{label}={outage.value}"))
                has_example = True
            if progress:
                progress(len(outages), len(values))
    return Outages(
        label=label,
        down=down,
        plan=plan,
        outages=tuple(outages),
        warnings=fold((*plan.warnings, *notices)),
        kubernetes=plan.kubernetes,
    )
