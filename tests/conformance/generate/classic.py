"""Random clusters, legacy Policies and probe pods for the plugins that Kubernetes has removed.

Only inputs are made here; the recorder asks a real scheduler for the answers. Filters that
still exist appear only in plain forms on which old and current releases agree: no node is
overcommitted, and required pod affinity uses only topology keys that every node has.
"""

import json
import uuid
from dataclasses import dataclass

from tests.conformance.generate import classic_parts as parts
from tests.conformance.generate.classic_parts import APPS, CPU, MEMORY
from tests.conformance.generate.classic_policy import predicates, priorities
from tests.conformance.generate.cluster import manifest
from tests.conformance.generate.dice import Dice
from tests.live.control_plane import Json

PROBES = 20
NAMESPACES = ("default", "shop")
HOSTNAME = "kubernetes.io/hostname"
AVOID = "scheduler.alpha.kubernetes.io/preferAvoidPods"
TAINTS = (
    ("dedicated", "batch", "NoSchedule"),
    ("draining", "yes", "NoExecute"),
    ("spot", "yes", "PreferNoSchedule"),
)

SPREAD, SERVICES = "SelectorSpreadPriority", "ServiceSpreadingPriority"
PRIORITIES = (
    SPREAD,
    SERVICES,
    "serviceAntiAffinity",
    "labelPreference",
    "NodePreferAvoidPodsPriority",
    "ResourceLimitsPriority",
    "EqualPriority",
)
ZONE_STYLES = ("none", "beta", "stable", "mixed")
# Seeds cycle through these (priority, zone labels); None is chosen at random, or is a mix.
RECIPES: tuple[tuple[str | None, str | None], ...] = (
    (SPREAD, "none"),
    (SPREAD, "beta"),
    (SPREAD, "mixed"),
    (SERVICES, "stable"),
    ("serviceAntiAffinity", None),
    *((name, None) for name in PRIORITIES[2:]),
    *[(None, None)] * 8,
)


@dataclass
class Scenario:
    about: str
    policy: Json
    objects: list[Json]
    terminating: list[Json]  # those pods of `objects` whose deletion has begun
    probes: list[Json]


def generate(seed: int) -> Scenario:
    return _Generator(seed).scenario()


class _Generator:
    def __init__(self, seed: int) -> None:
        self.dice = Dice(seed)
        self.step = (seed - 1) % len(RECIPES)
        single, style = RECIPES[self.step]
        self.style = style or self.dice.one(*ZONE_STYLES, "mixed")
        self.names = [single] if single else self.dice.some(PRIORITIES, 2, 5)
        if not single and SPREAD not in self.names and self.dice.chance(0.5):
            self.names.append(SPREAD)
        if single == "EqualPriority":  # alone, it makes the scheduler skip scoring and log nothing
            self.names.append("labelPreference")
        self.mixed = single is None
        # Labels of the serviceAffinity predicate, in a fixed share of the cases.
        self.pinned = self.dice.some(("row", "rack"), 1, 2) if self.step in (9, 12, 13, 16) else []
        self.controllers: list[Json] = []
        self.nodes: list[Json] = []
        self.pods: list[Json] = []

    def scenario(self) -> Scenario:
        policy = {
            "kind": "Policy",
            "apiVersion": "v1",
            "predicates": predicates(self.dice, self.step, self.pinned),
            "priorities": priorities(self.dice, self.step, self.names, self.mixed),
        }
        services = [
            item for space in NAMESPACES for item in parts.services(self.dice, self.names, space)
        ]
        self.controllers = [
            parts.controller(self.dice, space, app)
            for space in NAMESPACES
            for app in APPS
            if self.dice.chance(0.8)
        ]
        self.nodes = [self.node(f"n{i:02}") for i in range(self.dice.randint(6, 25))]
        for node in self.nodes:
            self.fill(node)
        terminating = [
            pod
            for pod in self.pods
            if pod["status"]["phase"] == "Running" and self.dice.chance(0.12)
        ]
        probes: list[Json] = []
        while len(probes) < PROBES:
            probe = self.probe(f"probe-{len(probes):02}")
            if self.is_decided(probe):
                probes.append(probe)
        spaces = [manifest("v1", "Namespace", name) for name in NAMESPACES]
        about = (
            f"A random cluster of {len(self.nodes)} nodes (zone labels: {self.style}) "
            f"scored by {', '.join(self.names)}."
        )
        return Scenario(
            about,
            policy,
            [*spaces, *self.nodes, *services, *self.controllers, *self.pods],
            terminating,
            probes,
        )

    # The cluster

    def node(self, name: str) -> Json:
        labels = {
            HOSTNAME: name,
            "row": self.dice.one("r1", "r2"),
            **parts.zone_labels(self.dice, self.style),
        }
        for key, values, share in (
            ("rack", ("k1", "k2", "k3"), 0.8),
            ("disk", ("ssd", "hdd"), 0.8),
            ("gpu", ("yes",), 0.2),
            ("retiring", ("",), 0.15),
        ):
            if self.dice.chance(share):
                labels[key] = self.dice.one(*values)
        room = {
            "cpu": f"{self.dice.one(*CPU)}m",
            "memory": f"{self.dice.one(*MEMORY)}Mi",
            "pods": self.dice.one("8", "110", "110"),
        }
        node = manifest(
            "v1",
            "Node",
            name,
            spec={},
            status={
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        )
        node["metadata"]["labels"] = labels
        if self.dice.chance(0.2):
            node["spec"]["taints"] = [
                dict(zip(("key", "value", "effect"), self.dice.one(*TAINTS), strict=True))
            ]
        if self.dice.chance(0.05):
            node["spec"]["unschedulable"] = True
        if "NodePreferAvoidPodsPriority" in self.names and self.dice.chance(0.7):
            owners = [
                parts.reference(self.dice.one(*self.controllers))
                | self.dice.one(
                    {},
                    {},
                    {},
                    {},
                    {"uid": str(uuid.UUID(int=0))},
                    {"name": "renamed"},
                    {"kind": "ReplicaSet"},
                )
                for _ in range(self.dice.randint(1, 6))
            ]
            node["metadata"]["annotations"] = {
                AVOID: json.dumps(
                    {
                        "preferAvoidPods": [
                            {"podSignature": {"podController": owner}} for owner in owners
                        ]
                    }
                )
            }
        return node

    def pod(self, name: str, app: str) -> Json:
        space = self.dice.one(*NAMESPACES, "default", "default")
        pod = manifest("v1", "Pod", name, space, spec={"containers": [parts.container()]})
        if self.dice.chance(0.05):
            return pod
        labels = pod["metadata"]["labels"] = {"app": app}
        if self.dice.chance(0.8):
            labels["track"] = self.dice.one("stable", "stable", "canary")
        if self.dice.chance(0.6):
            labels["tier"] = self.dice.one("front", "front", "back")
        for owner in self.controllers:
            if owner["metadata"] == {"name": app, "namespace": space} and self.dice.chance(0.85):
                pod["metadata"]["ownerReferences"] = [
                    parts.reference(owner) | {"controller": self.dice.chance(0.9)}
                ]
        return pod

    def fill(self, node: Json) -> None:
        """At most 8 pods of 250m and 512Mi each, which the smallest node can hold."""
        name = node["metadata"]["name"]
        apps: tuple[str, ...] = APPS
        if self.pinned:  # keep most of an application on nodes that agree on the pinned labels
            apps = tuple(
                app
                for app, home in zip(APPS, self.nodes, strict=False)
                if self.place(node) == self.place(home) or self.dice.chance(0.04)
            )
        for i in range(self.dice.one(0, 1, 2, 3, 4, 5, 6, 8) if apps else 0):
            pod = self.pod(f"{name}-{i}", self.dice.one(*apps))
            pod["spec"]["nodeName"] = name
            pod["spec"]["containers"][0]["resources"] = {
                "requests": {
                    "cpu": self.dice.one("100m", "250m"),
                    "memory": self.dice.one("128Mi", "512Mi"),
                }
            }
            if i == 0 and self.dice.chance(0.4):
                pod["spec"]["containers"][0]["ports"] = [parts.port(self.dice)]
            if self.dice.chance(0.03):
                pod["spec"]["affinity"] = parts.pod_affinity(self.dice, "podAntiAffinity", HOSTNAME)
            pod["status"] = {"phase": self.dice.one(*["Running"] * 18, "Succeeded", "Failed")}
            self.pods.append(pod)

    def place(self, node: Json) -> list[str | None]:
        return [node["metadata"]["labels"].get(key) for key in self.pinned]

    # The probes

    def probe(self, name: str) -> Json:
        pod = self.pod(name, self.dice.one(*APPS))
        spec = pod["spec"]
        spec["containers"] = [
            parts.sized(self.dice, self.names, f"c{i}") for i in range(self.dice.one(1, 1, 2))
        ]
        if self.dice.chance(0.2):
            spec["initContainers"] = [parts.sized(self.dice, self.names, "setup")]
        if self.dice.chance(0.15):
            spec["containers"][0]["ports"] = [parts.port(self.dice)]
        if self.dice.chance(0.2):
            spec["nodeSelector"] = self.dice.one({"disk": "ssd"}, {"row": "r1"}, {"rack": "k2"})
        if self.dice.chance(0.3):
            key, value, effect = self.dice.one(*TAINTS[:2])
            spec["tolerations"] = [
                self.dice.one(
                    {"key": key, "value": value, "effect": effect},
                    {"key": key, "operator": "Exists"},
                    {"operator": "Exists"},
                )
            ]
        if self.dice.chance(0.3):
            spec["affinity"] = self.dice.one(
                parts.pod_affinity(self.dice, "podAffinity", self.dice.one(HOSTNAME, "row")),
                parts.pod_affinity(
                    self.dice, "podAntiAffinity", self.dice.one(HOSTNAME, HOSTNAME, "rack")
                ),
                {
                    "nodeAffinity": {
                        "requiredDuringSchedulingIgnoredDuringExecution": {
                            "nodeSelectorTerms": [
                                {
                                    "matchExpressions": [
                                        self.dice.one(
                                            parts.expression("rack", "In", "k1", "k3"),
                                            parts.expression("disk", "NotIn", "hdd"),
                                            parts.expression("gpu", "DoesNotExist"),
                                        )
                                    ]
                                }
                            ]
                        }
                    }
                },
            )
        return pod

    def is_decided(self, probe: Json) -> bool:
        """serviceAffinity follows any one pod that has the probe's labels, so all must agree."""
        metadata = probe["metadata"]
        keys = [key for key in self.pinned if key not in probe["spec"].get("nodeSelector", {})]
        wanted = metadata.get("labels", {}).items()
        hosts = {
            pod["spec"]["nodeName"]
            for pod in self.pods
            if pod["metadata"]["namespace"] == metadata["namespace"]
            and wanted <= pod["metadata"].get("labels", {}).items()
        }
        return (
            len(
                {
                    tuple(node["metadata"]["labels"].get(key) for key in keys)
                    for node in self.nodes
                    if node["metadata"]["name"] in hosts
                }
            )
            <= 1
        )
