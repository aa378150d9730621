"""PodTopologySpread."""

import math

from tests.reference.scheduling import matching
from tests.reference.scheduling.snapshot import (
    HOSTNAME,
    ZONE,
    controller,
    labels,
    namespace,
    terminating,
)

SKEWED = "node(s) didn't match pod topology spread constraints"
SYSTEM_DEFAULTS = [
    {"topologyKey": HOSTNAME, "maxSkew": 3, "whenUnsatisfiable": "ScheduleAnyway"},
    {"topologyKey": ZONE, "maxSkew": 5, "whenUnsatisfiable": "ScheduleAnyway"},
]
SPREADING_OWNERS = (
    ("v1", "ReplicationController"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
)


def topology_spread(snapshot, pod, default_constraints=None):
    constraints = _constraints(snapshot, pod, "DoNotSchedule", default_constraints)
    labelled = [node for node in snapshot.nodes if _has_keys(node, constraints)]
    counts = [_per_domain(snapshot, pod, constraint, labelled) for constraint in constraints]

    def reason(node, constraint, domains):
        if constraint["topologyKey"] not in labels(node):
            return f"{SKEWED} (missing required label)"
        least = min(domains.values()) if len(domains) >= constraint.get("minDomains", 1) else 0
        itself = matching.selects(constraint.get("labelSelector"), labels(pod))
        skew = domains.get(_domain(node, constraint), 0) + itself - least
        return SKEWED if skew > constraint["maxSkew"] else None

    def reasons(node):
        found = (reason(node, *pair) for pair in zip(constraints, counts, strict=True))
        return list(dict.fromkeys(filter(None, found)))

    return reasons


def topology_spread_score(snapshot, pod, feasible, default_constraints=None):
    if not (constraints := _constraints(snapshot, pod, "ScheduleAnyway", default_constraints)):
        return None
    lenient = default_constraints is None and not pod["spec"].get("topologySpreadConstraints")

    def counts(node):
        return lenient or _has_keys(node, constraints)

    scored = list(filter(counts, feasible))
    costs = [0.0] * len(scored)
    for constraint in constraints:
        if constraint["topologyKey"] == HOSTNAME:
            size, peers = len(scored), [_peers(snapshot, pod, constraint, node) for node in scored]
        else:
            domains = _per_domain(snapshot, pod, constraint, filter(counts, snapshot.nodes))
            size = len({_domain(node, constraint) for node in scored})
            peers = [domains.get(_domain(node, constraint), 0) for node in scored]
        for index, node in enumerate(scored):
            if constraint["topologyKey"] in labels(node):
                costs[index] += peers[index] * math.log(size + 2) + (constraint["maxSkew"] - 1)
    rounded = [math.floor(cost + 0.5) for cost in costs]
    low, high = min(rounded, default=0), max(rounded, default=0)
    scores = (100 * (high + low - cost) // high if high else 100 for cost in rounded)
    return [next(scores) if counts(node) else 0 for node in feasible]


def _constraints(snapshot, pod, mode, defaults):
    if not (constraints := pod["spec"].get("topologySpreadConstraints")):
        selector = _default_selector(snapshot, pod)
        defaults = SYSTEM_DEFAULTS if defaults is None else defaults
        constraints = (
            []
            if matching.is_empty(selector)
            else [each | {"labelSelector": selector} for each in defaults]
        )
    return [each for each in constraints if each["whenUnsatisfiable"] == mode]


def _default_selector(snapshot, pod):
    """What the pod's Services and its controlling owner all ask for."""
    pairs, expressions = {}, []
    for selector in matching.selectors_over(snapshot, pod, "Service"):
        pairs |= selector["matchLabels"]
    reference = controller(pod)
    spreads = reference and (reference["apiVersion"], reference["kind"]) in SPREADING_OWNERS
    if owner := spreads and snapshot.get(reference["kind"], reference["name"], namespace(pod)):
        selector = owner["spec"]["selector"]
        if owner["kind"] == "ReplicationController":
            pairs |= selector
        else:
            expressions = selector.get("matchExpressions", []) + [
                {"key": key, "operator": "In", "values": [value]}
                for key, value in selector.get("matchLabels", {}).items()
            ]
    return {"matchLabels": pairs, "matchExpressions": expressions}


def _has_keys(node, constraints):
    return all(constraint["topologyKey"] in labels(node) for constraint in constraints)


def _domain(node, constraint):
    return labels(node).get(constraint["topologyKey"], "")


def _per_domain(snapshot, pod, constraint, nodes):
    domains = {}
    for node in nodes:
        if constraint.get("nodeAffinityPolicy") != "Ignore" and not matching.suits(pod, node):
            continue
        if constraint.get("nodeTaintsPolicy") == "Honor" and matching.untolerated(pod, node):
            continue
        domain = _domain(node, constraint)
        domains[domain] = domains.get(domain, 0) + _peers(snapshot, pod, constraint, node)
    return domains


def _peers(snapshot, pod, constraint, node):
    selector = constraint.get("labelSelector")
    if matching.is_empty(selector):
        return 0
    return sum(
        namespace(other) == namespace(pod)
        and not terminating(other)
        and matching.selects(selector, labels(other))
        for other in snapshot.pods_on(node)
    )
