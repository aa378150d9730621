"""What the API server does to a pod before the scheduler sees it."""

import json

from tests.reference.scheduling import amounts
from tests.reference.scheduling.snapshot import PREFERRED, REQUIRED, dig, labels, namespace

TOLERATED_FOR_A_WHILE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def admitted(snapshot, submitted):
    pod = json.loads(json.dumps(submitted))  # unlike deepcopy, this parts what was shared
    spec = pod["spec"]
    containers = spec["containers"] + spec.get("initContainers", [])
    for container in containers:
        resources = container.setdefault("resources", {})
        resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})
        for port in container.get("ports", []) if spec.get("hostNetwork") else []:
            port.setdefault("hostPort", port["containerPort"])
    _default_pod_level_requests(pod)
    for limit_range in snapshot.all("LimitRange", namespace(pod)):
        _apply_limit_range(limit_range, containers)
    _add_tolerations(spec)
    _resolve_priority(snapshot, spec)
    _apply_runtime_class(snapshot, spec)
    _merge_label_keys(pod)
    return pod


def _default_pod_level_requests(pod):
    if limits := dig(pod, "spec", "resources", "limits"):
        resources = pod["spec"]["resources"]
        summed = {
            resource: f"{amount}m"
            for resource, amount in amounts.of_containers(pod).items()
            if resource in ("cpu", "memory")
        }
        resources["requests"] = limits | summed | resources.get("requests", {})


def _apply_limit_range(limit_range, containers):
    for entry in limit_range["spec"]["limits"]:
        limits = entry.get("max", {}) | entry.get("default", {})
        requests = entry.get("min", {}) | limits | entry.get("defaultRequest", {})
        for container in containers if entry["type"] == "Container" else []:
            resources = container["resources"]
            resources["limits"] = limits | resources.get("limits", {})
            resources["requests"] = requests | resources["requests"]


def _add_tolerations(spec):
    tolerations = spec.setdefault("tolerations", [])
    for key in TOLERATED_FOR_A_WHILE:
        if not any(
            own.get("key", "") in ("", key) and own.get("effect", "") in ("", "NoExecute")
            for own in tolerations
        ):
            tolerations.append({"key": key, "operator": "Exists", "effect": "NoExecute"})


def _resolve_priority(snapshot, spec):
    if "priorityClassName" in spec:
        found = snapshot.get("PriorityClass", spec["priorityClassName"])
    else:
        found = next(
            (each for each in snapshot.all("PriorityClass") if each.get("globalDefault")), {}
        )
    spec.setdefault("priority", found.get("value", 0))
    spec.setdefault("preemptionPolicy", found.get("preemptionPolicy", "PreemptLowerPriority"))


def _apply_runtime_class(snapshot, spec):
    if runtime := snapshot.get("RuntimeClass", spec.get("runtimeClassName")):
        spec["overhead"] = dig(runtime, "overhead", "podFixed", default={})
        spec.setdefault("nodeSelector", {}).update(
            dig(runtime, "scheduling", "nodeSelector", default={})
        )
        spec["tolerations"] += dig(runtime, "scheduling", "tolerations", default=[])


def _merge_label_keys(pod):
    terms = list(pod["spec"].get("topologySpreadConstraints", []))
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = dig(pod, "spec", "affinity", kind, default={})
        terms += rules.get(REQUIRED, []) + [
            weighted["podAffinityTerm"] for weighted in rules.get(PREFERRED, [])
        ]
    for term in terms:
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
            for key in term.get(field, []):
                if key in labels(pod) and "labelSelector" in term:
                    term["labelSelector"].setdefault("matchExpressions", []).append(
                        {"key": key, "operator": operator, "values": [labels(pod)[key]]}
                    )
