"""Random KubeSchedulerConfigurations with a single profile."""

from tests.conformance.generate.dice import Dice
from tests.conformance.generate.nodes import FPGA, GPU, HOST, HUGE, RACK, ZONE, node_affinity
from tests.live.control_plane import Json

FILTERS = [
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
]
SCORERS = [
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
]
STRATEGIES = ["MostAllocated", "RequestedToCapacityRatio", "LeastAllocated"]


def random_config(dice: Dice, nodes: list[str], turn: int) -> Json:
    """Consecutive turns go through the layouts of `plugins` and the scoring strategies."""
    arguments = {
        "NodeResourcesFit": _fit(dice, STRATEGIES[turn % 3]),
        "NodeResourcesBalancedAllocation": dice.chance(0.5)
        and {"resources": [{"name": name, "weight": 1} for name in _resources(dice)]},
        "NodeAffinity": dice.chance(0.4) and {"addedAffinity": _added_affinity(dice, nodes)},
        "InterPodAffinity": dice.chance(0.6)
        and dice.one(
            {"hardPodAffinityWeight": 0},
            {"hardPodAffinityWeight": dice.randint(2, 100)},
            {"ignorePreferredTermsOfExistingPods": True},
            {"ignorePreferredTermsOfExistingPods": True, "hardPodAffinityWeight": 40},
        ),
        "PodTopologySpread": dice.chance(0.5) and _default_constraints(dice),
    }
    profile: Json = {"schedulerName": "default-scheduler"} if dice.chance(0.7) else {}
    if plugins := _plugins(dice, turn % 10):
        profile["plugins"] = plugins
    profile["pluginConfig"] = [
        {"name": name, "args": args} for name, args in arguments.items() if args
    ]
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [profile],
    }


def _plugins(dice: Dice, layout: int) -> Json:
    def named(names: list[str]) -> list[Json]:
        return [{"name": name} for name in names]

    def weighted(names: list[str]) -> list[Json]:
        return [
            {"name": name} | ({"weight": dice.randint(1, 12)} if dice.chance(0.8) else {})
            for name in names
        ]

    everything = [{"name": "*"}]
    scorers, filters = dice.sample(SCORERS, len(SCORERS)), dice.sample(FILTERS, len(FILTERS))
    # A filter that is enabled without its pre-filter makes the scheduler fail on every pod.
    spare = [name for name in scorers[1:3] if name not in filters[:3]]
    layouts: list[Json] = [
        {},
        {"score": {"enabled": weighted(scorers[:4])}},
        {"multiPoint": {"enabled": weighted(scorers[:4])}},
        {"score": {"disabled": named(scorers[:2]), "enabled": weighted(scorers[2:4])}},
        {"multiPoint": {"disabled": named(sorted({filters[0], scorers[0]}))}},
        {"score": {"disabled": everything, "enabled": weighted(scorers[:4])}},
        {
            "multiPoint": {"enabled": weighted(scorers[:3])},
            "score": {"enabled": weighted(scorers[1:4])},
        },
        {"filter": {"disabled": named(filters[:2])}, "score": {"enabled": weighted(scorers[:1])}},
        {
            "multiPoint": {
                "disabled": everything,
                "enabled": [
                    *named(["PrioritySort", "DefaultBinder"]),
                    *weighted(list(dict.fromkeys([*filters[:4], *scorers[:3]]))),
                ],
            }
        },
        {
            "filter": {"enabled": named(filters[:3])},
            "multiPoint": {"enabled": weighted(scorers[:2]), "disabled": named(spare)},
        },
    ]
    return layouts[layout]


def _fit(dice: Dice, strategy: str) -> Json:
    scoring: Json = {"type": strategy}
    if dice.chance(0.75):
        scoring["resources"] = [
            {"name": name} | ({"weight": dice.randint(1, 9)} if dice.chance(0.85) else {})
            for name in _resources(dice)
        ]
    if strategy == "RequestedToCapacityRatio":
        points = dice.one([0, 100], sorted(dice.some(range(101), 2, 5)), [0, 35, 80, 100])
        scores = dice.sample(range(11), len(points))
        scoring["requestedToCapacityRatio"] = {
            "shape": [
                {"utilization": point, "score": score}
                for point, score in zip(points, scores, strict=True)
            ]
        }
    arguments: Json = {"scoringStrategy": scoring}
    if dice.chance(0.3):
        arguments["ignoredResources"] = dice.one([GPU], [FPGA, "cpu"], [GPU, HUGE])
    if dice.chance(0.3):
        arguments["ignoredResourceGroups"] = dice.one(["example.com"], ["nvidia.com"])
    return arguments


def _resources(dice: Dice) -> list[str]:
    return [
        *dice.one(["cpu", "memory"], ["cpu", "memory"], ["memory", "cpu"], ["cpu"], ["memory"]),
        *dice.some([GPU, FPGA, HUGE, "ephemeral-storage"], 1, 3),
    ]


def _added_affinity(dice: Dice, nodes: list[str]) -> Json:
    affinity = node_affinity(dice, nodes, required=False, preferred=dice.chance(0.8))
    if not affinity or dice.chance(0.6):
        expressions = [
            {"key": "pool", "operator": "NotIn", "values": ["edge", "batch"]},
            {"key": "generation", "operator": "Gt", "values": ["5"]},
        ]
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {
            "nodeSelectorTerms": [{"matchExpressions": [expression]} for expression in expressions]
        }
    return affinity


def _default_constraints(dice: Dice) -> Json:
    return {
        "defaultingType": "List",
        "defaultConstraints": [
            {
                "maxSkew": dice.randint(1, 3),
                "topologyKey": key,
                "whenUnsatisfiable": dice.one("DoNotSchedule", "ScheduleAnyway"),
            }
            | dice.one({}, {}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"})
            for key in dice.sample([HOST, ZONE, RACK], dice.one(0, 1, 2, 2, 3))
        ],
    }
