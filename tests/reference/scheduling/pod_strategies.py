"""Hypothesis strategies for pods. The vocabulary is tiny, so that rules collide."""

import json

from hypothesis import strategies as st

from tests.reference.scheduling.snapshot import ANNOTATION, HOSTNAME, PREFERRED, REQUIRED, ZONE

NODE_NAMES = [f"n{number}" for number in range(6)]
CLAIM_NAMES = [f"claim-{number}" for number in range(5)]
NAMESPACES = ["default", "shop"]
GPU = "example.com/gpu"
IMAGES = {"web:1": 300 << 20, "db:latest": 1500 << 20, "host:5000/tool:latest": 90 << 20}


def one(*options):
    return st.sampled_from(options)


_mostly = one(True, True, False)


@st.composite
def record(draw, required=None, **optional):
    """Two times in three an optional field is there; Hypothesis's own would mostly leave it out."""
    fields = (required or {}) | {key: each for key, each in optional.items() if draw(_mostly)}
    return {key: draw(each) for key, each in fields.items()}


def few(elements, most=2, **options):
    return st.lists(elements, min_size=1, max_size=most, **options)


def expression(key, operator, *values):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})


def owner(kind, name, controller=True):
    version = {"ReplicationController": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
    return {
        "apiVersion": version,
        "kind": kind,
        "name": name,
        "uid": name,
        "controller": controller,
    }


OWNERS = [
    owner("ReplicaSet", "set"),
    owner("ReplicationController", "old"),
    owner("StatefulSet", "db"),
    owner("Job", "job"),
    owner("ReplicaSet", "set", controller=False),
]
pod_labels = one(
    {"app": "a", "tier": "x"},
    {"app": "a"},
    {"app": "a", "tier": "x"},
    {"app": "a", "tier": "y"},
    {"app": "b", "tier": "x"},
    {"app": "b"},
    {},
)
selectors = one(
    {"matchLabels": {"app": "a"}},
    {"matchLabels": {"app": "b"}},
    {"matchLabels": {"app": "a"}, "matchExpressions": [expression("tier", "Exists")]},
    {"matchExpressions": [expression("app", "In", "a", "b")]},
    {"matchExpressions": [expression("app", "NotIn", "b")]},
    {"matchExpressions": [expression("tier", "DoesNotExist")]},
    {},
    None,
)
topology_keys = one(ZONE, HOSTNAME, "rack")
weights = one(1, 29, 71, 100)

_node_terms = st.builds(
    lambda expressions, fields: {"matchExpressions": expressions, "matchFields": fields},
    st.lists(
        one(
            expression(ZONE, "In", "east"),
            expression(ZONE, "NotIn", "east"),
            expression(ZONE, "In", "", "west"),
            expression("rack", "Exists"),
            expression("rack", "DoesNotExist"),
            expression("rack", "Gt", "1"),
            expression("rack", "Lt", "10"),
        ),
        max_size=2,
    ),
    st.one_of(
        st.just([]),
        few(
            st.builds(
                expression, st.just("metadata.name"), one("In", "NotIn"), one(*NODE_NAMES[:3])
            )
        ),
    ),
)
node_affinities = record(
    **{
        REQUIRED: record({"nodeSelectorTerms": few(_node_terms)}),
        PREFERRED: few(record({"weight": weights, "preference": _node_terms}), 3),
    }
)


def _without_nulls(fields):
    return {key: value for key, value in fields.items() if value is not None}


def _merged(*parts):
    return st.tuples(*parts).map(
        lambda drawn: {key: value for part in drawn for key, value in part.items()}
    )


def _selecting(fields, label_keys):
    """Label keys may only add to a selector that exists, and that does not use them itself."""
    plain = record({"labelSelector": selectors}).map(_without_nulls)
    keyed = one(
        *(
            {"labelSelector": selector, key: ["tier"]}
            for key in label_keys
            for selector in ({"matchLabels": {"app": "a"}}, {})
        )
    )
    return _merged(fields, st.one_of(plain, keyed) if label_keys else plain)


def _pod_affinities(terms):
    side = record(
        **{
            REQUIRED: few(terms),
            PREFERRED: few(record({"weight": weights, "podAffinityTerm": terms})),
        }
    )
    return record(podAffinity=side, podAntiAffinity=side)


_scopes = one(
    {},
    {"namespaces": []},
    {"namespaces": ["shop"]},
    {"namespaceSelector": {}},
    {"namespaces": ["default"], "namespaceSelector": {"matchLabels": {"team": "retail"}}},
    {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}},
    {"namespaceSelector": {"matchExpressions": [expression("team", "DoesNotExist")]}},
)
_terms = _selecting(
    _merged(record({"topologyKey": topology_keys}), _scopes),
    ["matchLabelKeys", "mismatchLabelKeys"],
)
_old_terms = _selecting(
    record({"topologyKey": one(ZONE, HOSTNAME, "rack", "")}, namespaces=one([], [], ["shop"])), []
)
affinity_annotations = _pod_affinities(_old_terms).map(
    lambda affinity: {ANNOTATION: json.dumps(affinity)}
)

_policies = one("Honor", "Ignore")
spread_settings = _merged(
    record(
        {"topologyKey": topology_keys, "maxSkew": one(1, 2)},
        nodeAffinityPolicy=_policies,
        nodeTaintsPolicy=_policies,
    ),
    one(
        {"whenUnsatisfiable": "DoNotSchedule"},
        {"whenUnsatisfiable": "ScheduleAnyway"},
        {"whenUnsatisfiable": "DoNotSchedule", "minDomains": 3},
    ),
)


def constraints(settings):
    return few(settings, 3, unique_by=lambda each: (each["topologyKey"], each["whenUnsatisfiable"]))


_resources = one(
    {"requests": {"cpu": "500m", "memory": "512Mi"}},
    {},
    {"requests": {"cpu": "1"}},
    {"requests": {"cpu": "0", "memory": "1G"}},
    {"requests": {"cpu": "333300u", "memory": "0.3Gi"}},
    {"limits": {"cpu": "2", "memory": "100Mi"}},
    {"limits": {GPU: "1"}},
    {"requests": {"cpu": "100m", "ephemeral-storage": "4Gi"}, "limits": {"cpu": "3"}},
)
_ports = record(
    {"containerPort": st.just(80)},
    hostPort=st.just(80),
    protocol=one("TCP", "UDP"),
    hostIP=one("0.0.0.0", "192.0.2.1", "192.0.2.2", "::"),
)
_tolerations = one(
    {"key": "spot", "operator": "Exists"},
    {"key": "team", "value": "a"},
    {"operator": "Exists"},
    {"key": "team", "operator": "Exists", "effect": "PreferNoSchedule"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/not-ready", "value": "other"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
)


@st.composite
def _containers(draw, features):
    def container(name, **more):
        resources = _resources if "resources" in features else st.just({})
        return draw(
            record(
                {
                    "name": st.just(name),
                    "image": one(*IMAGES, "db", "host:5000/tool"),
                    "resources": resources,
                },
                **more,
            )
        )

    spec = {"containers": [container("main")]}
    if "resources" in features:
        spec["containers"] += [container("second")] * draw(st.booleans())
        spec["initContainers"] = [
            container(f"init-{number}", restartPolicy=st.just("Always"))
            for number in range(draw(one(0, 1, 2)))
        ]
        if len(spec["containers"]) == 1 and not spec["initContainers"]:
            spec |= draw(
                record(
                    resources=one(
                        {"requests": {"cpu": "2"}}, {"limits": {"cpu": "3", "memory": "2Gi"}}
                    )
                )
            )
    if "ports" in features:
        draw(one(*spec["containers"], *spec.get("initContainers", [])))["ports"] = [draw(_ports)]
        spec |= draw(record(hostNetwork=st.booleans()))
    return spec


_disks = st.builds(
    lambda source, read_only: [{"name": "disk", source[0]: source[1] | {"readOnly": read_only}}],
    one(
        ("gcePersistentDisk", {"pdName": "disk"}),
        ("awsElasticBlockStore", {"volumeID": "disk"}),
        ("iscsi", {"iqn": "iqn.2001-04.com.example:disk", "targetPortal": "192.0.2.1", "lun": 0}),
        ("rbd", {"monitors": ["m1", "m2"], "image": "disk"}),
        ("rbd", {"monitors": ["m2"], "image": "disk", "pool": "rbd"}),
        ("rbd", {"monitors": ["m3"], "image": "disk"}),
    ),
    st.booleans(),
)
SPEC_FEATURES = {
    "disks": record({"volumes": _disks}),
    "node-name": one({}, {}, {}, {"nodeName": "n1"}, {"nodeName": "gone"}),
    "nodes": record(nodeSelector=one({ZONE: "east"}, {"rack": "2"}), tolerations=few(_tolerations)),
    "spread": record(
        topologySpreadConstraints=constraints(_selecting(spread_settings, ["matchLabelKeys"]))
    ),
    "priorities": record({"priorityClassName": one("low", "high", "negative", "patient")}),
    "volumes": record(
        volumes=few(one(*CLAIM_NAMES), unique=True).map(
            lambda names: [
                {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names
            ]
        )
    ),
}


@st.composite
def pod_templates(draw, features):
    """A pod without a name, that uses only the given features."""
    metadata = draw(record({"namespace": one("default", *NAMESPACES), "labels": pod_labels}))
    spec = draw(_containers(features))
    for feature, fields in SPEC_FEATURES.items():
        if feature in features:
            spec |= draw(fields)
    affinity = draw(record(nodeAffinity=node_affinities)) if "nodes" in features else {}
    if "annotation" in features and draw(_mostly):
        metadata["annotations"] = draw(affinity_annotations)
    elif "affinity" in features:
        affinity |= draw(_pod_affinities(_terms))
    if "services" in features:
        metadata |= draw(record(ownerReferences=one(*([each] for each in OWNERS))))
    if affinity:
        spec["affinity"] = affinity
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
