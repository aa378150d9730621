"""The plugins that Kubernetes removed after 1.17, and NetworkSpread."""

import ipaddress
import json
from collections import Counter

from tests.reference.scheduling import amounts
from tests.reference.scheduling.matching import selectors_over, selects
from tests.reference.scheduling.node_rules import reason_if
from tests.reference.scheduling.snapshot import (
    BETA_REGION,
    BETA_ZONE,
    REGION,
    ZONE,
    Undecided,
    annotations,
    controller,
    dig,
    labels,
    namespace,
    terminating,
)

AVOID = "scheduler.alpha.kubernetes.io/preferAvoidPods"
SELECTING_KINDS = ("Service", "ReplicationController", "ReplicaSet", "StatefulSet")
ZONE_WEIGHT = 2.0 / 3.0


def selector_spread_score(snapshot, pod, feasible, match="all", zones=True):
    selectors = selectors_over(snapshot, pod, *SELECTING_KINDS)
    counts = [
        _peers(snapshot, pod, node, selectors, all if match == "all" else any) for node in feasible
    ]
    in_zones = _totals(map(_zone, feasible), counts)
    in_zones.pop(None, None)

    def score(node, count):
        on_node = _emptiness(count, max(counts))
        if not zones or _zone(node) is None:
            return int(on_node)
        in_zone = _emptiness(in_zones[_zone(node)], max(in_zones.values()))
        return int(on_node * (1.0 - ZONE_WEIGHT) + ZONE_WEIGHT * in_zone)

    return [score(node, count) for node, count in zip(feasible, counts, strict=True)]


def service_anti_affinity_score(snapshot, pod, feasible, label):
    keys = [label] if isinstance(label, str) else label
    service = selectors_over(snapshot, pod, "Service")[:1]
    counts = [_peers(snapshot, pod, node, service, all) for node in feasible]
    scores = [0.0] * len(feasible)
    for key in keys:
        values = [labels(node).get(key) for node in feasible]
        totals = _totals(values, counts)
        for index, value in enumerate(values):
            if value is not None:
                scores[index] += _emptiness(totals[value], sum(counts)) / len(keys)
    return [int(score) for score in scores]


def network_spread_score(snapshot, pod, feasible, prefix=24, prefix6=64):
    def subnet(node):
        listed = dig(node, "status", "addresses", default=[])
        for kind in ("InternalIP", "LegacyHostIP"):
            for entry in listed:
                if entry["type"] == kind:
                    length = prefix6 if ":" in entry["address"] else prefix
                    return ipaddress.ip_network((entry["address"], length), strict=False)
        return None

    selectors = selectors_over(snapshot, pod, *SELECTING_KINDS)
    counts = [_peers(snapshot, pod, node, selectors, any) for node in snapshot.nodes]
    totals = _totals(map(subnet, snapshot.nodes), counts)
    most = max(totals.values())
    return [100 * (most - totals[subnet(node)]) // most if most else 100 for node in feasible]


def service_affinity(snapshot, pod, **arguments):
    keys, own = arguments["labels"], pod["spec"].get("nodeSelector", {})
    hosts = [
        host
        for other, host in snapshot.placed()
        if namespace(other) == namespace(pod) and labels(pod).items() <= labels(other).items()
    ]
    if not (hosts and selectors_over(snapshot, pod, "Service")):
        hosts = [{"metadata": {}}]
    wanted, *others = (
        {key: value for key, value in (labels(host) | own).items() if key in keys} for host in hosts
    )
    if any(other != wanted for other in others):
        raise Undecided("the pod's peers are on nodes that disagree")
    return reason_if(
        "node(s) didn't match service affinity",
        lambda node: not wanted.items() <= labels(node).items(),
    )


def node_label(snapshot, pod, present=(), absent=()):
    return reason_if(
        "node(s) didn't have the requested labels",
        lambda node: not all(_wishes_met(node, present, absent)),
    )


def node_label_score(snapshot, pod, feasible, present=(), absent=()):
    wishes = [_wishes_met(node, present, absent) for node in feasible]
    return [100 * sum(met) // len(met) for met in wishes]


def prefer_avoid_pods_score(snapshot, pod, feasible):
    owner = controller(pod)

    def avoids(node):
        entries = json.loads(annotations(node).get(AVOID, "{}")).get("preferAvoidPods", [])
        avoided = (entry["podSignature"]["podController"] for entry in entries)
        return any((each["kind"], each["uid"]) == (owner["kind"], owner["uid"]) for each in avoided)

    replicated = owner and owner["kind"] in ("ReplicationController", "ReplicaSet")
    return [0 if replicated and avoids(node) else 100 for node in feasible]


def resource_limits_score(snapshot, pod, feasible):
    limits = amounts.limits(pod)
    return [
        int(
            any(
                0 < limits[resource] <= amounts.allocatable(node)[resource]
                for resource in ("cpu", "memory")
            )
        )
        for node in feasible
    ]


def _peers(snapshot, pod, node, selectors, combine):
    return sum(
        bool(selectors)
        and namespace(other) == namespace(pod)
        and not terminating(other)
        and combine(selects(selector, labels(other)) for selector in selectors)
        for other in snapshot.pods_on(node)
    )


def _totals(groups, counts):
    totals = Counter()
    for group, count in zip(groups, counts, strict=True):
        totals[group] += count
    return totals


def _emptiness(count, most):
    return 100 * ((most - count) / most) if most else 100.0


def _zone(node):
    own = labels(node)
    halves = tuple(
        own.get(beta, own.get(key, "")) for beta, key in ((BETA_REGION, REGION), (BETA_ZONE, ZONE))
    )
    return halves if any(halves) else None


def _wishes_met(node, present, absent):
    return [key in labels(node) for key in present] + [key not in labels(node) for key in absent]
