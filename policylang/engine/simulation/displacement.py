"""What becomes of pods that lose their node."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from policylang.cluster.admission import with_default_class
from policylang.cluster.catalog import Catalog
from policylang.cluster.kinds import CONTROLLERS
from policylang.cluster.objects import Namespace
from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.scheduler.pipeline import CompiledRule, Pipeline
from policylang.engine.scheduler.results import Placement
from policylang.engine.scheduler.victims import guarded_by_budgets
from policylang.engine.simulation.controllers.owners import ordinal
from policylang.engine.simulation.controllers.stored import StoredTemplates
from policylang.engine.simulation.results import Displaced, Fate
from policylang.notices import Notice, notice
from policylang.plugins.volumes.claims import find_claim, reserve_claim
from policylang.plugins.volumes.volume_binding import VolumeBinding
from policylang.plugins.volumes.volume_zone import VolumeZone

_VOLUMES = Pipeline((CompiledRule("", VolumeBinding()), CompiledRule("", VolumeZone())), (), ())


class Loss(NamedTuple):
    """A pod as it was on the node that it has lost."""

    pod: Pod
    fate: Fate | None
    """None if it has a successor, which decides."""
    preemptor: str | None = None


def end_of(pod: Pod, catalog: Catalog, *, node_is_gone: bool) -> Fate | None:
    """The fate of a pod that is not made again."""
    if pod.is_static or (node_is_gone and pod.is_daemon):
        return "vanished"
    if pod.owner is None:
        return "vanished" if pod.terminating else "lost"
    owner = catalog.controller(pod.owner.kind, pod.owner.name, pod.namespace)
    namespace = catalog.get(Namespace, pod.namespace)
    if (owner and owner.terminating) or (namespace and namespace.terminating):
        return "vanished"
    if pod.owner.kind == "StatefulSet":
        # Its successor has its name, and so cannot be there yet, as those of other pods are.
        index = ordinal(pod) - owner.first_ordinal if owner else 0
        surplus = owner and owner.replicas is not None and not 0 <= index < owner.replicas
        return "vanished" if surplus else None
    return "vanished" if pod.terminating or (owner and owner.finished) else None


def successor(pod: Pod, state: State, templates: StoredTemplates) -> Pod:
    """The pod that its controller makes in place of a bound one. It keeps the name.

    Raises InputError where admission would refuse it now.
    """
    assert pod.owner is not None
    if pod.owner.kind not in CONTROLLERS:
        text = f"its owner is a {pod.owner.kind}, which is taken to make it again as it was"
        state.notices.append(notice("unknown-controller", f"pod {pod.key}", text))
    again = templates.remade(pod, state)
    if again.spec.claims:
        _renew_claims(again, state)
    return again


def _renew_claims(pod: Pod, state: State) -> None:
    for claim in pod.spec.claim_templates:
        # An ephemeral volume goes with its pod; a StatefulSet's claim ends in the pod's name.
        if claim.name.startswith(f"{pod.name}-"):
            reserve_claim(with_default_class(claim, state.catalog), state)
    for name in pod.spec.claims:
        found = find_claim(pod.namespace, name, state)
        if found and found.selected_node and not found.volume_name:
            reserve_claim(evolve(found, selected_node=""), state)
            text = "its volume is yet to be made, so is taken to follow the pod to any node"
            state.notices.append(notice("unprovisioned-volume", f"pod {pod.key}", text))


def blocked_drain(pod: Pod, state: State) -> list[Notice]:
    if pod.terminating or not (pod.ready and guarded_by_budgets([pod], state)):
        return []
    text = "its disruption budget allows no eviction now, so a drain would wait for it"
    return [notice("disruption-budget", f"pod {pod.key}", text)]


def broken_budgets(victims: Sequence[Pod], state: State) -> list[Notice]:
    """kube-scheduler breaks a budget where it must, and one eviction here does not see the last."""
    text = "its eviction is more than its disruption budget allows"
    guarded = guarded_by_budgets(victims, state)
    return [
        notice("disruption-budget", f"pod {pod.key}", text) for pod in victims if pod in guarded
    ]


def settled(loss: Loss, last: Placement | None, state: State, down: Iterable[str]) -> Displaced:
    """With the fate that follows from the last try of the pod's successor."""
    pod, fate, moved_to = loss.pod, loss.fate, None
    if fate is None:
        if last is None:
            fate = "vanished"
        elif moved_to := last.node:
            fate = "moved" if last.status == "placed" else "stuck"
        else:
            fate = "stranded" if _is_stranded(pod, state, down) else "unschedulable"
    return Displaced(
        pod=pod.key,
        workload=state.catalog.top_owner(pod).name,
        node=pod.node_name,
        fate=fate,
        moved_to=moved_to,
        preempted_by=loss.preemptor,
    )


def _is_stranded(pod: Pod, state: State, down: Iterable[str]) -> bool:
    """Whether its volumes alone rule out every node that is left."""
    if not pod.spec.claims:
        return False
    left = np.setdiff1d(state.live, [state.nodes.position[name] for name in down]).astype(np.intp)
    judgement = _VOLUMES.judge(pod, state, left)
    return bool(len(left)) and not (len(judgement.feasible) or judgement.refusal)
