"""Pieces of the classic suite's objects; `names` are the priorities of the case's Policy."""

import uuid

from tests.conformance.generate.cluster import manifest
from tests.conformance.generate.dice import Dice
from tests.live.control_plane import Json

Labels = dict[str, str]
APPS = ("web", "api", "db", "cache")
BETA, STABLE = "failure-domain.beta.kubernetes.io/", "topology.kubernetes.io/"
CPU, MEMORY = (2000, 4000, 8000, 16000), (4096, 8192, 16384, 32768)  # millicores, MiB


def services(dice: Dice, names: list[str], space: str) -> list[Json]:
    selectors = [
        dice.one({"app": app}, {"app": app}, {"app": app, "track": "stable"})
        for app in APPS
        if dice.chance(0.75)
    ]
    if "serviceAntiAffinity" not in names:  # it reads one Service, and any one at that
        selectors += dice.some(({"tier": "front"}, {"track": "canary"}), 0, 2)
    return [
        manifest(
            "v1",
            "Service",
            f"service-{i}",
            space,
            spec={"ports": [{"port": 80}], **({"selector": selector} if selector else {})},
        )
        for i, selector in enumerate([*selectors, None])
    ]


def controller(dice: Dice, space: str, app: str) -> Json:
    kind = dice.one("ReplicationController", "ReplicaSet", "ReplicaSet", "StatefulSet")
    labels = {"app": app, "track": "stable", "tier": "front"}
    selector: Json = {
        key: labels[key] for key in dice.one(["app"], ["app"], ["app", "track"], ["app", "tier"])
    }
    if kind != "ReplicationController":
        selector = dice.one(
            {"matchLabels": selector},
            {"matchLabels": selector},
            {"matchExpressions": [expression("app", "In", app, dice.one(*APPS))]},
            {
                "matchLabels": {"app": app},
                "matchExpressions": [
                    dice.one(expression("track", "NotIn", "canary"), expression("tier", "Exists"))
                ],
            },
        )
    spec: Json = {
        "selector": selector,
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container()]}},
    }
    if kind == "StatefulSet":
        spec["serviceName"] = app
    return manifest(
        "v1" if kind == "ReplicationController" else "apps/v1", kind, app, space, spec=spec
    )


def zone_labels(dice: Dice, style: str) -> Labels:
    def place(prefix: str) -> Labels:
        return {
            f"{prefix}region": dice.one("east", "east", "east", "west"),
            f"{prefix}zone": dice.one("a", "b", "c"),
        }

    if style != "mixed":
        return {} if style == "none" else place(BETA if style == "beta" else STABLE)
    both = place(BETA) | place(STABLE)
    return dict(dice.one({}, place(BETA), place(STABLE), both, dice.some(list(both.items()), 1, 2)))


def reference(owner: Json) -> Json:
    """The UID is made up: the scheduler compares it only with a node's annotation."""
    kind, metadata = owner["kind"], owner["metadata"]
    uid = uuid.uuid5(uuid.NAMESPACE_URL, f"{metadata['namespace']}/{metadata['name']}")
    return {
        "apiVersion": owner["apiVersion"],
        "kind": kind,
        "name": metadata["name"],
        "uid": str(uid),
        "controller": True,
    }


def port(dice: Dice) -> Json:
    return {
        "containerPort": 80,
        "hostPort": dice.one(8080, 9090),
        "protocol": dice.one("TCP", "TCP", "UDP"),
    }


def pod_affinity(dice: Dice, kind: str, key: str) -> Json:
    return {
        kind: {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                {
                    "labelSelector": {"matchLabels": {"app": dice.one(*APPS)}},
                    "topologyKey": key,
                }
            ]
        }
    }


def sized(dice: Dice, names: list[str], name: str) -> Json:
    requests, limits = {}, {}
    limited = 0.6 if "ResourceLimitsPriority" in names else 0.15
    for resource, unit, sizes in (("cpu", "m", CPU), ("memory", "Mi", MEMORY)):
        if dice.chance(limited):
            limit = dice.one(*sizes) // dice.one(1, 1, 2) + dice.one(0, 0, 1)
            limits[resource] = f"{limit}{unit}"
        if dice.chance(0.9 if resource in limits else 0.6):
            requests[resource] = f"{sizes[0] // dice.one(2, 4, 16)}{unit}"
    resources = {
        key: value for key, value in {"requests": requests, "limits": limits}.items() if value
    }
    return container(name) | ({"resources": resources} if resources else {})


def container(name: str = "main") -> Json:
    return {"name": name, "image": "app:1"}


def expression(key: str, operator: str, *values: str) -> Json:
    listed = {"values": sorted(set(values))} if values else {}
    return {"key": key, "operator": operator, **listed}
