"""Hypothesis strategies for nodes, bound pods and the objects around them."""

import json

from hypothesis import strategies as st

from tests.conformance.generate.cluster import manifest
from tests.reference.scheduling.admission import admitted
from tests.reference.scheduling.classic_rules import AVOID
from tests.reference.scheduling.pod_strategies import (
    CLAIM_NAMES,
    GPU,
    IMAGES,
    NAMESPACES,
    NODE_NAMES,
    OWNERS,
    expression,
    few,
    one,
    pod_templates,
    record,
)
from tests.reference.scheduling.snapshot import BETA_ZONE, HOSTNAME, REGION, ZONE, Snapshot
from tests.reference.scheduling.volume_rules import BIND_COMPLETED, SELECTED_NODE

DRIVER = "disk.example.com"
PRIORITY_CLASSES = [
    manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, preemptionPolicy=policy)
    for name, value, policy in (
        ("negative", -5, "PreemptLowerPriority"),
        ("low", 10, "PreemptLowerPriority"),
        ("high", 100, "PreemptLowerPriority"),
        ("patient", 200, "Never"),
    )
]
STORAGE_CLASSES = [
    manifest(
        "storage.k8s.io/v1",
        "StorageClass",
        name,
        **{"volumeBindingMode": "WaitForFirstConsumer", "provisioner": DRIVER, **fields},
    )
    for name, fields in {
        "local": {"provisioner": "kubernetes.io/no-provisioner"},
        "anywhere": {},
        "eastern": {
            "allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["east"]}]}]
        },
        "immediate": {"volumeBindingMode": "Immediate"},
    }.items()
]
_taints = one(
    {"key": "spot", "effect": "PreferNoSchedule"},
    {"key": "team", "value": "a", "effect": "PreferNoSchedule"},
    {"key": "team", "value": "a", "effect": "NoSchedule"},
    {"key": "spot", "value": "yes", "effect": "NoExecute"},
    {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"},
)
_addresses = few(
    record(
        {
            "type": one("InternalIP", "InternalIP", "LegacyHostIP", "ExternalIP"),
            "address": one(
                "10.0.0.1",
                "10.0.0.200",
                "10.0.1.1",
                "10.1.0.1",
                "fd00::1",
                "fd00::2:1",
                "fd00:0:0:1::1",
            ),
        }
    ),
)


def with_metadata(item, **fields):
    return item | {"metadata": item["metadata"] | fields}


@st.composite
def nodes(draw, name, features):
    own = draw(one({HOSTNAME: name}, {HOSTNAME: name}, {HOSTNAME: name}, {HOSTNAME: "twin"}, {}))
    own = own | draw(
        one(
            {ZONE: "east"},
            {ZONE: "west"},
            {ZONE: "east", REGION: "up"},
            {ZONE: ""},
            {BETA_ZONE: "west"},
            {REGION: "up"},
            {},
        )
    )
    own |= draw(one({"rack": "1"}, {"rack": "2"}, {"rack": "010"}, {"rack": "top"}, {}))
    room = {"cpu": "8", "memory": "16Gi", "pods": "110"}
    if "resources" in features:
        room = draw(
            record(
                {
                    "cpu": one("4", "2", "7910m"),
                    "memory": one("4Gi", "2G"),
                    "pods": one("110", "3"),
                },
                **{GPU: one("0", "2"), "ephemeral-storage": st.just("10Gi")},
            )
        )
    images = draw(st.lists(one(*IMAGES), unique=True))
    status = {
        "allocatable": room,
        "images": [{"names": [image], "sizeBytes": IMAGES[image]} for image in images],
    }
    node = with_metadata(manifest("v1", "Node", name, status=status), labels=own)
    if "nodes" in features:
        node["spec"] = draw(
            record(
                taints=few(_taints, unique_by=str),
                unschedulable=one(False, False, True),
            )
        )
    if "services" in features:
        status["addresses"] = draw(_addresses)
        avoided = [
            {"podSignature": {"podController": each}}
            for each in draw(st.lists(one(*OWNERS[:4]), max_size=2))
        ]
        node["metadata"]["annotations"] = {AVOID: json.dumps({"preferAvoidPods": avoided})}
    return node


@st.composite
def bound_pods(draw, name, templates, hosts):
    """As stored: admitted, and on its node whether or not it fits there."""
    pod = admitted(Snapshot(PRIORITY_CLASSES), with_metadata(draw(one(*templates)), name=name))
    pod["spec"]["nodeName"] = draw(one(*hosts))
    phase = draw(one(*["Running"] * 5, "Pending", "Succeeded", "terminating"))
    if phase == "terminating":
        phase, pod["metadata"]["deletionTimestamp"] = "Running", "2030-01-01T00:00:00Z"
    # Among equals kube-scheduler spares the older pod, so no two start together.
    minute = int(name.rpartition("-")[2]) * 7 % 60
    return pod | {"status": {"phase": phase, "startTime": f"2025-01-01T00:{minute:02}:00Z"}}


def namespaces(name):
    return one({}, {"team": "retail"}).map(
        lambda own: with_metadata(manifest("v1", "Namespace", name), labels=own)
    )


@st.composite
def selecting_objects(draw):
    """A Service, or one of the controllers that pods name as their owner."""
    space = draw(one("default", *NAMESPACES))
    pairs = draw(one({"app": "a"}, {"tier": "x"}, {"app": "a", "tier": "x"}, {"app": "b"}))
    if draw(st.booleans()):
        spec = {"clusterIP": "None"} | draw(one({"selector": pairs}, {"selector": pairs}, {}))
        return manifest("v1", "Service", draw(one("first", "second")), space, spec=spec)
    owner = draw(one(*OWNERS[:3]))
    template = {
        "metadata": {"labels": pairs},
        "spec": {"containers": [{"name": "main", "image": "web:1"}]},
    }
    if owner["kind"] != "ReplicationController":
        pairs = draw(
            one({"matchLabels": pairs}, {"matchExpressions": [expression("app", "NotIn", "c")]})
        )
    return manifest(
        owner["apiVersion"],
        owner["kind"],
        owner["name"],
        space,
        spec={"selector": pairs, "template": template},
    )


def budgets(name):
    return st.builds(
        lambda selector, allowed: manifest(
            "policy/v1",
            "PodDisruptionBudget",
            name,
            "default",
            spec={"minAvailable": 1, "selector": selector},
            status={"disruptionsAllowed": allowed},
        ),
        one(
            {"matchLabels": {"app": "a"}},
            {"matchExpressions": [expression("app", "NotIn", "a")]},
            {},
        ),
        one(0, 1),
    )


@st.composite
def _volumes(draw, name, gibibytes, **spec):
    spec |= {
        "capacity": {"storage": f"{gibibytes}Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    if reach := draw(
        one(expression(HOSTNAME, "In", "n0", "n1"), expression(ZONE, "In", "east"), None)
    ):
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [reach]}]}}
    volume = manifest(
        "v1",
        "PersistentVolume",
        name,
        spec=spec,
        status={"phase": "Bound" if "claimRef" in spec else "Available"},
    )
    return with_metadata(
        volume, labels=draw(one({}, {ZONE: "east__west"}, {BETA_ZONE: "west"}, {REGION: "up"}))
    )


@st.composite
def _claims(draw, name):
    """A claim, and its volume if it is bound."""
    state = draw(
        one("bound", "local", "anywhere", "bound", "eastern", "local", "begun", "immediate")
    )
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": draw(one("1Gi", "3Gi"))}},
    }
    claim = manifest("v1", "PersistentVolumeClaim", name, "default", spec=spec)
    spec["storageClassName"] = {"bound": "immediate", "begun": "anywhere"}.get(state, state)
    if state == "begun":
        return [with_metadata(claim, annotations={SELECTED_NODE: "n0"})]
    if state != "bound":
        return [claim]
    spec |= {
        "volumeName": f"of-{name}",
        "accessModes": [draw(one("ReadWriteOnce", "ReadWriteOncePod"))],
    }
    volume = draw(
        _volumes(
            f"of-{name}",
            5,
            accessModes=spec["accessModes"],
            storageClassName="immediate",
            claimRef={"namespace": "default", "name": name},
        )
    )
    return [
        with_metadata(claim, annotations={BIND_COMPLETED: "yes"}) | {"status": {"phase": "Bound"}},
        volume,
    ]


@st.composite
def _storage(draw):
    items = STORAGE_CLASSES + [item for name in CLAIM_NAMES for item in draw(_claims(name))]
    # Sizes differ: which of two equal volumes a claim takes is left to chance.
    items += [
        draw(
            _volumes(
                f"free-{size}",
                size,
                accessModes=["ReadWriteOnce"],
                storageClassName=draw(one("local", "local", "eastern")),
            )
        )
        for size in (2, 3, 4)
    ]
    for name in NODE_NAMES[:-1]:
        driver = {"name": DRIVER, "nodeID": name} | draw(
            record(allocatable=one({"count": 1}, {"count": 2}, {"count": 0}))
        )
        items.append(manifest("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]}))
    return items


@st.composite
def scenes(draw, features):
    """A snapshot, and the pod templates from which its pods were made."""
    names = NODE_NAMES[: draw(one(4, 5, 5, 3, 1))]
    templates = [draw(pod_templates(features)) for _ in range(draw(one(4, 5, 2)))]
    items = [*PRIORITY_CLASSES, *(draw(namespaces(name)) for name in NAMESPACES)]
    items += [draw(nodes(name, features)) for name in names]
    items += [
        draw(bound_pods(f"bound-{number}", templates, names))
        for number in range(draw(one(8, 12, 4, 0)))
    ]
    if "services" in features:
        items += [draw(selecting_objects()) for _ in range(draw(one(6, 9, 2)))]
    if "priorities" in features:
        items += [draw(budgets(f"budget-{number}")) for number in range(draw(one(1, 2, 0)))]
    if "volumes" in features:
        items += draw(_storage())
    return Snapshot(items), templates
