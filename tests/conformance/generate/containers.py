"""Random containers: their images, resources and host ports."""

from tests.conformance.generate.dice import Dice
from tests.conformance.generate.nodes import FPGA, GPU, HUGE, IMAGES
from tests.live.control_plane import Json

# Each list ascends, so that a later amount is a valid limit for an earlier one.
AMOUNTS: dict[str, list[str | float]] = {
    "cpu": [
        "0",
        "1500u",
        "10m",
        "0.05",
        "100m",
        "0.1234",
        "250m",
        ".3",
        "333m",
        0.5,
        "750m",
        1,
        "1100m",
        "1.5",
        "2e0",
        "2500m",
        "3",
        "+4",
        "6000m",
        "12",
    ],
    "memory": [
        "0",
        "1e6",
        "32Mi",
        "64M",
        "100Mi",
        "129e6",
        134217728,
        "200000Ki",
        "0.3Gi",
        "500M",
        "512Mi",
        "1G",
        "1Gi",
        "1.5Gi",
        "2048Mi",
        "3E9",
        "4Gi",
        "6500000k",
        "12Gi",
        "0.02Ti",
    ],
}
RARER: list[tuple[str, list[str]]] = [
    (GPU, ["0", "1", "1", "2", "4"]),
    (FPGA, ["1", "2", "3000m"]),
    (HUGE, ["64Mi", "128Mi", "512Mi"]),
    ("ephemeral-storage", ["500Mi", "2Gi", "8G", "20Gi"]),
]
SPELLINGS = [
    *IMAGES,
    "registry.example/ml",
    "registry.example:5000/tools",
    "nginx:1.27",
    "busybox",
    "registry.example/web:2.0",
    "registry.example/absent:1",
]


def containers(dice: Dice, size: int, ports: float) -> Json:
    """The part of a pod's spec that describes them. `size`, up to 20, bounds the amounts."""
    spec: Json = {
        "containers": [
            _container(dice, f"main-{index}", size) for index in range(dice.one(1, 1, 1, 2, 2, 3))
        ]
    }
    if dice.chance(0.28):
        spec["initContainers"] = [
            _container(dice, f"init-{index}", size + 1)
            | ({"restartPolicy": "Always"} if dice.chance(0.45) else {})
            for index in range(dice.randint(1, 3))
        ]
    if dice.chance(ports):
        _add_ports(dice, spec)
    return spec


def add_pod_level_resources(dice: Dice, spec: Json) -> None:
    """Pod-level amounts must cover the containers', so this makes those small."""
    for container in [*spec["containers"], *spec.get("initContainers", [])]:
        container["resources"] = dice.one(
            {},
            {},
            {"requests": {"cpu": "50m"}},
            {"requests": {"memory": "48Mi"}},
            {"limits": {"cpu": "80m", "memory": "64Mi"}},
            {"limits": {FPGA: "1"}},
        )
    amounts = {"cpu": dice.one("500m", "1", "1700m", "3"), "memory": dice.one("400Mi", "1Gi", "5G")}
    spec["resources"] = {
        kind: {name: amounts[name] for name in dice.some(list(amounts), 1, 2)}
        for kind in dice.one(["requests"], ["requests"], ["limits"], ["requests", "limits"])
    }


def _container(dice: Dice, name: str, size: int) -> Json:
    resources: Json = {}
    style = dice.one("none", "requests", "requests", "requests", "limits", "both", "mixed")
    for resource, amounts in AMOUNTS.items():
        own = dice.one("none", "requests", "limits") if style == "mixed" else style
        index = dice.randrange(min(size, len(amounts)))
        if own in ("requests", "both"):
            resources.setdefault("requests", {})[resource] = amounts[index]
        if own in ("limits", "both"):
            limit = dice.choice(amounts[index : index + 4]) if own == "both" else amounts[index]
            resources.setdefault("limits", {})[resource] = limit
    has_cpu_or_memory = bool(resources)  # huge pages are refused without one of them
    for resource, choices in RARER:
        if dice.chance(0.02) and (has_cpu_or_memory or resource != HUGE):
            amount = dice.choice(choices)
            for kind in dice.one(["limits"], ["limits", "requests"]):
                resources.setdefault(kind, {})[resource] = amount
    container = {"name": name, "image": dice.choice(SPELLINGS)}
    return container | ({"resources": resources} if resources else {})


def _add_ports(dice: Dice, spec: Json) -> None:
    host_network = dice.chance(0.25)
    if host_network:
        spec["hostNetwork"] = True
    for number in dice.some([80, 80, 443, 9100], 1, 2):
        port: Json = {"containerPort": number}
        if dice.chance(0.3 if host_network else 0.9):
            port = {"containerPort": number if host_network else 8000 + number, "hostPort": number}
        if dice.chance(0.3):
            port["protocol"] = dice.one("TCP", "UDP", "UDP", "SCTP")
        if dice.chance(0.35):
            port["hostIP"] = dice.one("0.0.0.0", "192.0.2.1", "192.0.2.1", "192.0.2.2", "::")
        everyone = [*spec["containers"], *spec.get("initContainers", [])]
        if not any(
            other["containerPort"] % 8000 == number % 8000 or other.get("hostPort") == number
            for container in everyone
            for other in container.get("ports", [])
        ):
            dice.choice(everyone).setdefault("ports", []).append(port)
