"""A cluster's random choices, and the check of whether a verdict depends on them."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np
from attrs import define, evolve, field, frozen

from policylang.cluster.arrays import Mask
from policylang.cluster.pod import Pod
from policylang.notices import Notice, notice

R = TypeVar("R")

IN_TURN = -1
"""As `TieBreaks.volumes`: each new volume takes the next of the places that it could be in."""
_SMALL_RUN, _FEW_NODES_LEFT = 200, 16
_MOST_PLACES_TRIED = 12


@frozen(kw_only=True)
class TieBreaks:
    """How one run settles the choices that a real cluster makes at random."""

    last_node: bool = False
    """Of tied nodes, the last by name is picked, and not the first."""
    last_displaced: bool = False
    """Pods that lose their nodes together are made again from the last to the first."""
    volumes: int | None = None
    """Which of its possible places a new volume gets. None if no other run will try the others."""


@define
class Choices:
    """The random choices that a run has met so far."""

    volumes: dict[str, int] = field(factory=dict)
    """For each claim whose new volume could be in several places, how many there are."""
    _binds: int = 0
    _replacements: int = 0
    _has_tied: bool = False
    _fewest_after_tie: float = math.inf
    """The fewest nodes that were left for a pod that came after a tie."""
    _fewest_after_replacements: float = math.inf
    """The same, from where another order of the displaced pods would first make a difference."""

    def note_bind(self, nodes_left: float, best: Mask | None = None) -> None:
        # With many nodes to spare, no earlier pick can have taken the last of them.
        if self._has_tied and nodes_left <= self._binds:
            self._fewest_after_tie = min(self._fewest_after_tie, nodes_left)
            if self._replacements > 1:
                self._fewest_after_replacements = min(self._fewest_after_replacements, nodes_left)
        self._has_tied = self._has_tied or (best is not None and int(np.count_nonzero(best)) > 1)
        self._binds += 1

    def note_eviction(self, *, is_tied: bool) -> None:
        """Record a choice among nodes to preempt on, since each would have other victims."""
        self._has_tied |= is_tied
        self.note_bind(0)

    def note_replacement(self) -> None:
        """Record a displaced pod. Replacements come in no fixed order, which counts as a tie."""
        self._replacements += 1
        self._has_tied |= self._replacements > 1

    def others(self, tie_breaks: TieBreaks) -> dict[str, TieBreaks]:
        """The other ways to break ties that are worth a run, keyed by what each reverses."""
        few, ways = self._binds if self._binds <= _SMALL_RUN else _FEW_NODES_LEFT, {}
        if self._fewest_after_tie <= few:
            ways["tied nodes"] = evolve(tie_breaks, last_node=True)
        if self._fewest_after_replacements <= few:
            ways["displaced pods"] = evolve(tie_breaks, last_displaced=True)
        return ways

    def copy(self) -> Choices:
        clone: Choices = copy.copy(self)
        clone.volumes = self.volumes.copy()
        return clone


def tie_warnings(
    tie_breaks: TieBreaks, choices: Choices, failing: Callable[[TieBreaks], Iterable[str]]
) -> Iterator[Notice]:
    """A `?` if a run that passed would fail with its ties broken the other way.

    `failing` repeats the run, and names what then goes wrong.
    """
    for what, other in choices.others(tie_breaks).items():
        text = f"it goes well by chance: not if {what} are taken in reverse order"
        if warnings := [notice("hangs-on-ties", subject, text) for subject in failing(other)]:
            yield from warnings
            return


def may_not_start(pod: Pod, why: str) -> Notice:
    """A `?` for a pod that starts on its node, but would not on an equally good one."""
    text = f"a cluster may as well pick a node where it cannot start: {why}"
    return notice("hangs-on-ties", f"pod {pod.key}", text)


def over_volumes(
    run: Callable[[TieBreaks], R],
    guessed: Callable[[R], Mapping[str, int]],
    has_findings: Callable[[R], bool],
) -> tuple[R, list[Notice]]:
    """Make a run for each place that a provisioner could pick for the new volumes.

    If their verdicts differ, the result is one without findings, and is not judged.
    """
    first = run(TieBreaks(volumes=0))
    claims = guessed(first)
    most = max(claims.values(), default=1)
    others = [*range(1, min(most, _MOST_PLACES_TRIED)), *[IN_TURN] * (len(claims) > 1)]
    for other in (run(TieBreaks(volumes=each)) for each in others):
        if has_findings(other) != has_findings(first):
            return other if has_findings(first) else first, [*map(unknown_place, claims)]
    return first, [unknown_place(key) for key in claims if claims[key] > _MOST_PLACES_TRIED]


def unknown_place(claim: str) -> Notice:
    text = (
        "the answer depends on where its new volume is made, which the provisioner decides; "
        "`allowedTopologies` in its class would tell"
    )
    return notice("unprovisioned-volume", f"claim {claim}", text)
