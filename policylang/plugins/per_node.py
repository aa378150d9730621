"""Bases for plugins that look at one node at a time, and so need no NumPy."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from policylang.cluster.arrays import Indexes, Row
from policylang.cluster.node import Node
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.plugins.protocol import Rejection, Verdict


def _each_node(state: State, nodes: Indexes) -> Iterator[tuple[Node, list[Pod]]]:
    for node in nodes.tolist():
        yield state.nodes[node], [state.pod(number) for number in state.pods_on(node)]


class NodePredicate(ABC):
    """A predicate that judges one node at a time."""

    __slots__ = ()

    @abstractmethod
    def reject(self, pod: Pod, node: Node, pods: Sequence[Pod]) -> str | None:
        """Why the pod cannot join `pods` on the node, or None if it can."""

    def filter(self, pod: Pod, state: State, nodes: Indexes) -> Verdict:
        failed: dict[str, list[int]] = {}
        for place, (node, pods) in enumerate(_each_node(state, nodes)):
            if (reason := self.reject(pod, node, pods)) is not None:
                failed.setdefault(reason, []).append(place)
        places = np.arange(len(nodes))
        return [
            Rejection(reason, np.isin(places, some), curable=True)
            for reason, some in failed.items()
        ]


class NodePriority(ABC):
    """A priority that scores one node at a time."""

    __slots__ = ()

    @abstractmethod
    def rate(self, pod: Pod, node: Node, pods: Sequence[Pod]) -> int:
        """From 0 to 100: how well the node, which runs `pods`, suits the pod."""

    def score(self, pod: Pod, state: State, feasible: Indexes) -> Row | None:
        return np.array([self.rate(pod, *each) for each in _each_node(state, feasible)])
