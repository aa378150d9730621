"""The plugin interface.

A plugin is a frozen attrs class whose fields are its arguments, with `filter`, `score` or both.
It holds no mutable state, and does not change the state that it is shown outside `reserve`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

from attrs import field, frozen

from policylang.cluster.arrays import Indexes, Mask, Row
from policylang.cluster.pod import Pod
from policylang.cluster.state import State

MAX_SCORE = 100


@frozen(eq=False)
class Rejection:
    """One reason, and the nodes that fail for it."""

    reason: str
    failed: Mask
    """One flag for each of the nodes that were asked about."""
    detail: Callable[[int], str] | None = None
    """Names the cause on the node at a position. It is called before the state changes."""
    curable: bool = field(default=False, kw_only=True)
    """Whether evicting pods from the node might help."""
    shortfall: Callable[[], Row] | None = field(default=None, kw_only=True)
    """How far each node is from passing, from 0 to 1, which picks the nearest miss."""
    prefilter: bool = field(default=False, kw_only=True)
    """The `0/N nodes` message gives this reason ahead of those of all other rules."""
    secondary: bool = field(default=False, kw_only=True)
    """That message leaves it out for a node that fails an earlier reason of the same rule."""


@frozen
class Refusal:
    """The pod can run nowhere, whatever the nodes are like."""

    reason: str
    detail: str = ""


Verdict = Sequence[Rejection] | Refusal | None
"""None skips the pod."""


@runtime_checkable
class Predicate(Protocol):
    def filter(self, pod: Pod, state: State, nodes: Indexes) -> Verdict:
        """Judge the nodes at the given positions, which ascend."""


@runtime_checkable
class Priority(Protocol):
    def score(self, pod: Pod, state: State, feasible: Indexes) -> Row | None:
        """A whole number from 0 to 100 for each feasible node, or None to skip the pod."""


@runtime_checkable
class Reserver(Protocol):
    def reserve(self, pod: Pod, state: State, node: int) -> None:
        """Record in `state.reserved` what the pod takes, just before it is bound."""
