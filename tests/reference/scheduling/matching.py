"""Label selectors, node selectors and tolerations."""

import re

from tests.reference.scheduling.snapshot import REQUIRED, affinity, dig, labels, name, namespace

WHOLE_NUMBER = re.compile(r"[+-]?[0-9]+")


def meets(values, expression):
    value, listed = values.get(expression["key"]), expression.get("values", [])
    match expression["operator"]:
        case "In":
            return value in listed
        case "NotIn":
            return value not in listed
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if not all(WHOLE_NUMBER.fullmatch(text or "") for text in (value, listed[0])):
        return False
    if expression["operator"] == "Gt":
        return int(value) > int(listed[0])
    return int(value) < int(listed[0])


def selects(selector, values):
    """An absent selector matches nothing, an empty one everything."""
    return (
        selector is not None
        and selector.get("matchLabels", {}).items() <= values.items()
        and all(meets(values, expression) for expression in selector.get("matchExpressions", []))
    )


def is_empty(selector):
    return not selector or not (selector.get("matchLabels") or selector.get("matchExpressions"))


def selector_of(item):
    """A Service's or a controller's, as a label selector."""
    selector = dig(item, "spec", "selector")
    if item["kind"] in ("Service", "ReplicationController"):
        return {"matchLabels": selector} if selector else None
    return selector


def selectors_over(snapshot, pod, *kinds):
    """The selectors of these kinds that select the pod; none, if it has no labels."""
    if not labels(pod):
        return []
    found = (selector_of(item) for kind in kinds for item in snapshot.all(kind, namespace(pod)))
    return [
        selector for selector in found if not is_empty(selector) and selects(selector, labels(pod))
    ]


def meets_term(node, term):
    expressions, fields = term.get("matchExpressions", []), term.get("matchFields", [])
    return (
        bool(expressions or fields)
        and all(meets(labels(node), expression) for expression in expressions)
        and all(meets({"metadata.name": name(node)}, field) for field in fields)
    )


def meets_node_selector(node, selector):
    return selector is None or any(meets_term(node, term) for term in selector["nodeSelectorTerms"])


def suits(pod, node):
    """Whether the node meets the pod's nodeSelector and its required node affinity."""
    required = dig(affinity(pod), "nodeAffinity", REQUIRED)
    wanted = pod["spec"].get("nodeSelector", {})
    return wanted.items() <= labels(node).items() and meets_node_selector(node, required)


def tolerates(pod, taint):
    return any(
        toleration.get("effect", "") in ("", taint["effect"])
        and toleration.get("key", "") in ("", taint["key"])
        and (
            toleration.get("operator") == "Exists"
            or toleration.get("value", "") == taint.get("value", "")
        )
        for toleration in pod["spec"].get("tolerations", [])
    )


def untolerated(pod, node, effects=("NoSchedule", "NoExecute")):
    taints = dig(node, "spec", "taints", default=[])
    return [taint for taint in taints if taint["effect"] in effects and not tolerates(pod, taint)]
