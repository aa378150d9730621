"""Random clusters with probes, mixing everything but volumes and priorities."""

from collections.abc import Callable

from tests.conformance.generate import topology
from tests.conformance.generate.containers import add_pod_level_resources, containers
from tests.conformance.generate.dice import Dice
from tests.conformance.generate.nodes import (
    HOST,
    LABELS,
    RACK,
    ZONE,
    node_affinity,
    random_nodes,
    toleration,
)
from tests.conformance.generate.topology import APPS, NAMESPACES, PREFERRED, REQUIRED
from tests.live.control_plane import Json

# feature: (its share of the bound pods, its share of the probes), before each case's own emphasis
SHARES = {
    "ports": (0.2, 0.2),
    "selector": (0.03, 0.08),
    "required nodes": (0.03, 0.17),
    "preferred nodes": (0.03, 0.4),
    "tolerations": (0.15, 0.5),
    "affinity": (0.08, 0.1),
    "anti-affinity": (0.07, 0.15),
    "preferred pods": (0.12, 0.25),
    "spread": (0.04, 0.34),
    "runtime": (0.06, 0.08),
    "pod resources": (0.06, 0.1),
}
OWNERS = {
    "web": "ReplicaSet",
    "api": "ReplicaSet",
    "db": "StatefulSet",
    "cache": "ReplicationController",
    "worker": "Job",
}


def cluster_and_probes(dice: Dice) -> tuple[list[Json], list[Json]]:
    count = round(dice.triangular(6, 30, 19))
    nodes = random_nodes(dice, count, dice.one(0.05, 0.1, 0.22))
    names = [node["metadata"]["name"] for node in nodes]
    emphasis = {feature: dice.one(0.3, 1, 1, 1.8) for feature in SHARES}
    limited = dice.one(None, "lab", "shop")
    items = [*nodes, *_surroundings(dice, limited)]
    shares = [
        {feature: pair[side] * emphasis[feature] for feature, pair in SHARES.items()}
        for side in (0, 1)
    ]
    popularity = [dice.one(0.2, 1, 1, 1, 3) for _ in names]
    for index in range(min(120, int(len(nodes) * dice.uniform(2, 5.5)))):
        pod = _pod(dice, f"pod-{index:03}", names, shares[0], dice.one(7, 10, 12, 14), limited)
        items.append(_place(dice, pod, dice.choices(names, popularity)[0]))
    sizes = (7, 10, 11, 12, 15, 20)
    probes = [
        _pod(dice, f"probe-{index:02}", names, shares[1], dice.choice(sizes), limited)
        for index in range(25)
    ]
    return items, probes


def manifest(
    version: str, kind: str, name: str, namespace: str | None = None, /, **body: object
) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **body}


def _surroundings(dice: Dice, limited: str | None) -> list[Json]:
    items = [
        manifest(
            "node.k8s.io/v1",
            "RuntimeClass",
            "sandbox",
            handler="sandbox",
            overhead={
                "podFixed": {"cpu": dice.one("250m", "1"), "memory": dice.one("120Mi", "1Gi")}
            },
        ),
        manifest(
            "node.k8s.io/v1",
            "RuntimeClass",
            "micro-vm",
            handler="vm",
            overhead={"podFixed": {"memory": "350Mi"}},
            scheduling={
                "nodeSelector": {"pool": "general"},
                "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            },
        ),
    ]
    if limited:
        items.append(
            manifest(
                "v1",
                "LimitRange",
                "defaults",
                limited,
                spec={
                    "limits": [
                        {
                            "type": "Container",
                            **dice.one(
                                {"defaultRequest": {"cpu": "400m", "memory": "700Mi"}},
                                {
                                    "defaultRequest": {"memory": "1Gi"},
                                    "default": {"ephemeral-storage": "3Gi"},
                                },
                                {
                                    "defaultRequest": {"cpu": "150m"},
                                    "max": {"ephemeral-storage": "20Gi"},
                                },
                                {
                                    "defaultRequest": {"cpu": "600m", "memory": "300M"},
                                    "default": {"cpu": "12", "memory": "24Gi"},
                                },
                            ),
                        }
                    ]
                },
            )
        )
    for namespace, labels in NAMESPACES.items():
        items.append(manifest("v1", "Namespace", namespace))
        items[-1]["metadata"]["labels"] = labels
        items += [
            _owner(dice, app, namespace)
            for app in APPS
            if OWNERS[app] != "Job" and dice.chance(0.7)
        ]
        for index in range(dice.randint(0, 3)):
            app = dice.choice(APPS)
            items.append(
                manifest(
                    "v1",
                    "Service",
                    f"service-{index}",
                    namespace,
                    spec={
                        "clusterIP": "None",
                        "ports": [{"port": 80}],
                        **dice.one(
                            {"selector": {"app": app}},
                            {"selector": {"app": app}},
                            {"selector": {"app": app}},
                            {"selector": {"tier": "front"}},
                            {"selector": {"app": app, "revision": "v1"}},
                            {},
                        ),
                    },
                )
            )
    return items


def _owner(dice: Dice, app: str, namespace: str) -> Json:
    labels = {"app": app} | ({"revision": "v2"} if dice.chance(0.2) else {})
    spec: Json = {
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "main", "image": app}]},
        },
    }
    if OWNERS[app] == "ReplicationController":
        return manifest("v1", OWNERS[app], app, namespace, spec=spec | {"selector": labels})
    if dice.chance(0.3):
        spec["selector"] = {
            "matchExpressions": [
                {"key": "app", "operator": "In", "values": sorted({app, dice.choice(APPS)})}
            ]
        }
    return manifest("apps/v1", OWNERS[app], app, namespace, spec=spec)


def _pod(
    dice: Dice,
    name: str,
    nodes: list[str],
    shares: dict[str, float],
    size: int,
    limited: str | None,
) -> Json:
    def has(feature: str) -> bool:
        return dice.chance(shares[feature])

    namespace = dice.one("default", "default", "default", "default", "shop", "shop", "lab")
    labels = topology.pod_labels(dice)
    if "app" in labels and dice.chance(0.05):
        labels["app"] = f"first-of-{name}"
    app = labels.get("app", "web")
    spec = containers(dice, size, shares["ports"])
    if has("pod resources") and namespace != limited:
        add_pod_level_resources(dice, spec)
    if has("selector"):
        spec["nodeSelector"] = {
            key: dice.choice(LABELS[key][:2])
            for key in dice.sample([ZONE, "disk"], dice.one(1, 1, 1, 2))
        }
    if has("runtime"):
        spec["runtimeClassName"] = dice.one("sandbox", "sandbox", "micro-vm")
    if has("tolerations"):
        spec["tolerations"] = [toleration(dice) for _ in range(dice.randint(1, 3))]
    if has("spread"):
        spec["topologySpreadConstraints"] = topology.spread_constraints(dice, app)
    if affinity := _affinity(dice, app, nodes, has):
        spec["affinity"] = affinity
    pod = manifest("v1", "Pod", name, namespace, spec=spec)
    pod["metadata"]["labels"] = labels
    if app in OWNERS and "app" in labels and dice.chance(0.6):
        version = {"ReplicationController": "v1", "Job": "batch/v1"}.get(OWNERS[app], "apps/v1")
        pod["metadata"]["ownerReferences"] = [
            {
                "apiVersion": version,
                "kind": OWNERS[app],
                "name": app,
                "uid": f"uid-of-{app}",
                "controller": dice.chance(0.9),
            }
        ]
    return pod


def _affinity(dice: Dice, app: str, nodes: list[str], has: Callable[[str], bool]) -> Json:
    affinity: Json = {
        "podAffinity": {},
        "podAntiAffinity": {},
        "nodeAffinity": node_affinity(dice, nodes, has("required nodes"), has("preferred nodes")),
    }
    if has("affinity") or (app not in APPS and dice.chance(0.6)):
        affinity["podAffinity"][REQUIRED] = [
            topology.affinity_term(dice, app, [HOST, ZONE, ZONE, RACK], own=0.75)
            for _ in range(dice.one(1, 1, 1, 1, 2))
        ]
    if has("anti-affinity"):
        affinity["podAntiAffinity"][REQUIRED] = [
            topology.affinity_term(dice, app, [HOST, HOST, HOST, RACK, RACK, ZONE], own=0.5)
            for _ in range(dice.one(1, 1, 2))
        ]
    for kind in ("podAffinity", "podAntiAffinity"):
        if has("preferred pods"):
            affinity[kind][PREFERRED] = topology.weighted_terms(dice, app)
    return {kind: rules for kind, rules in affinity.items() if rules}


def _place(dice: Dice, pod: Json, node: str) -> Json:
    """Bind a pod whether or not it fits, and give it a point in its life."""
    fate = dice.choices(
        ["Running", "Pending", "Succeeded", "Failed", "terminating", "unbound"],
        [70, 10, 4, 4, 8, 4],
    )[0]
    if fate == "unbound":
        pod["spec"]["schedulerName"] = "another-scheduler"
        return pod
    pod["spec"]["nodeName"] = node if dice.chance(0.99) else "removed-node"
    if fate == "terminating":
        pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    if fate != "Pending":
        pod["status"] = {"phase": "Running" if fate == "terminating" else fate}
    return pod
