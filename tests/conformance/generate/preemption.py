"""Small, full clusters in which most probes fit only by evicting pods of lower priority."""

from tests.conformance.generate.cluster import manifest
from tests.conformance.generate.dice import Dice
from tests.conformance.generate.nodes import GPU, HOST, ZONE
from tests.conformance.generate.topology import APPS, REQUIRED
from tests.live.control_plane import Json

PRIORITIES = {"scavenger": -10, "low": 100, "medium": 1000, "high": 50000, "urgent": 1000000}
MIXES: list[list[str | None]] = [
    [None, "low"],
    [None, "scavenger", "low", "low", "medium", "medium", "high"],
    ["low", "low", "low", "medium", "patient"],
    [None, *PRIORITIES],
]


def cluster_and_probes(dice: Dice) -> tuple[list[Json], list[Json]]:
    items = [
        manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value)
        for name, value in PRIORITIES.items()
    ]
    if dice.chance(0.25):
        items[1]["globalDefault"] = True
    items.append(
        manifest(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            "patient",
            value=900000,
            preemptionPolicy="Never",
        )
    )
    items.append(manifest("v1", "Namespace", "shop"))
    # Distinct start times break every tie between victims and between nodes.
    minutes = dice.sample(range(600), 200)
    classes = dice.choice(MIXES)
    # Where CPU is to spare, host ports and anti-affinity make the victims.
    spare, conflicts = dice.one((0, 1), (0, 1), (1, 2), (4, 3))
    for index in range(dice.randint(3, 7)):
        cores = dice.one(2, 4, 4, 6)
        node = _node(dice, f"node-{index}", cores + spare)
        items.append(node)
        free = cores * 1000 - dice.one(0, 0, 0, 250, 500)
        while free > 0:
            cpu = min(free, dice.one(250, 500, 750, 1000, 1000, 1500, 2000))
            free -= cpu
            minute = minutes.pop()
            pod = _pod(
                dice,
                f"pod-{200 - len(minutes):02}",
                cpu,
                dice.choice(classes),
                0.06 * conflicts,
                0.16 * conflicts,
            )
            pod["spec"]["nodeName"] = node["metadata"]["name"]
            started = f"2025-03-01T{minute // 60:02}:{minute % 60:02}:00Z"
            items.append(pod | {"status": {"phase": "Running", "startTime": started}})
    running = [item for item in items if item["kind"] == "Pod"]
    items += [_budget(dice, index, running) for index in range(dice.one(0, 2, 3, 4, 5))]
    probes = [_probe(dice, f"probe-{index:02}", conflicts) for index in range(12)]
    return items, probes


def _node(dice: Dice, name: str, cores: int) -> Json:
    node = manifest(
        "v1",
        "Node",
        name,
        status={
            "allocatable": {
                "cpu": str(cores),
                "memory": dice.one("6Gi", "8Gi", "16Gi"),
                GPU: dice.one("0", "1", "2"),
                "pods": dice.one("110", "110", "110", "5"),
            }
        },
    )
    node["metadata"]["labels"] = {HOST: name, ZONE: dice.one("zone-a", "zone-b", "zone-c")}
    if dice.chance(0.12):
        node["spec"] = {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}
    return node


def _term(dice: Dice, key: str) -> Json:
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": dice.choice(APPS)}}}


def _pod(
    dice: Dice, name: str, cpu: int, priority_class: str | None, repelling: float, ports: float
) -> Json:
    container: Json = {
        "name": "main",
        "image": "registry.example/web:1.4",
        "resources": {
            "requests": {"cpu": f"{cpu}m", "memory": dice.one("256Mi", "512Mi", "1Gi", "2Gi")}
        },
    }
    if dice.chance(0.07):
        container["resources"]["limits"] = {GPU: "1"}
    if dice.chance(ports):
        container["ports"] = [{"containerPort": 80, "hostPort": 80}]
    pod = manifest(
        "v1",
        "Pod",
        name,
        "default" if dice.chance(0.85) else "shop",
        spec={"containers": [container]},
    )
    if dice.chance(0.93):
        pod["metadata"]["labels"] = {"app": dice.choice(APPS)}
    if priority_class:
        pod["spec"]["priorityClassName"] = priority_class
    if dice.chance(repelling):
        pod["spec"]["affinity"] = {
            "podAntiAffinity": {REQUIRED: [_term(dice, dice.one(HOST, HOST, HOST, ZONE))]}
        }
    return pod


def _probe(dice: Dice, name: str, conflicts: int) -> Json:
    priority_class = dice.choices(
        [None, "low", "medium", "high", "urgent", "patient"], [1, 1, 5, 6, 5, 1]
    )[0]
    pod = _pod(
        dice,
        name,
        dice.one(250, 600, 1000, 1000, 1500, 2000, 3000),
        priority_class,
        0.25 * conflicts,
        0.2 * conflicts,
    )
    spec = pod["spec"]
    if dice.chance(0.12):
        term = _term(dice, dice.one(HOST, ZONE))
        spec.setdefault("affinity", {})["podAffinity"] = {REQUIRED: [term]}
    if dice.chance(0.18):
        term = _term(dice, dice.one(HOST, ZONE))
        spec["topologySpreadConstraints"] = [
            {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **term}
        ]
    if dice.chance(0.1):
        spec["nodeSelector"] = {ZONE: dice.one("zone-a", "zone-b")}
    if dice.chance(0.3):
        spec["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]
    return pod


def _budget(dice: Dice, index: int, pods: list[Json]) -> Json:
    selectors: list[Json] = [
        {"selector": {"matchLabels": {"app": dice.choice(APPS)}}},
        {
            "selector": {
                "matchExpressions": [
                    {"key": "app", "operator": "NotIn", "values": dice.some(APPS, 2, 4)}
                ]
            }
        },
        {"selector": {}},
        {},
    ]
    selector = dice.choices(selectors, [10, 4, 1, 1])[0]
    status: Json = {"disruptionsAllowed": dice.one(0, 0, 0, 1, 1, 2), "observedGeneration": 1}
    if dice.chance(0.25):
        status["disruptedPods"] = {
            pod["metadata"]["name"]: "2025-03-01T12:00:00Z" for pod in dice.some(pods, 2, 6)
        }
    return manifest(
        "policy/v1",
        "PodDisruptionBudget",
        f"budget-{index}",
        "default" if dice.chance(0.9) else "shop",
        spec={"minAvailable": 1, **selector},
        status=status,
    )
