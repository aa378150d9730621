"""Rules that no runnable scheduler has. Each expected value is worked out from the definition."""

import json

import pytest

import policylang
from tests.conformance.generate.cluster import manifest
from tests.reference.scheduling import pipeline
from tests.reference.scheduling.cluster_strategies import with_metadata
from tests.reference.scheduling.profile import Profile, Rule
from tests.reference.scheduling.snapshot import (
    ANNOTATION,
    BETA_REGION,
    BETA_ZONE,
    HOSTNAME,
    PREFERRED,
    REGION,
    REQUIRED,
    ZONE,
    Snapshot,
)

WEB, DB, CACHE = {"app": "web"}, {"app": "db"}, {"app": "cache"}


def by_product(profile, items, probe):
    policy = policylang.compile_policy(profile.text())
    (decision,) = policy.explain(policylang.load_workloads(probe), policylang.load_cluster(*items))
    return decision.to_json()


def by_reference(profile, items, probe):
    return pipeline.explain(profile, Snapshot(items), probe)


@pytest.fixture(params=[by_product, by_reference])
def decide(request):
    return request.param


@pytest.fixture
def fitting(decide):
    def names(items, probe):
        decision = decide(Profile([Rule("InterPodAffinity")], []), items, probe)
        return "".join(sorted(entry["node"] for entry in decision["feasible"]))

    return names


@pytest.fixture
def scores(decide):
    def by_node(plugin, items, probe, **arguments):
        decision = decide(
            Profile([Rule("NodeUnschedulable")], [Rule(plugin, arguments)]), items, probe
        )
        return {entry["node"]: entry["total"] for entry in decision["feasible"]}

    return by_node


def node(name, labels=None, addresses=(), **spec):
    status = {
        "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
        "addresses": [{"type": kind, "address": address} for kind, address in addresses],
    }
    return with_metadata(
        manifest("v1", "Node", name, spec=spec, status=status), labels=labels or {}
    )


def pod(labels, affinity=None, namespace="default"):
    made = manifest(
        "v1", "Pod", "probe", namespace, spec={"containers": [{"name": "main", "image": "app:1"}]}
    )
    return with_metadata(
        made, labels=labels, annotations={ANNOTATION: json.dumps(affinity)} if affinity else {}
    )


def on(hosts, template):
    """One copy of the pod on the node of each letter."""
    stem = "-".join(template["metadata"]["labels"].values())
    return [
        with_metadata(template, name=f"{stem}-{host}{number}")
        | {"spec": template["spec"] | {"nodeName": host}}
        for number, host in enumerate(hosts)
    ]


def term(labels, key="rack", **scope):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **scope}


def near(*terms):
    return {"podAffinity": {REQUIRED: terms}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: terms}}


def rather(kind, *weighted):
    return {
        kind: {
            PREFERRED: [{"weight": weight, "podAffinityTerm": each} for weight, each in weighted]
        }
    }


def service(selector):
    return manifest("v1", "Service", "front", "default", spec={"selector": selector})


def controller(kind, labels):
    old = kind == "ReplicationController"
    spec = {
        "selector": labels if old else {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod(labels)["spec"]},
    }
    return manifest("v1" if old else "apps/v1", kind, "owner", "default", spec=spec)


RACKS = [node("a", {"rack": "1"}), node("b", {"rack": "1"}), node("c", {"rack": "2"}), node("d")]


class TestAffinityInTheAnnotation:
    def test_affinity_admits_the_whole_domain(self, fitting):
        assert fitting(RACKS + on("a", pod(DB)), pod(WEB, near(term(DB)))) == "ab"

    def test_anti_affinity_closes_the_whole_domain(self, fitting):
        assert fitting(RACKS + on("a", pod(DB)), pod(WEB, apart(term(DB)))) == "cd"

    def test_nodes_without_the_label_share_no_domain(self, fitting):
        items = [*RACKS, node("e"), *on("d", pod(DB))]
        assert fitting(items, pod(WEB, near(term(DB)))) == ""
        assert fitting(items, pod(WEB, apart(term(DB)))) == "abcde"

    def test_a_bound_pod_repels_by_its_own_annotation(self, fitting):
        assert fitting(RACKS + on("a", pod(DB, apart(term(WEB)))), pod(WEB)) == "cd"

    def test_the_field_wins_over_the_annotation(self, fitting):
        probe = pod(WEB, near(term(DB)))
        probe["spec"]["affinity"] = json.loads(json.dumps(apart(term(DB))))
        assert fitting(RACKS + on("a", pod(DB)), probe) == "cd"

    @pytest.mark.parametrize(
        ("scope", "expected"),
        [({}, "ab"), ({"namespaces": []}, "abc"), ({"namespaces": ["shop"]}, "c")],
    )
    def test_an_empty_list_of_namespaces_means_all(self, fitting, scope, expected):
        items = RACKS + on("a", pod(DB)) + on("c", pod(DB, namespace="shop"))
        assert fitting(items, pod(WEB, near(term(DB, **scope)))) == expected

    @pytest.mark.parametrize(("scope", "expected"), [({}, "abcd"), ({"namespaces": []}, "cd")])
    def test_no_list_means_the_namespace_of_the_pod_with_the_term(self, fitting, scope, expected):
        items = RACKS + on("a", pod(DB, apart(term(WEB, **scope)), namespace="shop"))
        assert fitting(items, pod(WEB)) == expected

    def test_each_term_may_be_met_by_another_pod(self, fitting):
        items = RACKS + on("ac", pod(DB)) + on("b", pod(CACHE))
        assert fitting(items, pod(WEB, near(term(DB), term(CACHE)))) == "ab"

    def test_the_first_of_a_group_is_excused_term_by_term(self, fitting):
        probe = pod(WEB, near(term(WEB), term(DB)))
        assert fitting(RACKS + on("c", pod(DB)), probe) == "c"
        assert fitting(RACKS + on("c", pod(DB)) + on("a", pod(WEB)), probe) == ""
        assert fitting(RACKS, probe) == ""

    def test_the_first_of_a_group_may_go_anywhere_until_a_peer_runs_anywhere(self, fitting):
        assert fitting(RACKS, pod(WEB, near(term(WEB)))) == "abcd"
        assert fitting(RACKS + on("d", pod(WEB)), pod(WEB, near(term(WEB)))) == ""

    def test_a_required_term_without_a_key_matches_no_node(self, fitting):
        items = [node("a", {HOSTNAME: "a"}), node("b", {HOSTNAME: "b"}), *on("a", pod(DB))]
        assert fitting(items, pod(WEB, near(term(DB, "")))) == ""

    def test_node_affinity_is_read_too(self, decide):
        wanted = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["2"]}]}
        probe = pod(WEB, {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [wanted]}}})
        assert decide(Profile([Rule("NodeAffinity")], []), RACKS, probe)["best"] == ["c"]

    @pytest.mark.parametrize("key", [HOSTNAME, ZONE, REGION, BETA_ZONE, BETA_REGION])
    def test_a_preferred_anti_term_without_a_key_means_any_failure_domain(self, scores, key):
        items = [
            node("a", {key: "x", "rack": "1"}),
            node("b", {key: "x"}),
            node("c", {"rack": "1"}),
            *on("a", pod(DB)),
        ]
        probe = pod(WEB, rather("podAntiAffinity", (5, term(DB, ""))))
        assert scores("InterPodAffinity", items, probe) == {"a": 0, "b": 0, "c": 100}
        assert scores("InterPodAffinity", items, probe, failure_domains=["rack"]) == {
            "a": 0,
            "b": 100,
            "c": 0,
        }

    def test_sharing_two_failure_domains_counts_once(self, scores):
        items = [
            node("a", {HOSTNAME: "a", ZONE: "x"}),
            node("b", {HOSTNAME: "b", ZONE: "x"}),
            node("c", {ZONE: "y"}),
            *on("a", pod(DB)),
        ]
        probe = pod(WEB, rather("podAntiAffinity", (5, term(DB, ""))))
        assert scores("InterPodAffinity", items, probe) == {"a": 0, "b": 0, "c": 100}

    def test_bound_pods_draw_by_their_preferred_and_required_terms(self, scores):
        items = (
            RACKS
            + on("a", pod(DB, rather("podAffinity", (4, term(WEB)))))
            + on("c", pod(CACHE, near(term(WEB))))
        )
        assert scores("InterPodAffinity", items, pod(WEB)) == {"a": 100, "b": 100, "c": 25, "d": 0}

    @pytest.mark.parametrize(
        ("kind", "from_zero", "expected"),
        [
            ("podAffinity", False, {"b": 100, "c": 0}),
            ("podAffinity", True, {"b": 100, "c": 25}),
            ("podAntiAffinity", False, {"b": 0, "c": 100}),
            ("podAntiAffinity", True, {"b": 0, "c": 75}),
        ],
    )
    def test_scaling_from_zero(self, scores, kind, from_zero, expected):
        items = RACKS[1:3] + on("bbbbc", pod(DB))
        probe = pod(WEB, rather(kind, (10, term(DB))))
        assert scores("InterPodAffinity", items, probe, scale_from_zero=from_zero) == expected


class TestSelectorSpread:
    @pytest.mark.parametrize("kind", ["ReplicationController", "ReplicaSet", "StatefulSet"])
    def test_any_counts_pods_that_one_selector_takes(self, scores, kind):
        front = {"tier": "front"}
        items = [
            *RACKS,
            service(WEB),
            controller(kind, front),
            *on("aa", pod(WEB)),
            *on("ab", pod(front)),
            *on("ac", pod(WEB | front)),
        ]
        probe = pod(WEB | front)
        assert scores("SelectorSpread", items, probe, match="any") == {
            "a": 0,
            "b": 75,
            "c": 75,
            "d": 100,
        }
        assert scores("SelectorSpread", items, probe) == {"a": 0, "b": 100, "c": 0, "d": 100}

    def test_zones_weigh_two_thirds_unless_turned_off(self, scores):
        items = [
            node("a", {ZONE: "x"}),
            node("b", {ZONE: "x"}),
            node("c", {ZONE: "y"}),
            service(WEB),
            *on("a", pod(WEB)),
        ]
        assert scores("SelectorSpread", items, pod(WEB)) == {"a": 0, "b": 33, "c": 100}
        assert scores("SelectorSpread", items, pod(WEB), zones=False) == {
            "a": 0,
            "b": 100,
            "c": 100,
        }


def at(name, address, **spec):
    return node(name, addresses=[("InternalIP", address)], **spec)


SUBNETS = [
    at("a", "10.0.0.1"),
    at("b", "10.0.0.200"),
    at("c", "10.0.1.1"),
    at("d", "10.1.0.1"),
    service(WEB),
]


class TestNetworkSpread:
    @pytest.mark.parametrize(
        ("prefix", "expected"),
        [(24, [0, 0, 66, 100]), (16, [0, 0, 0, 100]), (25, [0, 50, 50, 100]), (8, [0, 0, 0, 0])],
    )
    def test_counts_by_subnet(self, scores, prefix, expected):
        found = scores("NetworkSpread", SUBNETS + on("aabc", pod(WEB)), pod(WEB), prefix=prefix)
        assert found == dict(zip("abcd", expected, strict=True))

    def test_without_peers_every_node_gets_100(self, scores):
        leaving = with_metadata(pod(WEB), deletionTimestamp="2030-01-01T00:00:00Z")
        items = SUBNETS + on("a", pod(DB)) + on("b", pod(WEB, namespace="shop")) + on("c", leaving)
        for probe in (pod(WEB), pod(DB)):
            assert scores("NetworkSpread", items, probe) == dict.fromkeys("abcd", 100)

    def test_pods_on_nodes_that_do_not_fit_count(self, scores):
        items = [*SUBNETS, at("e", "10.2.0.1", unschedulable=True), *on("eeeec", pod(WEB))]
        assert scores("NetworkSpread", items, pod(WEB)) == {"a": 100, "b": 100, "c": 75, "d": 100}

    def test_a_pod_that_any_selector_takes_counts_once(self, scores):
        front = {"tier": "front"}
        items = [
            *SUBNETS,
            controller("StatefulSet", front),
            *on("aa", pod(WEB | front)),
            *on("c", pod(front)),
        ]
        assert scores("NetworkSpread", items, pod(WEB | front)) == {
            "a": 0,
            "b": 0,
            "c": 50,
            "d": 100,
        }

    def test_the_first_internal_address_counts_and_else_the_legacy_one(self, scores):
        items = [
            node(
                "a",
                addresses=[
                    ("LegacyHostIP", "10.0.9.1"),
                    ("InternalIP", "10.0.0.1"),
                    ("InternalIP", "10.0.8.1"),
                ],
            ),
            node("b", addresses=[("ExternalIP", "10.0.7.1"), ("LegacyHostIP", "10.0.0.2")]),
            at("c", "10.0.8.2"),
            at("d", "10.0.9.2"),
            service(WEB),
            *on("a", pod(WEB)),
        ]
        assert scores("NetworkSpread", items, pod(WEB)) == {"a": 0, "b": 0, "c": 100, "d": 100}

    def test_nodes_without_an_address_share_a_subnet(self, scores):
        items = [
            node("a"),
            node("b", addresses=[("ExternalIP", "10.0.0.2")]),
            at("c", "10.0.0.1"),
            service(WEB),
            *on("a", pod(WEB)),
        ]
        assert scores("NetworkSpread", items, pod(WEB)) == {"a": 0, "b": 0, "c": 100}

    def test_ipv6_has_its_own_prefix(self, scores):
        items = [
            at("a", "fd00::1"),
            at("b", "fd00:0::2:1"),
            at("c", "fd00:0:0:1::1"),
            service(WEB),
            *on("a", pod(WEB)),
        ]
        assert scores("NetworkSpread", items, pod(WEB)) == {"a": 0, "b": 0, "c": 100}
        assert scores("NetworkSpread", items, pod(WEB), prefix6=112) == {"a": 0, "b": 100, "c": 100}
