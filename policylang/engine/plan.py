"""The result of placing pods one after another."""

from __future__ import annotations

from attrs import field, frozen

from policylang.engine.results import Json, Placement, document
from policylang.engine.snapshot import Cluster
from policylang.errors import Notice


@frozen(kw_only=True)
class Plan:
    placements: tuple[Placement, ...]
    """In the order in which the pods were tried."""
    cluster: Cluster = field(eq=False)
    """The state afterwards."""
    warnings: tuple[Notice, ...]

    def to_json(self) -> Json:
        return document(self.warnings, pods=[each.to_json() for each in self.placements])
