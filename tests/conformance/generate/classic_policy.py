"""The two lists of a random legacy Policy; `step` is the seed's place among the recipes."""

from tests.conformance.generate.dice import Dice
from tests.live.control_plane import Json


def predicates(dice: Dice, step: int, pinned: list[str]) -> list[Json]:
    parts = ("PodFitsResources", "PodFitsHostPorts", "HostName", "MatchNodeSelector")
    names = ["GeneralPredicates"] if dice.chance(0.5) else dice.some(parts, 1, 4)
    names += [
        name for name in ("PodToleratesNodeTaints", "MatchInterPodAffinity") if dice.chance(0.6)
    ]
    found: list[Json] = [{"name": name} for name in names]
    if step in (7, 9, 11, 14, 16):
        for name, labels, presence in dice.some(
            (
                ("Required", dice.some(("rack", "disk"), 1, 2), True),
                ("Forbidden", dice.some(("retiring", "gpu"), 1, 2), False),
            ),
            1,
            2,
        ):
            found.append(
                {
                    "name": f"{name}Labels",
                    "argument": {"labelsPresence": {"labels": labels, "presence": presence}},
                }
            )
    groups = [pinned] if dice.chance(0.5) else [[label] for label in pinned]
    return found + [
        {"name": f"Same{group[0].title()}", "argument": {"serviceAffinity": {"labels": group}}}
        for group in groups
        if group
    ]


def priorities(dice: Dice, step: int, names: list[str], mixed: bool) -> list[Json]:
    found: list[Json] = []
    for name in names:
        weight = dice.one(1, 2, 3, 5, 10) if mixed else 1
        if name == "serviceAntiAffinity":
            labels = dice.some(
                ("rack", "row", "disk"), *((1, 1) if step == 4 else (1 if mixed else 2, 3))
            )
            found += [
                {
                    "name": f"SpreadBy{label.title()}",
                    "weight": weight,
                    "argument": {name: {"label": label}},
                }
                for label in labels
            ]
        elif name == "labelPreference":
            found += [
                {
                    "name": f"Prefer{label.title()}",
                    "weight": weight,
                    "argument": {name: {"label": label, "presence": dice.chance(0.6)}},
                }
                for label in dice.some(("rack", "disk", "gpu", "retiring"), 1, 3)
            ]
        else:
            if name == "NodePreferAvoidPodsPriority" and mixed and dice.chance(0.5):
                weight = 10000
            found.append({"name": name, "weight": weight})
    return found
