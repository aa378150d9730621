"""Random rules about other pods: inter-pod affinity and topology spread."""

from tests.conformance.generate.dice import Dice
from tests.conformance.generate.nodes import HOST, RACK, ZONE
from tests.live.control_plane import Json

APPS = ["web", "api", "db", "cache", "worker"]
NAMESPACES = {"default": {}, "shop": {"team": "retail", "env": "prod"}, "lab": {"team": "research"}}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pod_labels(dice: Dice) -> dict[str, str]:
    labels = {"app": dice.choice(APPS)} if dice.chance(0.95) else {}
    if dice.chance(0.6):
        labels["tier"] = dice.one("front", "back")
    if dice.chance(0.7):
        labels["revision"] = dice.one("v1", "v2")
    return labels


def affinity_term(dice: Dice, app: str, keys: list[str], own: float) -> Json:
    """`own` is the chance that the term selects the pod's own app."""
    term: Json = {"topologyKey": dice.choice(keys), **_selector(dice, app, own)}
    if dice.chance(0.2):
        term["namespaces"] = dice.some(list(NAMESPACES), 1, 2)
    if dice.chance(0.25):
        term["namespaceSelector"] = dice.one(
            {},
            {},
            {"matchLabels": {"team": "retail"}},
            {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            {"matchExpressions": [{"key": "team", "operator": "Exists"}]},
            {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]},
        )
    if "labelSelector" in term and dice.chance(0.2):
        term[dice.one("matchLabelKeys", "mismatchLabelKeys")] = dice.one(
            ["revision"], ["revision"], ["revision", "absent"]
        )
    return term


def weighted_terms(dice: Dice, app: str) -> list[Json]:
    return [
        {
            "weight": dice.one(1, 10, 50, 100, dice.randint(1, 100)),
            "podAffinityTerm": affinity_term(dice, app, [HOST, ZONE, RACK], own=0.35),
        }
        for _ in range(dice.one(1, 1, 2, 3))
    ]


def spread_constraints(dice: Dice, app: str) -> list[Json]:
    kinds = [
        (key, mode) for key in (HOST, ZONE, RACK) for mode in ("DoNotSchedule", "ScheduleAnyway")
    ]
    constraints = []
    for key, mode in dice.sample(kinds, dice.one(1, 1, 2, 2, 3)):
        constraint: Json = {
            "maxSkew": dice.one(1, 1, 1, 2, 2, 3, 5),
            "topologyKey": key,
            "whenUnsatisfiable": mode,
            **_selector(dice, app, own=0.7),
        }
        if mode == "DoNotSchedule" and dice.chance(0.25):
            constraint["minDomains"] = dice.one(2, 3, 4, 5, 12)
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if dice.chance(0.35):
                constraint[policy] = dice.one("Honor", "Ignore")
        if "labelSelector" in constraint and dice.chance(0.22):
            constraint["matchLabelKeys"] = dice.one(["revision"], ["absent", "revision"])
        constraints.append(constraint)
    return constraints


def _selector(dice: Dice, app: str, own: float) -> Json:
    """The field labelSelector: sometimes absent, sometimes empty."""
    if dice.chance(0.08):
        return dice.one({}, {"labelSelector": {}})
    app = app if dice.chance(own) else dice.choice(APPS)
    if dice.chance(0.6):
        return {"labelSelector": {"matchLabels": {"app": app}}}
    return {
        "labelSelector": dice.one(
            {"matchLabels": {"app": app, "tier": dice.one("front", "back")}},
            {
                "matchExpressions": [
                    {"key": "app", "operator": "In", "values": sorted({app, dice.choice(APPS)})}
                ]
            },
            {
                "matchExpressions": [
                    {"key": "app", "operator": "NotIn", "values": dice.some(APPS, 3, 4)}
                ]
            },
            {
                "matchLabels": {"app": app},
                "matchExpressions": [
                    {"key": "tier", "operator": dice.one("Exists", "DoesNotExist")}
                ],
            },
        )
    }
