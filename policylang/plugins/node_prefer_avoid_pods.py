from __future__ import annotations

import json

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import Column, Indexes, Row, at
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.plugins.protocol import MAX_SCORE, Traits

_ANNOTATION = "scheduler.alpha.kubernetes.io/preferAvoidPods"


@frozen
class NodePreferAvoidPods:
    """Scores 0 where a node asks to be spared the pod's ReplicaSet or ReplicationController.

    The node says so in its `scheduler.alpha.kubernetes.io/preferAvoidPods` annotation.
    """

    traits = Traits(kinds=(), reads_names=False, reads_pods=False, node_local=True)

    def score(self, pod: Pod, state: State, feasible: Indexes) -> Row:
        owner, table = pod.owner, state.nodes
        if owner is None or owner.kind not in ("ReplicaSet", "ReplicationController"):
            return np.full(len(feasible), MAX_SCORE)
        avoided = table.fixed_memo(
            _ANNOTATION,
            lambda: Column(_avoided(node.annotations.get(_ANNOTATION)) for node in table.all),
        )
        if None in avoided.code_of:
            node = table.names[int(np.argmin(avoided.present))]
            state.warn(
                "bad-annotation",
                f"cannot read {_ANNOTATION}; it is ignored",
                subject=f"node {node}",
            )
        welcome = avoided.map(lambda owners: (owner.kind, owner.uid) not in (owners or ()))
        return np.where(at(welcome, feasible), MAX_SCORE, 0)


def _avoided(annotation: str | None) -> frozenset[tuple[str, str]] | None:
    """The kind and uid of each controller named; None if the text is not of the right form."""
    try:
        entries = json.loads(annotation or "{}").get("preferAvoidPods") or []
        owners = [entry["podSignature"]["podController"] for entry in entries]
        return frozenset((owner.get("kind", ""), owner.get("uid", "")) for owner in owners)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
