"""InterPodAffinity, from the pod's field or from the annotation that came before it."""

from tests.reference.scheduling.matching import selects
from tests.reference.scheduling.snapshot import (
    BETA_REGION,
    BETA_ZONE,
    HOSTNAME,
    PREFERRED,
    REGION,
    REQUIRED,
    ZONE,
    affinity,
    dig,
    is_annotated,
    labels,
    namespace,
)

FAILURE_DOMAINS = (HOSTNAME, ZONE, REGION, BETA_ZONE, BETA_REGION)
NOT_ATTRACTED = "node(s) didn't match pod affinity rules"
REPELS = "node(s) didn't match pod anti-affinity rules"
IS_REPELLED = "node(s) didn't satisfy existing pods anti-affinity rules"


def inter_pod_affinity(snapshot, pod, **_scoring):
    placed = snapshot.placed()
    terms = _terms(pod, "podAffinity", REQUIRED)
    groups = [[term] for term in terms] if is_annotated(pod) else [terms]
    attractions = [_attraction(snapshot, pod, group) for group in groups if group]
    avoided = [
        (term["topologyKey"], host)
        for term in _terms(pod, "podAntiAffinity", REQUIRED)
        for other, host in placed
        if _targets(snapshot, pod, term, other)
    ]
    forbidden = [
        (term["topologyKey"], host)
        for other, host in placed
        for term in _terms(other, "podAntiAffinity", REQUIRED)
        if _targets(snapshot, other, term, pod)
    ]

    def reasons(node):
        failed = {
            NOT_ATTRACTED: not all(attracts(node) for attracts in attractions),
            REPELS: any(_together(key, host, node) for key, host in avoided),
            IS_REPELLED: any(_together(key, host, node) for key, host in forbidden),
        }
        return [reason for reason in failed if failed[reason]]

    return reasons


def inter_pod_affinity_score(
    snapshot,
    pod,
    feasible,
    hard_pod_affinity_weight=1,
    ignore_preferred_terms_of_existing_pods=False,
    scale_from_zero=False,
    failure_domains=FAILURE_DOMAINS,
):
    own = _preferences(pod)
    if ignore_preferred_terms_of_existing_pods and not own:
        return None
    pulls = []
    for other, host in snapshot.placed():
        theirs = _preferences(other) + [
            (hard_pod_affinity_weight, term) for term in _terms(other, "podAffinity", REQUIRED)
        ]
        for holder, terms, target in ((pod, own, other), (other, theirs, pod)):
            for weight, term in terms:
                keys = _domain_keys(term, weight, host, failure_domains)
                if weight and keys is not None and _targets(snapshot, holder, term, target):
                    pulls.append((weight, keys, host))
    if not pulls:
        return None
    sums = [
        sum(
            weight
            for weight, keys, host in pulls
            if any(_together(key, host, node) for key in keys)
        )
        for node in feasible
    ]
    bounds = [*sums, 0] if scale_from_zero else sums
    low, span = min(bounds), max(bounds) - min(bounds)
    return [int(100 * ((each - low) / span)) if span else 0 for each in sums]


def _attraction(snapshot, pod, terms):
    """One pod must meet all of these terms."""
    keys = [term["topologyKey"] for term in terms]
    hosts = [
        host
        for other, host in snapshot.placed()
        if all(_targets(snapshot, pod, term, other) for term in terms)
    ]
    if all(_targets(snapshot, pod, term, pod) for term in terms):  # may it be the first of a group?
        if is_annotated(pod):
            if not hosts and all(keys):
                return lambda node: True
        elif not any(key in labels(host) for key in keys for host in hosts):
            return lambda node: all(key in labels(node) for key in keys)
    return lambda node: all(any(_together(key, host, node) for host in hosts) for key in keys)


def _terms(pod, kind, stage):
    return dig(affinity(pod), kind, stage, default=[])


def _preferences(pod):
    return [
        (sign * weighted["weight"], weighted["podAffinityTerm"])
        for kind, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for weighted in _terms(pod, kind, PREFERRED)
    ]


def _domain_keys(term, weight, host, failure_domains):
    """The labels by which nodes can share the term's domain with `host`; None if it has none."""
    if not term["topologyKey"] and weight < 0:
        return [key for key in failure_domains if labels(host).get(key)]
    return [term["topologyKey"]] if term["topologyKey"] in labels(host) else None


def _targets(snapshot, holder, term, pod):
    if not selects(term.get("labelSelector"), labels(pod)):
        return False
    listed, selector = term.get("namespaces"), term.get("namespaceSelector")
    if listed == [] and is_annotated(holder):
        return True
    if not listed and selector is None:
        return namespace(pod) == namespace(holder)
    # kube-scheduler 1.34 also tries the incoming pod's selector on no labels at all.
    if not holder["spec"].get("nodeName") and selects(selector, {}):
        return True
    return namespace(pod) in (listed or []) or selects(
        selector, snapshot.namespace_labels(namespace(pod))
    )


def _together(key, first, second):
    return key in labels(first) and labels(first)[key] == labels(second).get(key)
