from __future__ import annotations

from attrs import frozen

from policylang.cluster.arrays import Column, Indexes, at
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.plugins.protocol import Rejection, Traits, Verdict


@frozen
class NodeDeclaredFeatures:
    """Keeps a pod off nodes that do not declare a feature which it uses, from Kubernetes 1.36."""

    traits = Traits(
        kinds=(), reads_names=False, reads_pods=False, node_local=True, eased_by_leaving=True
    )

    def filter(self, pod: Pod, state: State, nodes: Indexes) -> Verdict:
        required, table = pod.spec.required_features, state.nodes
        if not (required and state.catalog.release.declared_features):
            return None

        def lacking(declared: tuple[str, ...]) -> str:
            return ", ".join(each for each in required if each not in declared)

        declared = table.fixed_memo(
            self, lambda: Column(node.declared_features for node in table.all)
        )
        return [
            Rejection(
                "node(s) didn't match Pod's required features",
                at(declared.map(lambda each: bool(lacking(each))), nodes),
                lambda node: f"does not declare {lacking(declared[node])}",
            )
        ]
