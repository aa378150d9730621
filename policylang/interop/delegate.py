"""The rules of a policy that kube-scheduler cannot run, answering as its extender must."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
from attrs import evolve, frozen

from policylang.cluster.arrays import Indexes
from policylang.cluster.loading import load
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.pipeline import Pipeline
from policylang.engine.policy import Policy
from policylang.engine.preemption import _guarded, victims_in_order, victims_on
from policylang.engine.snapshot import Cluster
from policylang.errors import InputError
from policylang.interop.kinds_read import kinds_read
from policylang.interop.splitting import split
from policylang.plugins.protocol import MAX_SCORE

_MAX_EXTENDER_SCORE = 10
_UNKNOWN = -1


@frozen
class Filtered:
    """Each node that was asked about is in one of `feasible`, `curable` and `incurable`."""

    feasible: list[str]
    curable: dict[str, str]
    """The reason, for each failed node where evicting pods might help."""
    incurable: dict[str, str]
    unknown: list[str]
    """Those of `incurable` that the cluster lacks."""


@frozen
class Victims:
    uids: tuple[str, ...]
    broken_budgets: int
    """How many of the evictions go past a PodDisruptionBudget."""


class Delegate:
    """Runs what `export_config(policy, extender=...)` leaves to the extender.

    A pod is a dict as the API server stores it. It never changes, so threads can share it.
    """

    def __init__(self, policy: Policy) -> None:
        parts = split(policy._checked)
        kept, served, whole = parts.kept, parts.served, policy._compiled
        required = {rule.name for rule in served.predicates}
        preferred = {rule.name for rule in served.priorities}
        pipeline = Pipeline(
            tuple(stage for stage in whole.predicates if stage.name in required),
            tuple(stage for stage in whole.priorities if stage.name in preferred),
            reservers=(),
        )
        # Through a Policy, which refuses the extenders among these rules unless they are allowed.
        self._pipeline = evolve(policy, checked=served, compiled=pipeline)._pipeline
        self._weight = parts.weight
        self.rules = tuple(rule.text for rule in (*served.predicates, *served.priorities))
        """The rules that it runs, as text."""
        self.scheduler_part = (
            *(evolve(rule, because=None).text for rule in (*kept.predicates, *kept.priorities)),
            f"extender weight {parts.weight}",
        )
        """What kube-scheduler's configuration holds, as text."""
        self.kinds = kinds_read(served)
        """The kinds of objects that those rules read."""
        self.files = policy._checked.files
        """The paths that the policy was read from."""

    def filter(self, pod: Mapping[str, Any], nodes: Sequence[str], cluster: Cluster) -> Filtered:
        """Judge the named nodes. A node's reason is that of the first rule that it fails."""
        incoming, state = _arrival(pod, cluster)
        positions, asked = _positions(nodes, state)
        rejections = self._pipeline.judge(incoming, state, asked).rejections if len(asked) else []
        reasons = ["", "node(s) were not known to policylang"]
        # By position, with a last cell for the nodes that have none.
        codes = np.zeros(len(state.nodes) + 1, np.intp)
        hopeless = np.zeros(len(codes), np.bool_)
        codes[_UNKNOWN], hopeless[_UNKNOWN] = 1, True
        for stage, rejection in reversed(rejections):
            failed = asked[rejection.failed]
            codes[failed] = len(reasons)
            hopeless[failed] |= not rejection.curable
            reasons.append(": ".join(filter(None, (stage.because, rejection.reason))))
        codes, hopeless = codes[positions], hopeless[positions]
        curable, incurable = (
            {
                name: reasons[code]
                for name, code in zip(
                    compress(nodes, mask.tolist()), codes[mask].tolist(), strict=True
                )
            }
            for mask in ((codes != 0) & ~hopeless, hopeless)
        )
        return Filtered(
            feasible=list(compress(nodes, (codes == 0).tolist())),
            curable=curable,
            incurable=incurable,
            unknown=[nodes[place] for place in np.flatnonzero(positions == _UNKNOWN).tolist()],
        )

    def prioritize(
        self, pod: Mapping[str, Any], nodes: Sequence[str], cluster: Cluster
    ) -> list[int]:
        """For each named node, the weighted mean of its scores, rounded to the scale of 0 to 10."""
        incoming, state = _arrival(pod, cluster)
        positions, asked = _positions(nodes, state)
        totals = np.zeros(len(state.nodes) + 1, np.int64)
        totals[asked] = self._pipeline.rank(incoming, state, asked).totals
        step = self._weight * MAX_SCORE // _MAX_EXTENDER_SCORE
        scores: list[int] = ((totals[positions] + step // 2) // step).tolist()
        return scores

    def preempt(
        self, pod: Mapping[str, Any], victims: Mapping[str, Sequence[str]], cluster: Cluster
    ) -> dict[str, Victims]:
        """Of the nodes with the uids of their victims, those where the pod would then pass.

        Pods of lower priority join the victims where the rules need that.
        """
        incoming, state = _arrival(pod, cluster)
        pipeline, kept = self._pipeline.local, {}
        positions, _ = _positions(list(victims), state)
        for (name, uids), node in zip(victims.items(), positions.tolist(), strict=True):
            if node == _UNKNOWN:
                continue
            chosen = [each for each in state.pods_on(node) if state.pod(each).uid in uids]
            for number in chosen:
                state.remove(number)
            more: tuple[int, ...] | None = ()
            if not len(pipeline.judge(incoming, state, np.array([node])).feasible):
                lower = victims_in_order(state.pods_on(node), incoming, state)
                found = victims_on(pipeline, incoming, state, node, lower)
                more = found[0] if found else None
            for number in chosen:
                state.restore(number)
            if more is not None:
                kept[name] = Victims(
                    (*uids, *(state.pod(number).uid for number in more)),
                    len(_guarded([*chosen, *more], state)),
                )
        return kept


def _arrival(pod: Mapping[str, Any], cluster: Cluster) -> tuple[Pod, State]:
    """The pod, and a fork of the cluster that holds no earlier pod of its name."""
    listed = {"kind": "PodList", "items": [pod]}
    found = load([listed], manifests=False, keep_originals=True).pods
    if len(found) != 1:
        raise InputError("expected a Pod")
    state = cluster._state.fork()
    if (namesake := state.find(found[0].namespace, found[0].name)) is not None:
        state.remove(namesake)
    return found[0], state


def _positions(names: Sequence[str], state: State) -> tuple[Indexes, Indexes]:
    """The position of each name, and the known ones among them, ascending and once each."""
    found = map(state.nodes.position.get, names, repeat(_UNKNOWN))
    positions = np.fromiter(found, np.intp, len(names))
    positions[~np.append(state.is_live, False)[positions]] = _UNKNOWN
    asked = np.zeros(len(state.nodes) + 1, np.bool_)
    asked[positions] = True
    return positions, np.flatnonzero(asked[:_UNKNOWN])
