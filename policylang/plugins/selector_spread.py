from __future__ import annotations

from typing import Literal

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import Column, Indexes, Row, at
from policylang.cluster.node import BETA_REGION, BETA_ZONE, REGION, ZONE, Node
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.plugins.arguments import argument
from policylang.plugins.peers import SELECTING_KINDS, locate_peers
from policylang.plugins.protocol import MAX_SCORE, Traits

_ZONE_WEIGHT = 2.0 / 3.0


@frozen
class SelectorSpread:
    """Spreads the pods of a Service or controller over nodes and zones."""

    traits = Traits(kinds=SELECTING_KINDS, reads_names=False)

    match: Literal["all", "any"] = argument(
        "all",
        doc="Whether a pod must match all selectors that select the incoming pod, or any one.",
    )
    zones: bool = argument(True, doc="Let the count per zone make two thirds of the score.")

    def score(self, pod: Pod, state: State, feasible: Indexes) -> Row:
        table = state.nodes
        hosts = locate_peers(pod, state, match_any=self.match == "any")
        counts = at(np.bincount(hosts, minlength=len(table)), feasible)
        score = _emptiness(counts)
        if self.zones:
            zones = table.fixed_memo(_zone, lambda: Column(map(_zone, table.all)))
            codes, zoned = at(zones.codes, feasible), at(zones.present, feasible)
            by_zone = _emptiness(np.bincount(codes, counts * zoned)).take(codes)
            score = np.where(zoned, score * (1.0 - _ZONE_WEIGHT) + _ZONE_WEIGHT * by_zone, score)
        return np.floor(score)


def _emptiness(counts: Row) -> Row:
    most = float(counts.max()) or 1.0
    return MAX_SCORE * ((most - counts) / most)


def _zone(node: Node) -> tuple[str, str] | None:
    region = node.labels.get(BETA_REGION, node.labels.get(REGION, ""))
    zone = node.labels.get(BETA_ZONE, node.labels.get(ZONE, ""))
    return (region, zone) if region or zone else None
