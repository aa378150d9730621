"""Why a pod that has a node would never run there."""

from __future__ import annotations

from collections.abc import Container, Iterator

import numpy as np

from policylang.cluster.claim import Claim
from policylang.cluster.gaps import missing_kind
from policylang.cluster.node import Node
from policylang.cluster.objects import CsiDriver
from policylang.cluster.pod import Pod
from policylang.cluster.queries import Tagged
from policylang.cluster.state import State
from policylang.engine.scheduler.evaluation import Choice
from policylang.engine.simulation.unreachable import is_unreachable, seconds_tolerated
from policylang.notices import Notice, notice
from policylang.plugins.volumes.claims import class_of, find_claim, volume_of

_OS = "kubernetes.io/os"
SHARED_MODES = frozenset(["ReadWriteMany", "ReadOnlyMany"])
_MOST_NODES_ALL_SCORED = 100
"""Among more, kube-scheduler scores only a sample."""


def why_not_started(pod: Pod, position: int, state: State, stalled: Container[str]) -> str | None:
    """`pod` is as it was before its bind. The `stalled` pods hold no volume."""
    node = state.nodes[position]
    if node.conditions.get("Ready") in ("False", "Unknown") and not pod.is_daemon:
        return f"{node.name} is not ready, so no kubelet there would start it"
    if pod.spec.os and (os := node.labels.get(_OS, pod.spec.os)) != pod.spec.os:
        return (
            f"its `os` is {pod.spec.os}, so the kubelet of {node.name}, which runs {os}, would "
            f"refuse it; the scheduler does not read `os`, so add a nodeSelector for {_OS}"
        )
    return next(_volume_faults(pod, position, state, stalled), None) if pod.spec.claims else None


def doubts_of_start(
    pod: Pod, choice: Choice, state: State, stalled: Container[str]
) -> Iterator[Notice]:
    """For a pod that is about to be bound, and that can start there for all that is known."""
    position = choice.node
    for taint in state.nodes[position].taints:
        if taint.effect == "NoExecute" and (seconds := seconds_tolerated(pod, taint)) is not None:
            text = f"it goes to a node with the taint {taint}, which evicts it after {seconds} s"
            yield notice("unmodelled-feature", f"pod {pod.key}", text)
    systems = state.nodes.label(_OS)
    if not (pod.spec.claims or "windows" in systems.code_of):
        return
    if why_not_started(pod, position, state, stalled):
        return
    is_sampled = choice.nodes_left > _MOST_NODES_ALL_SCORED
    others = np.flatnonzero(choice.feasible if is_sampled else choice.best)
    others = others[others != position]
    # Volumes are attached to one node, so one other node of each system stands for all.
    others = others[np.unique(systems.codes[others], return_index=True)[1]].tolist()
    if why := next(filter(None, (why_not_started(pod, n, state, stalled) for n in others)), None):
        text = f"a cluster may as well pick a node where it cannot start: {why}"
        yield notice("hangs-on-ties", f"pod {pod.key}", text)
    elif "linux" in systems.code_of and any(
        _strays_onto_windows(pod, state.nodes[node]) for node in (position, *others)
    ):
        text = (
            "nothing keeps it off Windows nodes, where a Linux image cannot start; "
            f"add a nodeSelector for {_OS}"
        )
        yield notice("unmodelled-feature", f"pod {pod.key}", text)


def _strays_onto_windows(pod: Pod, node: Node) -> bool:
    spec = pod.spec
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    chooses = spec.os or spec.node_selector.requirements or any(t.match_expressions for t in terms)
    return node.labels.get(_OS) == "windows" and not (chooses or pod.node_name or node.taints)


def _volume_faults(pod: Pod, node: int, state: State, stalled: Container[str]) -> Iterator[str]:
    for name in pod.spec.claims:
        if (claim := find_claim(pod.namespace, name, state)) is None:
            continue
        if claim.volume_name:
            holder = _holder_elsewhere(pod, claim, node, state, stalled)
            if holder and _attaches_to_one_node(pod, claim, holder, state):
                yield (
                    f"Multi-Attach error: the ReadWriteOnce volume of claim {name} is attached "
                    f"to {holder.node_name}, where {holder.key} uses it"
                )
        elif pod.node_name and not (pod.is_daemon or claim.selected_node):
            storage_class = class_of(claim, state)
            if storage_class and storage_class.waits_for_consumer:
                yield (
                    f"with `nodeName` it skips the scheduler, so claim {name}, which is "
                    "WaitForFirstConsumer, is never bound; use a nodeSelector"
                )


def _holder_elsewhere(
    pod: Pod, claim: Claim, node: int, state: State, stalled: Container[str]
) -> Pod | None:
    users = Tagged(("claim", pod.namespace, claim.name))
    for other in map(state.pod, state.select(users)[state.locate(users) != node].tolist()):
        # Only its kubelet can end a pod, and so release its volumes.
        leaves = other.terminating and not is_unreachable(other.node_name, state)
        if not leaves and other.key not in stalled and other.key != pod.key:
            return other
    return None


def _attaches_to_one_node(pod: Pod, claim: Claim, holder: Pod, state: State) -> bool:
    volume = volume_of(claim, state)
    if not (volume and volume.driver and volume.access_modes):
        return False
    if not SHARED_MODES.isdisjoint(volume.access_modes):
        return False
    if driver := state.catalog.get(CsiDriver, volume.driver):
        return driver.attach_required
    attached = state.nodes[state.nodes.position[holder.node_name]].volumes_attached
    if CsiDriver.kind in state.catalog.kinds or any(volume.handle in each for each in attached):
        return True
    consequence = f"it is not known whether claim {claim.name} can be used on two nodes at once"
    state.notices.append(missing_kind(f"pod {pod.key}", CsiDriver.kind, consequence))
    return False
