"""What a compiled expression is run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from policylang.cluster.arrays import NO_INDEXES, Indexes
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.expressions.values import Value


class Frame(NamedTuple):
    pod: Pod
    state: State
    now: datetime | None
    """That of the state first asked about, which may hand work on to the state it forked from."""
    variables: Mapping[str, Value]
    missed: set[str]
    """What the evaluation has needed and not had."""
    pods: Indexes = NO_INDEXES
    """Inside an aggregate over pods, the numbers of those that are its rows."""

    @classmethod
    def of(cls, pod: Pod, state: State) -> Frame:
        return cls(pod, state, state.now, {}, set())

    def over(self, state: State, pods: Indexes) -> Frame:
        return Frame(self.pod, state, self.now, self.variables, self.missed, pods)

    def binding(self, name: str, value: Value) -> Frame:
        return Frame(
            self.pod, self.state, self.now, {**self.variables, name: value}, self.missed, self.pods
        )


Program = Callable[[Frame], Value]
