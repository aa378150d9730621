"""VolumeRestrictions, NodeVolumeLimits, VolumeBinding and VolumeZone."""

from tests.reference.scheduling import matching
from tests.reference.scheduling.amounts import thousandths
from tests.reference.scheduling.node_rules import reason_if
from tests.reference.scheduling.snapshot import (
    BETA_REGION,
    BETA_ZONE,
    REGION,
    ZONE,
    Refusal,
    annotations,
    dig,
    labels,
    name,
    namespace,
    terminating,
)

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)
DISK_IN_USE = "node(s) had no available disk"
TOO_MANY_VOLUMES = "node(s) exceed max volume count"
# A volume's label, and the label of the node that stands in for it.
PLACES = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def volume_restrictions(snapshot, pod):
    exclusive = {
        name(claim)
        for claim in _claims(snapshot, pod)
        if "ReadWriteOncePod" in claim["spec"]["accessModes"]
    }
    used = any(
        namespace(other) == namespace(pod) and exclusive & set(_claim_names(other))
        for other, _ in snapshot.placed()
    )

    def reasons(node):
        clash = any(
            disk == other_disk and (writes or other_writes)
            for disk, writes in _disks(pod)
            for other in snapshot.pods_on(node)
            for other_disk, other_writes in _disks(other)
        )
        return [DISK_IN_USE] * clash + [CLAIM_IN_USE] * used

    return reasons


def node_volume_limits(snapshot, pod):
    list(_claims(snapshot, pod))  # refuses a pod whose claim is missing
    wanted = _attachments(snapshot, pod)

    def exceeds(node):
        attached = {
            each for other in snapshot.pods_on(node) for each in _attachments(snapshot, other)
        }
        for driver in dig(snapshot.get("CSINode", name(node)) or {}, "spec", "drivers", default=[]):
            limit = dig(driver, "allocatable", "count")
            old, new = (
                sum(kind == driver["name"] for kind, _ in volumes)
                for volumes in (attached, wanted - attached)
            )
            if limit is not None and new and old + new > limit:
                return True
        return False

    return reason_if(TOO_MANY_VOLUMES, lambda node: wanted and exceeds(node))


def volume_binding(snapshot, pod):
    claims = []
    for claim in _claims(snapshot, pod):
        if dig(claim, "status", "phase") == "Lost":
            raise Refusal(
                f'persistentvolumeclaim "{name(claim)}" bound to non-existent '
                f'persistentvolume "{claim["spec"]["volumeName"]}"'
            )
        if terminating(claim):
            raise Refusal(f'persistentvolumeclaim "{name(claim)}" is being deleted')
        claims.append(claim)
    if not all(_is_bound(claim) or _waits(snapshot, claim) for claim in claims):
        raise Refusal("pod has unbound immediate PersistentVolumeClaims")

    def reasons(node):
        found = []
        for volume in (_volume(snapshot, claim) for claim in claims if _is_bound(claim)):
            if volume is None:
                found = [
                    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
                ]
            elif not _reaches(node, volume):
                found = ["node(s) didn't match PersistentVolume's node affinity"]
            if found:
                break
        if bindings(snapshot, pod, node) is None:
            found.append("node(s) didn't find available persistent volumes to bind")
        return found

    return reasons


def bindings(snapshot, pod, node):
    """The volumes and claims as they are once the pod's waiting claims are served on `node`."""
    waiting = [claim for claim in _claims(snapshot, pod) if not _is_bound(claim)]
    changed, taken = [], set()
    for claim in sorted(waiting, key=_size):
        selected = annotations(claim).get(SELECTED_NODE)
        if selected not in (None, name(node)):
            return None
        if volume := None if selected else _best_volume(snapshot, claim, node, taken):
            taken.add(name(volume))
            reference = {"namespace": namespace(claim), "name": name(claim)}
            changed.append(volume | {"spec": volume["spec"] | {"claimRef": reference}})
            bound = claim | {"spec": claim["spec"] | {"volumeName": name(volume)}}
            changed.append(_annotated(bound, BIND_COMPLETED, "yes"))
        elif _can_provision(_storage_class(snapshot, claim), node):
            changed.append(_annotated(claim, SELECTED_NODE, name(node)))
        else:
            return None
    return changed


def volume_zone(snapshot, pod):
    wanted = []
    for claim in _claims(snapshot, pod):
        if _waits(snapshot, claim):
            continue
        if not (volume := _volume(snapshot, claim)):
            raise Refusal(_why_no_volume(snapshot, claim))
        wanted += [
            (key, value.split("__")) for key, value in labels(volume).items() if key in PLACES
        ]

    def elsewhere(node):
        own = labels(node)
        return any(key in own for key in PLACES) and any(
            own.get(key, own.get(PLACES[key])) not in values for key, values in wanted
        )

    return reason_if("node(s) had no available volume zone", elsewhere)


def _why_no_volume(snapshot, claim):
    if volume_name := claim["spec"].get("volumeName"):
        return f'persistentvolume "{volume_name}" not found'
    if not (class_name := claim["spec"].get("storageClassName")):
        return "PersistentVolumeClaim had no pv name and storageClass name"
    if not _storage_class(snapshot, claim):
        return f'storageclass.storage.k8s.io "{class_name}" not found'
    return "PersistentVolume had no name"


def _disks(pod):
    """(Disk, whether the pod must have it to itself) for the volumes written into the pod."""
    for volume in pod["spec"].get("volumes", []):
        if disk := volume.get("awsElasticBlockStore"):
            yield ("ebs", disk["volumeID"]), True
        elif disk := volume.get("gcePersistentDisk"):
            yield ("gce", disk["pdName"]), not disk.get("readOnly")
        elif disk := volume.get("iscsi"):
            yield ("iscsi", disk["iqn"]), not disk.get("readOnly")
        elif disk := volume.get("rbd"):
            for monitor in disk["monitors"]:
                yield (
                    ("rbd", monitor, disk.get("pool", "rbd"), disk["image"]),
                    not disk.get("readOnly"),
                )


def _claim_names(pod):
    return [
        volume["persistentVolumeClaim"]["claimName"]
        for volume in pod["spec"].get("volumes", [])
        if "persistentVolumeClaim" in volume
    ]


def _claims(snapshot, pod):
    for claim_name in _claim_names(pod):
        if not (claim := snapshot.get("PersistentVolumeClaim", claim_name, namespace(pod))):
            raise Refusal(f'persistentvolumeclaim "{claim_name}" not found')
        yield claim


def _attachments(snapshot, pod):
    """(Driver, volume) for each claim; one without a volume counts by its class."""
    found = set()
    for claim_name in _claim_names(pod):
        if not (claim := snapshot.get("PersistentVolumeClaim", claim_name, namespace(pod))):
            continue
        if volume := _volume(snapshot, claim):
            if csi := volume["spec"].get("csi"):
                found.add((csi["driver"], csi["volumeHandle"]))
        elif storage_class := _storage_class(snapshot, claim):
            found.add((storage_class["provisioner"], (namespace(claim), claim_name)))
    return found


def _volume(snapshot, claim):
    return snapshot.get("PersistentVolume", claim["spec"].get("volumeName"))


def _storage_class(snapshot, claim):
    return snapshot.get("StorageClass", claim["spec"].get("storageClassName")) or {}


def _is_bound(claim):
    return bool(claim["spec"].get("volumeName")) and BIND_COMPLETED in annotations(claim)


def _waits(snapshot, claim):
    mode = _storage_class(snapshot, claim).get("volumeBindingMode")
    return mode == "WaitForFirstConsumer" and not claim["spec"].get("volumeName")


def _size(claim):
    return thousandths(claim["spec"]["resources"]["requests"]["storage"])


def _capacity(volume):
    return thousandths(volume["spec"]["capacity"]["storage"])


def _reaches(node, volume):
    return matching.meets_node_selector(node, dig(volume, "spec", "nodeAffinity", "required"))


def _best_volume(snapshot, claim, node, taken):
    wishes, free = claim["spec"], []
    for volume in snapshot.all("PersistentVolume"):
        spec = volume["spec"]
        if (
            name(volume) in taken
            or terminating(volume)
            or _capacity(volume) < _size(claim)
            or spec.get("storageClassName") != wishes["storageClassName"]
            or spec.get("volumeMode", "Filesystem") != wishes.get("volumeMode", "Filesystem")
        ):
            continue
        if owner := spec.get("claimRef"):
            if (owner["namespace"], owner["name"]) == (namespace(claim), name(claim)):
                return volume if _reaches(node, volume) else None
        elif (
            dig(volume, "status", "phase") == "Available"
            and _reaches(node, volume)
            and matching.selects(wishes.get("selector", {}), labels(volume))
            and set(wishes["accessModes"]) <= set(spec["accessModes"])
        ):
            free.append(volume)
    return min(free, key=_capacity, default=None)


def _can_provision(storage_class, node):
    terms = storage_class.get("allowedTopologies")
    return storage_class["provisioner"] != "kubernetes.io/no-provisioner" and (
        not terms
        or any(
            all(
                labels(node).get(each["key"]) in each["values"]
                for each in term["matchLabelExpressions"]
            )
            for term in terms
        )
    )


def _annotated(claim, key, value):
    return claim | {
        "metadata": claim["metadata"] | {"annotations": annotations(claim) | {key: value}}
    }
