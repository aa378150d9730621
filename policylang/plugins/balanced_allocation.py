from __future__ import annotations

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import Indexes, Row, at
from policylang.cluster.pod import Pod
from policylang.cluster.resources import CPU, MEMORY
from policylang.cluster.state import State
from policylang.plugins.arguments import argument
from policylang.plugins.node_resources_fit import is_scored
from policylang.plugins.protocol import MAX_SCORE


@frozen
class NodeResourcesBalancedAllocation:
    """Prefers nodes whose resources would be used in equal shares."""

    resources: tuple[str, ...] = argument((CPU, MEMORY), doc="The resources to keep in balance.")

    def __attrs_post_init__(self) -> None:
        if not self.resources or len(set(self.resources)) < len(self.resources):
            raise ValueError("`resources` must name at least one resource, and none twice")

    def score(self, pod: Pod, state: State, feasible: Indexes) -> Row | None:
        requests = pod.spec.footprint.requests
        wanted = tuple(
            (name, requests.get(name, 0)) for name in self.resources if is_scored(name, requests)
        )
        if not any(amount for _, amount in wanted):
            return None

        def compute(state: State, nodes: Indexes) -> Row:
            shares, counted = [], []
            for resource, amount in wanted:
                capacity = at(state.nodes.allocatable(resource), nodes)
                left = np.maximum(at(state.usage.free(resource), nodes), amount) - amount
                shares.append((capacity - left) / np.maximum(capacity, 1))
                counted.append(capacity > 0)
            score: Row = np.floor((1 - _deviation(shares, counted)) * MAX_SCORE)
            return score

        return at(state.row(("balance", wanted), compute), feasible)


def _deviation(shares: list[Row], counted: list[Row]) -> Row:
    """The standard deviation of the shares that count, in kube-scheduler's order of operations."""
    if len(shares) == 2:
        halved: Row = np.abs((shares[0] - shares[1]) / 2) * (counted[0] & counted[1])
        return halved
    share, counts = np.array(shares), np.array(counted)
    number = counts.sum(axis=0)
    divisor = np.maximum(number, 1)
    squares = ((share - sum(shares) / divisor) * counts) ** 2
    of_two = (share.max(axis=0) - np.where(counts, share, 1).min(axis=0)) / 2
    deviation: Row = np.where(number == 2, of_two, np.sqrt(sum(squares) / divisor))
    return deviation
