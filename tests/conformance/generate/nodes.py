"""Random nodes, and the terms and tolerations with which pods choose among them."""

from tests.conformance.generate.dice import Dice
from tests.live.control_plane import Json

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
GPU, FPGA, HUGE = "nvidia.com/gpu", "example.com/fpga", "hugepages-2Mi"
MI = 2**20
LABELS = {
    ZONE: ["zone-a", "zone-b", "zone-c", "zone-d"],
    RACK: ["r1", "r2", "r3", "r4", "r5"],
    "disk": ["ssd", "hdd", "ssd", ""],
    "pool": ["general", "general", "batch", "edge"],
    "generation": ["3", "4", "5", "7", "10", "04", "new"],
}
TAINTS = [
    ("dedicated", "batch"),
    ("dedicated", "infra"),
    ("spot", "true"),
    ("maintenance", ""),
    ("example.com/slow", "disk"),
]
# A name has one size everywhere: otherwise the scheduler keeps whichever it happens to see first.
IMAGES = {
    "registry.example/web:1.4": 180 * MI,
    "registry.example/db:16": 640 * MI + 17,
    "registry.example/ml:latest": 2900 * MI,
    "registry.example:5000/tools:latest": 410 * MI,
    "docker.io/library/nginx:1.27": 190 * MI,
    "busybox:latest": 4 * MI,
    "registry.example/jvm@sha256:" + "5a" * 32: 1200 * MI,
}


def random_nodes(dice: Dice, count: int, blemish: float) -> list[Json]:
    """`blemish` is roughly the share of nodes with a taint, or without a topology label."""
    zones = LABELS[ZONE][: dice.randint(2, 4)]
    return [_node(dice, f"node-{index:02}", zones, blemish) for index in range(count)]


def _node(dice: Dice, name: str, zones: list[str], blemish: float) -> Json:
    labels = {"kubernetes.io/os": "linux"}
    if not dice.chance(blemish / 6):
        labels[HOST] = name if dice.chance(0.96) else "shared-host"
    if not dice.chance(blemish / 2):
        labels[ZONE] = dice.choice(zones) if dice.chance(0.98) else ""
    labels |= {
        key: dice.choice(values)
        for key, values in LABELS.items()
        if key != ZONE and dice.chance(0.82)
    }
    allocatable = {
        "cpu": dice.one("2", "3920m", "4", "7910m", "8", "8", "15.5", "16", "32"),
        "memory": dice.one("4Gi", "7901236Ki", "8G", "16Gi", "16Gi", "32795040Ki", "64Gi"),
        "pods": dice.one("110", "110", "110", "110", "110", "58", "29", "8", "6", "4"),
    }
    for resource, share, amounts in (
        ("ephemeral-storage", 0.88, ("10Gi", "47233297124", "100G")),
        (GPU, 0.45, ("0", "1", "2", "4", "8")),
        (FPGA, 0.4, ("1", "3", "10")),
        (HUGE, 0.5, ("0", "256Mi", "1Gi")),
    ):
        if dice.chance(share):
            allocatable[resource] = dice.choice(amounts)
    status: Json = {
        "capacity": {**allocatable, "cpu": "32", "memory": "68Gi"},
        "allocatable": allocatable,
        "conditions": [{"type": "Ready", "status": str(dice.chance(0.96))}],
        "images": [
            {"names": [image], "sizeBytes": IMAGES[image]}
            for image in dice.some(list(IMAGES), 0, 5)
        ],
    }
    if dice.chance(0.04):
        status["capacity"] = status.pop("allocatable")
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": _node_spec(dice, blemish),
        "status": status,
    }


def _node_spec(dice: Dice, blemish: float) -> Json:
    taints: dict[tuple[str, str], str] = {}
    if dice.chance(blemish):
        for key, value in dice.some(TAINTS, 1, 2):
            taints[key, dice.one("NoSchedule", "NoSchedule", "NoExecute")] = value
    if dice.chance(0.3):
        taints |= {(key, "PreferNoSchedule"): value for key, value in dice.some(TAINTS, 1, 3)}
    if dice.chance(0.05):
        key = dice.one("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
        taints[key, dice.one("NoExecute", "NoExecute", "NoSchedule")] = ""
    spec: Json = {}
    if dice.chance(blemish / 3):
        spec["unschedulable"] = True
        if dice.chance(0.6):
            taints["node.kubernetes.io/unschedulable", "NoSchedule"] = ""
    spec["taints"] = [
        {"key": key, "value": value, "effect": effect} for (key, effect), value in taints.items()
    ]
    return spec


def toleration(dice: Dice) -> Json:
    key, value = dice.choice([*TAINTS, ("node.kubernetes.io/unschedulable", "")])
    found: Json = dice.one(
        {"key": key, "value": value},
        {"key": key, "operator": "Equal", "value": value},
        {"key": key, "operator": "Exists"},
        {"key": key, "operator": "Exists"},
        {"key": key},
        {"operator": "Exists"},
    )
    if dice.chance(0.55):
        found["effect"] = dice.one("NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule")
        if found["effect"] == "NoExecute" and dice.chance(0.5):
            found["tolerationSeconds"] = dice.one(0, 60)
    return found


def node_affinity(dice: Dice, names: list[str], required: bool, preferred: bool) -> Json:
    affinity: Json = {}
    if required:
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {
            "nodeSelectorTerms": [_term(dice, names) for _ in range(dice.one(1, 1, 2, 2, 3))]
        }
    if required and dice.chance(0.12):  # the way a DaemonSet pins its pods
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {
            "nodeSelectorTerms": [
                {"matchFields": [_name_is("In", name)]}
                for name in dice.some([*names, "gone"], 2, 6)
            ]
        }
    if preferred:
        affinity["preferredDuringSchedulingIgnoredDuringExecution"] = [
            {"weight": dice.randint(1, 100), "preference": _term(dice, names)}
            for _ in range(dice.randint(1, 4))
        ]
    return affinity


def _term(dice: Dice, names: list[str]) -> Json:
    if dice.chance(0.06):
        return {}
    term: Json = {"matchExpressions": [_expression(dice) for _ in range(dice.one(1, 1, 1, 2))]}
    if dice.chance(0.15):
        term["matchFields"] = [_name_is(dice.one("In", "NotIn", "NotIn"), dice.choice(names))]
        if dice.chance(0.4):
            del term["matchExpressions"]
    return term


def _name_is(operator: str, name: str) -> Json:
    return {"key": "metadata.name", "operator": operator, "values": [name]}


def _expression(dice: Dice) -> Json:
    operator = dice.one("In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    if operator in ("Gt", "Lt"):
        return {"key": "generation", "operator": operator, "values": [dice.one("4", "5", "07")]}
    key = dice.choice(list(LABELS))
    if operator in ("Exists", "DoesNotExist"):
        return {"key": key, "operator": operator}
    values = dice.some(LABELS[key], 2, 3) if operator == "In" else dice.some(LABELS[key], 1, 2)
    return {"key": key, "operator": operator, "values": sorted(set(values))}
