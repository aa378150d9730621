"""How much of each resource the pods on each node hold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from attrs import define

from policylang.cluster.arrays import Indexes, Row
from policylang.cluster.node_table import NodeTable
from policylang.cluster.pod_table import PodTable
from policylang.cluster.resources import CPU, MEMORY, PODS, Footprint


@define
class Usage:
    """Rows of int64 over all nodes. `pods` counts as a resource of which each pod takes one."""

    _nodes: NodeTable
    _free: dict[str, Row]
    _free_as_scored: dict[str, Row]

    @classmethod
    def of(cls, nodes: NodeTable, pods: PodTable, node_of: Indexes) -> Usage:
        footprints = [pod.spec.footprint for pod in pods.index.pods]
        placed = node_of >= 0
        hosts, cohorts = node_of[placed], pods.cohort[placed]

        def left(resource: str, read: Callable[[Footprint, str], int]) -> Row:
            taken = np.array([read(footprint, resource) for footprint in footprints], np.int64)
            row = nodes.allocatable(resource).copy()
            np.subtract.at(row, hosts, taken[cohorts])
            return row

        names = {name for footprint in footprints for name in footprint.requests} | {CPU, MEMORY}
        free = {name: left(name, lambda each, name: each.requests.get(name, 0)) for name in names}
        free[PODS] = left(PODS, lambda *_: 1)
        scored = {
            name: left(name, lambda each, name: each.scored_as_bound.get(name, 0))
            for name in (CPU, MEMORY)
        }
        return cls(nodes, free, scored)

    def free(self, resource: str) -> Row:
        """Allocatable less requested, which is negative on an overcommitted node."""
        row = self._free.get(resource)
        return self._nodes.allocatable(resource) if row is None else row

    def requested(self, resource: str) -> Row:
        return self._nodes.allocatable(resource) - self.free(resource)

    def free_as_scored(self, resource: str) -> Row:
        """Like `free`, but an unset CPU or memory request counts as a small one."""
        row = self._free_as_scored.get(resource)
        return self.free(resource) if row is None else row

    def change(self, footprint: Footprint, node: int, sign: int) -> None:
        for name, amount in {**footprint.requests, PODS: 1}.items():
            if name not in self._free:
                self._free[name] = self._nodes.allocatable(name).copy()
            self._free[name][node] -= sign * amount
        for name, row in self._free_as_scored.items():
            row[node] -= sign * footprint.scored_as_bound.get(name, 0)

    def copy(self) -> Usage:
        free, scored = (
            {name: row.copy() for name, row in rows.items()}
            for rows in (self._free, self._free_as_scored)
        )
        return Usage(self._nodes, free, scored)
