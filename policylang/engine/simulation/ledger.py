"""All that a run changes besides its state."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from attrs import asdict, astuple, define, field

from policylang.cluster.pod import Pod
from policylang.engine.scheduler.results import Placement
from policylang.engine.simulation.displacement import Loss
from policylang.engine.simulation.overlay import Overlay
from policylang.engine.simulation.pending import Pending
from policylang.engine.simulation.results import Rollout

_HISTORY = ("placements", "displaced", "tried")
"""These grow with every pod, so that copying them for each attempt would be quadratic."""


class Turn(IntEnum):
    """The order within one priority."""

    DAEMON = 0
    DISPLACED = 1
    OTHER = 2


class Queued(NamedTuple):
    rank: tuple[int, Turn, int]
    pod: Pod
    task: Callable[[Any], None] | None


@define
class Ledger:
    """The values never change, so a copy is shallow."""

    pending: Pending
    queue: list[Queued] = field(factory=list)
    placements: dict[str, Placement] | Overlay[Placement] = field(factory=dict)
    displaced: dict[str, Loss] | Overlay[Loss] = field(factory=dict)
    stuck: dict[str, Pod] = field(factory=dict)
    """The displaced pods that stay on a node that is down."""
    successors: dict[str, Pod] = field(factory=dict)
    """The pods that controllers make in place of displaced ones, while they have no node."""
    rollouts: list[Rollout] = field(factory=list)
    tried: dict[str, Pod] | Overlay[Pod] = field(factory=dict)
    """The pod of each placement, as it was before any bind."""
    stalled: dict[str, Pod] = field(factory=dict)
    refused: dict[str, str] = field(factory=dict)
    """Why admission refuses a successor."""
    uncreated: set[str] = field(factory=set)
    """The tried pods that the API server has refused."""
    down: set[str] = field(factory=set)
    daemons: dict[str, str] = field(factory=dict)

    def copy(self) -> Ledger:
        return Ledger(*[part.copy() for part in astuple(self, recurse=False)])

    def checkpoint(self) -> Ledger:
        """A ledger to go back to. It holds until `commit` is called."""
        parts = asdict(self, recurse=False)
        for name in _HISTORY:
            setattr(self, name, Overlay(parts[name]))
        return Ledger(*[part if name in _HISTORY else part.copy() for name, part in parts.items()])

    def commit(self) -> None:
        """Give up the last checkpoint."""
        for name in _HISTORY:
            setattr(self, name, getattr(self, name).merged())
