import random

import pytest

import policylang
from policylang.engine.questions.scope import is_worse
from policylang.engine.questions.sizing import candidates
from tests.engine.whatifs.manifests import ZONE, node, policy_of
from tests.questions.test_drain import EMPTY_LISTS, app

SYSTEM = [node(f"system-{zone}", labels={ZONE: zone, "pool": "system"}) for zone in "abc"]
SPARE = [node(f"spare-{zone}", labels={ZONE: zone, "pool": "spare"}) for zone in "abc"]


def shrunk(hosts, shrink=True, **options):
    dns = app("dns", hosts, nodeSelector={"pool": "system"})
    cluster = policylang.load_cluster(*SYSTEM, *SPARE, *dns, *EMPTY_LISTS)
    return policy_of().size(None, cluster, shrink=shrink, **options)


def test_what_survives_the_loss_of_a_zone_goes_on_surviving_it():
    result = shrunk(["system-a", "system-b"])
    assert len(result.remove) == 4
    assert any("default/dns would do worse in the outage of" in it for it in result.kept.values())
    assert not policy_of().place_down_each(ZONE, None, result.cluster).has_findings


def test_that_can_be_turned_off():
    assert len(shrunk(["system-a", "system-b"], zone_safe=False).remove) == 5


def test_a_workload_that_is_interrupted_today_must_still_come_back():
    result = shrunk(["system-a", "system-a"])
    assert len({each.zone for each in result.cluster.nodes}) == 2


def test_only_the_nodes_that_are_named_may_go():
    result = shrunk(["system-a", "system-b"], ["pool=spare"])
    assert (sorted(result.remove), result.kept) == (["spare-a", "spare-b", "spare-c"], {})
    with pytest.raises(policylang.InputError, match="did you mean `pool=spare`"):
        shrunk([], ["pool=spar"])


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(candidates, "FEWEST_PODS_TO_GUESS", 0)


def test_a_large_cluster_keeps_the_room_that_an_outage_needs(as_if_large):
    """Eleven cores are asked for, so two zones must have three nodes between them."""
    names = [f"{zone}{number}" for number in range(4) for zone in "abc"]
    nodes = [node(name, labels={ZONE: name[0]}) for name in names]
    cluster = policylang.load_cluster(*nodes, *app("web", names[:11]), *EMPTY_LISTS)
    result = policy_of().size(None, cluster, shrink=True)
    assert len(result.cluster.nodes) == 5
    assert all("too little room for an outage of" in why for why in result.kept.values())
    assert not policy_of().place_down_each(ZONE, None, result.cluster).has_findings


def test_a_large_cluster_keeps_a_workload_in_two_zones(as_if_large):
    result = shrunk(["system-a", "system-b"], ["pool=system"])
    assert any("default/dns would lose more pods" in why for why in result.kept.values())
    assert not policy_of().place_down_each(ZONE, None, result.cluster).has_findings


def test_a_large_cluster_is_judged_by_its_controllers_as_they_are_now(as_if_large):
    """Nothing makes again the pods of a StatefulSet that is being deleted, so none is stuck."""
    names = [f"{zone}{number}" for number in range(4) for zone in "abc"]
    nodes = [node(name, labels={ZONE: name[0]}) for name in names]
    owner, *pods = app("db", names[:11], "StatefulSet")
    going = owner | {"metadata": owner["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}}

    def answer(cluster):
        result = policy_of().size(None, cluster, shrink=True)
        return result.remove, result.kept

    cluster = policylang.load_cluster(*nodes, going, *pods, *EMPTY_LISTS)
    afresh = answer(policylang.load_cluster(*nodes, owner, *pods, *EMPTY_LISTS))
    assert answer(cluster) != afresh
    assert answer(cluster.apply(owner)) == afresh


def busy_cluster(seed):
    rng = random.Random(seed)
    names = [f"{zone}{number}" for number in range(4) for zone in "abc"]
    items = [node(name, 8, {ZONE: name[0], "side": rng.choice("lr")}) for name in names]
    for number in range(7):
        kind = rng.choice(("ReplicaSet", "ReplicaSet", "StatefulSet"))
        side = rng.choice(({}, {}, {"side": "l"}))
        hosts = [each["metadata"] for each in items[:12]]
        hosts = [each["name"] for each in hosts if side.items() <= each["labels"].items()]
        chosen = rng.sample(hosts, min(len(hosts), rng.randint(1, 4)))
        items += app(f"w{number}", chosen, kind, cpu=rng.choice((1, 2)), nodeSelector=side)
    return policylang.load_cluster(*items, *EMPTY_LISTS)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_workload_does_worse_in_the_outages_that_are_really_run(seed, is_large, monkeypatch):
    def findings(cluster):
        outages = policy_of().place_down_each(ZONE, None, cluster, remedies=False).outages
        return [each for outage in outages for each in outage.workloads if each.is_finding]

    if is_large:
        monkeypatch.setattr(candidates, "FEWEST_PODS_TO_GUESS", 0)
    cluster = busy_cluster(seed)
    result, today = policy_of().size(None, cluster, shrink=True), findings(cluster)
    assert result.remove
    for now in findings(result.cluster):
        assert any(not is_worse(now, each) for each in today if each.workload == now.workload)
