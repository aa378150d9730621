from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from attrs import frozen

from policylang.cluster.arrays import Indexes, Mask, Row, at
from policylang.cluster.catalog import Catalog
from policylang.cluster.claim import Claim
from policylang.cluster.objects import CsiNode, Volume
from policylang.cluster.pod import Pod
from policylang.cluster.queries import Tag, Tagged
from policylang.cluster.state import State
from policylang.cluster.storage import IN_TREE, VolumeAttachment
from policylang.plugins.protocol import Refusal, Rejection, Traits, Verdict
from policylang.plugins.volumes.claims import (
    STORAGE_KINDS,
    claims_of,
    class_of,
    find_claim,
    is_dumped,
    volume_of,
)

_DRIVER_OF_DISK = {each.source: each.driver for each in IN_TREE}


@frozen
class NodeVolumeLimits:
    """Keeps a pod off nodes that cannot attach its volumes, by the limits in their CSINodes."""

    # Not eased by leaving: a volume that a pod shares with a victim is a new one without it.
    traits = Traits(
        kinds=(*STORAGE_KINDS, "CSINode", "VolumeAttachment"),
        reads_names=False,
        node_local=True,
        skips_by_template=True,
    )

    def for_running_pods(self) -> None:
        """Their volumes are attached already."""

    def filter(self, pod: Pod, state: State, nodes: Indexes) -> Verdict:
        if not (pod.spec.claims or pod.spec.disks):
            return None
        if isinstance(claims := claims_of(pod, state), Refusal):
            return claims
        return [
            _over_limit(driver, volumes, pod, state, nodes)
            for driver, volumes in _attachments(pod, state).items()
            if driver not in ("", "kubernetes.io/no-provisioner")
        ]


def _attachments(pod: Pod, state: State) -> Mapping[str, Mapping[str, Tag]]:
    """By driver, the handles of the pod's volumes, each with the tag of the pods that mount it."""
    found: dict[str, dict[str, Tag]] = defaultdict(dict)
    for name in pod.spec.claims:
        if (claim := find_claim(pod.namespace, name, state)) is None:
            continue
        tag = ("claim", pod.namespace, name)
        if volume := volume_of(claim, state):
            found[volume.driver][volume.handle] = tag
        elif storage_class := class_of(claim, state):
            found[storage_class.provisioner][f"{pod.namespace}/{name}"] = tag
    for disk in pod.spec.disks:
        if disk.kind in _DRIVER_OF_DISK:
            found[_DRIVER_OF_DISK[disk.kind]][disk.identity] = ("disk", disk.kind, disk.identity)
    return found


def _over_limit(
    driver: str, volumes: Mapping[str, Tag], pod: Pod, state: State, nodes: Indexes
) -> Rejection:
    def read_limits() -> Row:
        listed = (state.catalog.get(CsiNode, name) for name in state.nodes.names)
        return np.array([each.limits.get(driver, np.inf) if each else np.inf for each in listed])

    is_dumped(CsiNode.kind, "attach limits are not checked", pod, state)
    limits = state.lasting_memo(("attach limits", driver), read_limits)
    new = np.full(len(state.nodes), len(volumes))
    for handle, tag in volumes.items():
        tags = {tag, *_mounting(driver, handle, state.catalog)}
        new[np.unique(np.concatenate([state.locate(Tagged(each)) for each in tags]))] -= 1

    def exceeded(attached: Row) -> Mask:
        return at((new > 0) & (attached + new > limits), nodes)

    release, listed = state.catalog.release, VolumeAttachment.kind in state.catalog.kinds
    counted = release.counts_volume_attachments and listed
    attached = _attached(driver, state, with_attachments=counted)
    failed = exceeded(attached)
    overlooked = not counted and _reported(driver, state)
    if overlooked and (exceeded(_attached(driver, state, with_attachments=True)) & ~failed).any():
        consequence = "volumes that are attached without a pod do not count against the limit"
        if release.counts_volume_attachments:
            is_dumped(VolumeAttachment.kind, consequence, pod, state)
        else:
            text = f"in Kubernetes {release.name}, {consequence}"
            state.warn("release-bug", text, subject=f"pod {pod.key}")
    return Rejection(
        "node(s) exceed max volume count",
        failed,
        lambda node: (
            f"{driver} has {attached[node]} of {limits[node]:.0f} attached, needs {new[node]} more"
        ),
        curable=True,
        secondary=True,
    )


def _attached(driver: str, state: State, *, with_attachments: bool) -> Row:
    reported = _reported(driver, state) if with_attachments else {}

    def compute(state: State, nodes: Indexes) -> Row:
        def handles(pods: Iterable[Pod]) -> set[str]:
            mounting = (pod for pod in pods if pod.spec.claims or pod.spec.disks)
            return {each for pod in mounting for each in _attachments(pod, state).get(driver, ())}

        victims: dict[str, list[Pod]] = defaultdict(list)
        for each in state.on_trial if reported else ():
            victims[each.node_name].append(each)

        def count(node: int) -> int:
            name = state.nodes.names[node]
            used = handles(map(state.pod, state.pods_on(node)))
            if attachments := reported.get(name):
                # An attachment ends when its pods have gone, but preemption does not count on it.
                used |= {each for each, has_pod in attachments.items() if not has_pod}
                used |= handles(victims[name]) & attachments.keys()
            return len(used)

        return np.fromiter(map(count, nodes.tolist()), np.intp)

    return state.row(("attached", driver, with_attachments), compute)


def _reported(driver: str, state: State) -> Mapping[str, Mapping[str, bool]]:
    """By node, the handles that the dump shows as attached, and whether a pod there mounts each.

    Without VolumeAttachments, the nodes' own status tells.
    """
    catalog, table = state.catalog, state.table

    def pairs() -> Iterator[tuple[str, str]]:
        for each in catalog.all(VolumeAttachment):
            volume = catalog.get(Volume, each.volume_name)
            if each.attacher == driver and volume and volume.handle and not volume.in_tree_plugin:
                yield each.node_name, volume.handle
        prefix = f"kubernetes.io/csi/{driver}^"
        for node in () if VolumeAttachment.kind in catalog.kinds else state.nodes.all:
            for name in node.volumes_attached:
                if name.startswith(prefix):
                    yield node.name, name.removeprefix(prefix)

    def compute() -> Mapping[str, Mapping[str, bool]]:
        found: dict[str, dict[str, bool]] = defaultdict(dict)
        for node, handle in pairs():
            found[node][handle] = any(
                table.pods[number].node_name == node
                for tag in _mounting(driver, handle, catalog)
                for number in table.select(Tagged(tag)).tolist()
            )
        return dict(found)

    return state.lasting_memo(("reported attachments", driver), compute)


def _mounting(driver: str, handle: str, catalog: Catalog) -> list[Tag]:
    """The tags of the pods that mount a handle: several volumes can have the same one."""

    def compute() -> Mapping[tuple[str, str], list[Tag]]:
        found: dict[tuple[str, str], list[Tag]] = defaultdict(list)
        for claim in catalog:
            if isinstance(claim, Claim) and (volume := catalog.get(Volume, claim.volume_name)):
                found[volume.driver, volume.handle].append(("claim", claim.namespace, claim.name))
        return dict(found)

    inline: list[Tag] = [("disk", each.source, handle) for each in IN_TREE if each.driver == driver]
    return catalog.memo("claims by handle", compute).get((driver, handle), []) + inline
