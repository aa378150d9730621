"""Which pods a spread constraint counts, and on which nodes."""

from __future__ import annotations

import numpy as np

from policylang.cluster.arrays import NO_INDEXES, Indexes, Mask
from policylang.cluster.pod import Pod, SpreadConstraint
from policylang.cluster.state import State
from policylang.plugins.node_affinity import chosen_by, node_choice
from policylang.plugins.peers import neighbours
from policylang.plugins.taint_toleration import barred_by_taints


def labelled(keys: tuple[str, ...], state: State) -> Mask:
    def compute() -> Mask:
        mask = np.ones(len(state.nodes), np.bool_)
        for key in keys:
            mask &= state.nodes.label(key).present
        return mask

    return state.nodes.fixed_memo(("labelled", keys), compute)


class Counted:
    """One constraint of a pod. Only the nodes that have all of `keys` count."""

    def __init__(
        self, constraint: SpreadConstraint, keys: tuple[str, ...], pod: Pod, state: State
    ) -> None:
        self.constraint, self.keys, self._spec, self._state = constraint, keys, pod.spec, state
        self.label = state.nodes.label(constraint.topology_key)
        selector = constraint.label_selector
        self.peers = (
            neighbours(pod.namespace, selector) if selector and selector.requirements else None
        )
        """An empty selector selects none."""
        self._eligible: Mask | None = None

    def hosts(self) -> Indexes:
        """The node of each pod that the constraint selects, eligible or not."""
        return self._state.locate(self.peers) if self.peers else NO_INDEXES

    def eligible_hosts(self) -> Indexes:
        hosts = self.hosts()
        return hosts[self.eligible.take(hosts)] if len(hosts) else hosts

    @property
    def eligible(self) -> Mask:
        """The nodes whose pods count, live or not."""
        if self._eligible is None:
            self._eligible = self._find_eligible()
        return self._eligible

    def _find_eligible(self) -> Mask:
        spec, table, constraint = self._spec, self._state.nodes, self.constraint
        affinity = constraint.node_affinity_policy == "Honor" and node_choice(spec)
        tolerations = constraint.node_taints_policy == "Honor" and spec.tolerations

        def compute() -> Mask:
            mask = labelled(self.keys, self._state).copy()
            if affinity is not False:
                mask &= chosen_by(spec, table)
            if tolerations is not False:
                mask &= ~barred_by_taints(spec, table)
            return mask

        memo = table.fixed_memo if tolerations is False else table.memo
        return memo(("eligible", self.keys, affinity, tolerations), compute)

    def domains(self) -> Indexes:
        """The codes of the domains that have an eligible node."""
        state, eligible = self._state, self.eligible
        return state.fixed_memo(
            ("domains", self.constraint.topology_key, eligible.tobytes()),
            lambda: np.flatnonzero(self.label.tally(np.flatnonzero(eligible & state.is_live))),
        )
