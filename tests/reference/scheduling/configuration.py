"""Profiles from the kinds of configuration that the recorded cases hold."""

from tests.reference.scheduling.profile import (
    DEFAULT,
    DEFAULT_FILTERS,
    DEFAULT_WEIGHTS,
    Profile,
    Rule,
)

OLD_PREDICATES = {
    "GeneralPredicates": ["NodeResourcesFit", "NodeName", "NodePorts", "NodeAffinity"],
    "PodFitsResources": ["NodeResourcesFit"],
    "PodFitsHostPorts": ["NodePorts"],
    "HostName": ["NodeName"],
    "MatchNodeSelector": ["NodeAffinity"],
    "PodToleratesNodeTaints": [],
    "MatchInterPodAffinity": ["InterPodAffinity"],
}
OLD_PRIORITIES = {
    "SelectorSpreadPriority": "SelectorSpread",
    "ServiceSpreadingPriority": "SelectorSpread",
    "NodePreferAvoidPodsPriority": "NodePreferAvoidPods",
    "ResourceLimitsPriority": "ResourceLimits",
}
RENAMED = {
    "addedAffinity": "added_affinity",
    "defaultConstraints": "default_constraints",
    "hardPodAffinityWeight": "hard_pod_affinity_weight",
    "ignorePreferredTermsOfExistingPods": "ignore_preferred_terms_of_existing_pods",
    "ignoredResources": "ignored_resources",
    "ignoredResourceGroups": "ignored_resource_groups",
}


def profile_of(config):
    if config is None:
        return DEFAULT
    return (
        _from_policy(config) if config["kind"] == "Policy" else _from_profile(config["profiles"][0])
    )


def _from_profile(profile):
    plugins = profile.get("plugins", {})
    arguments = {each["name"]: _arguments(each["args"]) for each in profile.get("pluginConfig", [])}
    shared = _remaining(
        dict.fromkeys(DEFAULT_FILTERS, 1) | DEFAULT_WEIGHTS, plugins.get("multiPoint", {})
    )
    shared |= _enabled(plugins.get("multiPoint", {}))

    def stage(name, known):
        own = _enabled(plugins.get(name, {}))
        rest = _remaining(shared, plugins.get(name, {}))
        return [
            Rule(plugin, arguments.get(plugin, {}), weight)
            for plugin, weight in (own | rest | own).items()
            if plugin in known
        ]

    filters = stage("filter", DEFAULT_FILTERS)
    if stage("preFilter", ["NodeAffinity"]) and not stage("filter", ["NodeAffinity"]):
        filters.append(Rule("NodeAffinity", {"names_only": True}, 1))
    return Profile(filters, stage("score", DEFAULT_WEIGHTS))


def _enabled(stage):
    return {each["name"]: each.get("weight", 1) for each in stage.get("enabled", [])}


def _remaining(weights, stage):
    disabled = {each["name"] for each in stage.get("disabled", [])}
    return {plugin: weight for plugin, weight in weights.items() if not disabled & {plugin, "*"}}


def _arguments(given):
    found = {RENAMED[key]: value for key, value in given.items() if key in RENAMED}
    if "resources" in given:
        found["resources"] = [each["name"] for each in given["resources"]]
    if scoring := given.get("scoringStrategy"):
        found["strategy"] = scoring["type"]
        if weights := {
            each["name"]: each.get("weight", 1) for each in scoring.get("resources", [])
        }:
            found["resources"] = weights
        points = scoring.get("requestedToCapacityRatio", {}).get("shape", [])
        found["shape"] = [[point["utilization"], point["score"]] for point in points]
    return found


def _from_policy(policy):
    named = [
        plugin for each in policy["predicates"] for plugin in OLD_PREDICATES.get(each["name"], [])
    ]
    predicates = [Rule(plugin) for plugin in ("NodeUnschedulable", "TaintToleration", *named)]
    for _, argument in _custom(policy["predicates"], "labelsPresence"):
        predicates.append(
            Rule("NodeLabel", {"present" if argument["presence"] else "absent": argument["labels"]})
        )
    if entries := _custom(policy["predicates"], "serviceAffinity"):
        pooled = [label for _, argument in entries for label in argument["labels"]]
        predicates.append(Rule("ServiceAffinity", {"labels": pooled}))

    priorities = [
        Rule(OLD_PRIORITIES[each["name"]], weight=each["weight"])
        for each in policy["priorities"]
        if each["name"] in OLD_PRIORITIES
    ]
    if entries := _custom(policy["priorities"], "serviceAntiAffinity"):
        keys = [argument["label"] for _, argument in entries]
        priorities.append(Rule("ServiceAntiAffinity", {"label": keys}, _weight(entries)))
    if entries := _custom(policy["priorities"], "labelPreference"):
        wishes = {"present": [], "absent": []}
        for _, argument in entries:
            wishes["present" if argument["presence"] else "absent"].append(argument["label"])
        priorities.append(Rule("NodeLabel", wishes, _weight(entries)))
    return Profile(predicates, priorities)


def _custom(entries, kind):
    return [(each, each["argument"][kind]) for each in entries if kind in each.get("argument", {})]


def _weight(entries):
    return sum(entry["weight"] for entry, _ in entries)
