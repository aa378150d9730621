"""Hypothesis strategies for policies of built-in plugins, with their arguments."""

from hypothesis import strategies as st

from tests.reference.scheduling.pod_strategies import (
    GPU,
    constraints,
    few,
    node_affinities,
    one,
    record,
    spread_settings,
    topology_keys,
)
from tests.reference.scheduling.profile import PREDICATES, PRIORITIES, Profile, Rule
from tests.reference.scheduling.snapshot import ZONE

_resource_names = one("cpu", "memory", GPU, "ephemeral-storage")
_fit_options = {
    "resources": st.dictionaries(_resource_names, one(1, 2, 7), min_size=1),
    "ignored_resources": one([GPU], ["cpu"]),
    "ignored_resource_groups": one(["example.com"], ["example.org"]),
}
_shapes = few(
    st.tuples(one(0, 100, 15, 40, 77), one(0, 10, 3, 8)), 4, unique_by=lambda point: point[0]
)

ARGUMENTS = {
    "NodeAffinity": record(added_affinity=node_affinities),
    "NodeResourcesFit": st.one_of(
        record(strategy=one("LeastAllocated", "MostAllocated"), **_fit_options),
        record(
            {"strategy": st.just("RequestedToCapacityRatio"), "shape": _shapes.map(sorted)},
            **_fit_options,
        ),
    ),
    "NodeResourcesBalancedAllocation": record(resources=few(_resource_names, 4, unique=True)),
    "PodTopologySpread": record(default_constraints=st.just([]) | constraints(spread_settings)),
    "InterPodAffinity": record(
        hard_pod_affinity_weight=one(0, 40),
        ignore_preferred_terms_of_existing_pods=st.booleans(),
        scale_from_zero=st.booleans(),
        failure_domains=few(topology_keys, unique=True),
    ),
    "SelectorSpread": record(match=one("all", "any"), zones=st.booleans()),
    "ServiceAntiAffinity": record({"label": topology_keys | few(topology_keys, 3, unique=True)}),
    "ServiceAffinity": record({"labels": few(one(ZONE, "rack"), unique=True)}),
    "NodeLabel": one(
        {"present": [ZONE]},
        {"absent": ["rack"]},
        {"present": [ZONE, "rack"], "absent": ["retiring"]},
    ),
    "NetworkSpread": record(prefix=one(0, 16, 25, 32), prefix6=one(0, 48, 112, 128)),
}


@st.composite
def profiles(draw, plugins):
    """Each of these plugins in every role that it has, the predicates in any order."""
    arguments = {plugin: draw(ARGUMENTS.get(plugin, st.just({}))) for plugin in plugins}
    predicates = [Rule(plugin, arguments[plugin]) for plugin in plugins if plugin in PREDICATES]
    priorities = [
        Rule(plugin, arguments[plugin], draw(one(1, 3)))
        for plugin in plugins
        if plugin in PRIORITIES
    ]
    if draw(one(False, False, True)):  # without its own predicate, a priority meets other nodes
        predicates = predicates[1:]
    return Profile(draw(st.permutations(predicates)), priorities)
