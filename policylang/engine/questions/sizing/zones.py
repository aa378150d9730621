"""A smaller cluster must get through the outage of a zone as well as today's does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from policylang.cluster.pod import Pod
from policylang.engine.questions.outages import before_outages, lose
from policylang.engine.questions.place import Options
from policylang.engine.questions.scope import is_worse
from policylang.engine.questions.sizing.candidates import Candidate, Candidates
from policylang.engine.questions.sizing.exposure import Exposure
from policylang.engine.questions.sizing.removal import NO_ROOM
from policylang.engine.simulation.results import WorkloadStatus

_EFFORT = 20_000
"""A check costs about as much as placing every pod, which is what effort is counted in."""
_MOST_ROUNDS = 2
_FIRST_PART_TAKEN_BACK = 6
_NOT_CHECKED = "it was not tried, since many others had to stay for the outage of a zone"


class ZoneCheck:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        pods = len(candidates.cluster.state.node_of)
        self._checks_left = _EFFORT // (pods + 100)
        self._rounds = 0
        self._going: list[str] = []
        """The nodes that were last found to be safe to remove together."""

    @property
    def goes_on(self) -> bool:
        """Whether another search is worth checking, in which other nodes may go instead."""
        return self._checks_left > 0 and self._rounds < _MOST_ROUNDS

    @cached_property
    def _today(self) -> _Outages:
        return _Outages(self._candidates.adding((0,) * len(self._candidates.types)))

    def trimmed(self, answer: Candidate) -> Candidate:
        """The answer with ever more of its last removals taken back, until it is safe.

        It is for a large cluster, whose search has already passed over what is likely to fail.
        """
        if not (answer.removed and self._candidates.minds_zones):
            return answer
        start = self._candidates.adding(answer.counts)
        known, kept = [_Outages(start)], {**answer.kept}
        going, too_many = answer.removed, -(-len(answer.removed) // _FIRST_PART_TAKEN_BACK)
        candidate: Candidate | None = answer
        while going:
            why = candidate and _why_worse(_Outages(candidate), known, "it and others")
            if candidate and why is None:
                return evolve(candidate, kept={**candidate.kept, **kept})
            kept |= dict.fromkeys(going[-too_many:], why or NO_ROOM)
            going, too_many = going[:-too_many], 2 * too_many
            candidate = self._candidates.verified(start, going)
        return evolve(start, kept=kept)

    def needed(self, answer: Candidate) -> dict[str, str]:
        """Those of its removed nodes that have to stay, with the reason. Empty if it is safe."""
        if not (answer.removed and self._candidates.minds_zones):
            return {}
        start = self._candidates.adding(answer.counts)
        # A pod without a node has none to lose, so the cluster with the new nodes counts too.
        known = [self._today, _Outages(start)] if any(start.counts) else [self._today]

        def why_not(candidate: Candidate | None) -> str | None:
            self._checks_left -= 1
            return _why_worse(_Outages(candidate), known, "it") if candidate else _NOT_CHECKED

        if why_not(answer) is None:
            return {}
        going = [name for name in self._going if name in answer.removed]
        left, kept = [name for name in answer.removed if name not in going], dict[str, str]()
        step = max(1, len(left) // 2)
        while left and self._checks_left > 0:
            why = why_not(self._candidates.verified(start, [*going, *left[:step]]))
            if why is None:
                going, left, step = going + left[:step], left[step:], 2 * step
            elif min(step, len(left)) == 1:
                kept[left.pop(0)], step = why, 1
            else:
                step = min(step, len(left)) // 2
        self._going, self._rounds = going, self._rounds + 1
        return (kept | dict.fromkeys(left, _NOT_CHECKED)) or {going[-1]: _NOT_CHECKED}


class _Outages:
    """The outage of each zone of one cluster, which is run when it is first asked about."""

    def __init__(self, candidate: Candidate) -> None:
        self._base = base = before_outages(candidate.end)
        self.zones: dict[str, list[int]] = {}
        for node in base.state.live.tolist():
            if zone := base.state.nodes[node].zone:
                self.zones.setdefault(zone, []).append(node)
        self._findings: dict[str, dict[tuple[str, str], WorkloadStatus]] = {}

    def findings(self, zone: str) -> dict[tuple[str, str], WorkloadStatus]:
        """By kind and workload."""
        if zone not in self._findings:
            nodes, base = np.array(self.zones[zone], np.intp), self._base
            outage, _ = lose(base, zone, nodes, base.tie_breaks, Options(), down=True)
            found = (each for each in outage.workloads if each.is_finding)
            self._findings[zone] = {(each.kind, each.workload): each for each in found}
        return self._findings[zone]

    def is_surely_as_bad(self, now: WorkloadStatus) -> bool:
        """Whether one of them does that workload as much harm, however much room there is."""
        exposure = Exposure.of(self._pods.get((now.kind, now.workload), ()), self._base.state)
        least = evolve(
            now,
            running=now.wanted - exposure.stuck,
            lacks_pods=exposure.stuck > 0,
            interrupted=now.interrupted and exposure.is_in_one_zone,
        )
        return not is_worse(now, least)

    @cached_property
    def _pods(self) -> dict[tuple[str, str], list[Pod]]:
        found: dict[tuple[str, str], list[Pod]] = {}
        for pod in (state := self._base.state).pods():
            top = state.catalog.top_owner(pod)
            found.setdefault((top.kind, f"{pod.namespace}/{top.name}"), []).append(pod)
        return found


def _why_worse(smaller: _Outages, known: Sequence[_Outages], removed: str) -> str | None:
    """Names a workload that does worse than in every outage of the known clusters."""
    for zone in sorted(smaller.zones):
        for key, now in smaller.findings(zone).items():
            if any(each.is_surely_as_bad(now) for each in known):
                continue
            # The outage of the same zone is the likeliest to be as bad.
            before = (
                each.findings(other).get(key)
                for each in known
                for other in sorted(each.zones, key=zone.__ne__)
            )
            if all(is_worse(now, each) for each in before):
                return f"without {removed}, {now.workload} would do worse in the outage of {zone}"
    return None
