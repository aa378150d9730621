import policylang

HOST = "kubernetes.io/hostname"


def node(name, cpu, **spec):
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name}},
        "spec": spec,
        "status": {"allocatable": {"cpu": cpu, "memory": "8Gi", "pods": "110"}},
    }


def pod(name, cpu, **spec):
    container = {
        "name": "main",
        "image": "app",
        "ports": [{"containerPort": 80, "hostPort": 80}],
        "resources": {"requests": {"cpu": cpu}},
    }
    metadata = {"name": name, "labels": {"app": "web"}}
    spec = {"containers": [container], **spec}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


APART = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}
CLUSTER = policylang.load_cluster(
    node("busy", "1"),
    node("nearly", "1900m"),
    node("small", "500m"),
    node("tainted", "8", taints=[{"key": "gpu", "value": "true", "effect": "NoSchedule"}]),
    pod("old", "250m", nodeName="busy"),
)
WORKLOADS = policylang.load_workloads(
    pod(
        "new",
        "2",
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}},
    )
)


def test_a_node_lists_every_failure_but_counts_once_in_the_message():
    (decision,) = policylang.load_policy("kubernetes").explain(WORKLOADS, CLUSTER)
    details = {
        each.node: [(failure.rule, failure.detail) for failure in each.failures]
        for each in decision.rejected
    }
    assert details["busy"] == [
        ("NodePorts", "port 80/TCP is used by default/old"),
        ("NodeResourcesFit", "needs 2, 750m free"),
        ("InterPodAffinity", "avoids default/old on this node"),
    ]
    assert details["tainted"] == [("TaintToleration", "does not tolerate gpu=true:NoSchedule")]
    assert decision.message == (
        "0/4 nodes are available: 1 node(s) didn't have free ports for the requested pod ports, "
        "1 node(s) had untolerated taint(s), 2 Insufficient cpu."
    )


def test_place_keeps_the_causes_and_the_nearest_miss():
    (placement,) = policylang.load_policy("kubernetes").place(WORKLOADS, CLUSTER).placements
    widest = placement.causes[0]
    assert (widest.reason, widest.count) == ("Insufficient cpu", 3)
    assert list(widest.examples) == ["nearly", "small", "busy"]
    assert placement.nearest_miss.node == "nearly"


def test_a_plugin_rule_keeps_its_reason_and_adds_its_because():
    policy = policylang.compile_policy('require room: NodeResourcesFit because "no overcommit"')
    (failure,) = policy.explain(WORKLOADS, CLUSTER)[0].rejected[0].failures
    assert (failure.rule, failure.reason) == ("room", "Insufficient cpu")
    assert failure.detail == "no overcommit: needs 2, 750m free"


def test_an_empty_policy_does_not_pass_in_silence():
    empty = policylang.compile_policy("")
    results = (
        empty.explain(WORKLOADS, CLUSTER),
        empty.place(WORKLOADS, CLUSTER),
        empty.audit(CLUSTER),
    )
    assert [[each.code for each in result.warnings] for result in results] == [["empty-policy"]] * 3
