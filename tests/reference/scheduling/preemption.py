"""The node and the victims that kube-scheduler would choose; ties go to the first name."""

import copy
from datetime import datetime

from tests.reference.scheduling import node_rules, pod_affinity, topology_spread, volume_rules
from tests.reference.scheduling.filtering import Filters
from tests.reference.scheduling.matching import is_empty, selects
from tests.reference.scheduling.snapshot import dig, labels, lasting_containers, name, namespace

CURABLE = (
    "Too many pods",
    node_rules.PORTS_TAKEN,
    pod_affinity.REPELS,
    pod_affinity.IS_REPELLED,
    topology_spread.SKEWED,
    volume_rules.CLAIM_IN_USE,
    volume_rules.DISK_IN_USE,
    volume_rules.TOO_MANY_VOLUMES,
)
NOT_STARTED = "9999-01-01T00:00:00Z"


def choose(profile, snapshot, pod):
    if pod["spec"]["preemptionPolicy"] == "Never":
        return None
    filters, candidates = Filters(profile, snapshot, pod), []
    for node in snapshot.nodes:
        if all(
            reason in CURABLE or reason.startswith("Insufficient")
            for reason in filters.first_reasons(node)
        ):
            victims, violations = _victims(profile, snapshot, pod, node)
            if victims:
                candidates.append((_harm(victims, violations), name(node), victims))
    if not candidates:
        return None
    _, host, victims = min(candidates)
    return {"node": host, "victims": sorted(f"{namespace(each)}/{name(each)}" for each in victims)}


def _victims(profile, snapshot, pod, node):
    def fits_without(pods):
        return not Filters(profile, snapshot.minus(*pods), pod).first_reasons(node)

    lower = sorted(
        (other for other in snapshot.pods_on(node) if _priority(other) < _priority(pod)),
        key=lambda other: (-_priority(other), _started(other)),
    )
    freed = {port for other in lower for port in node_rules.host_ports(other)}
    snapshot = snapshot.plus(
        *(_without_ports(other, freed) for other in snapshot.pods_on(node) if other not in lower)
    )
    if not lower or not fits_without(lower):
        return [], 0
    guarded, victims = _guarded(snapshot, lower), lower
    for spared in guarded + [other for other in lower if other not in guarded]:
        if fits_without(fewer := [other for other in victims if other is not spared]):
            victims = fewer
    return victims, sum(other in guarded for other in victims)


def _without_ports(pod, freed):
    """kube-scheduler keeps a node's ports as a set: one holder's removal frees a port for all."""
    pod = copy.deepcopy(pod)
    for container in lasting_containers(pod):
        container["ports"] = [
            port for port in container.get("ports", []) if node_rules.host_port(port) not in freed
        ]
    return pod


def _guarded(snapshot, pods):
    """Those whose eviction, in this order, would overdraw a disruption budget."""
    left, guarded = {}, []
    for pod in pods:
        overdraws = False
        for budget in snapshot.all("PodDisruptionBudget", namespace(pod)) if labels(pod) else []:
            selector, key = budget["spec"].get("selector"), (namespace(budget), name(budget))
            counted = name(pod) in dig(budget, "status", "disruptedPods", default={})
            if not is_empty(selector) and selects(selector, labels(pod)) and not counted:
                left[key] = left.get(key, budget["status"]["disruptionsAllowed"]) - 1
                overdraws |= left[key] < 0
        guarded += [pod] * overdraws
    return guarded


def _harm(victims, violations):
    """Less is better. The first victim is the oldest of those with the highest priority."""
    summed = sum(_priority(victim) + 2**31 for victim in victims)
    return violations, _priority(victims[0]), summed, len(victims), -_started(victims[0])


def _priority(pod):
    return pod["spec"].get("priority", 0)


def _started(pod):
    return datetime.fromisoformat(dig(pod, "status", "startTime", default=NOT_STARTED)).timestamp()
