"""Quantities as exact fractions, and what a whole pod asks for."""

import math
import re
from collections import Counter
from fractions import Fraction
from functools import cache

from tests.reference.scheduling.snapshot import dig, is_sidecar

SUFFIXES = {
    suffix: Fraction(1000) ** (power - 3) for power, suffix in enumerate([*"num", "", *"kMGTPE"])
}
SUFFIXES |= {f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTPE")}
QUANTITY = re.compile(r"([+-]?[\d.]+(?:[eE][+-]?\d+)?)([a-zA-Z]*)")
ASSUMED = {"cpu": "100m", "memory": "200Mi"}
"""What scoring takes a container to need where it says nothing."""


@cache
def thousandths(quantity):
    """The API server rounds every quantity up to these."""
    number, suffix = QUANTITY.fullmatch(str(quantity)).groups()
    return math.ceil(Fraction(number) * SUFFIXES[suffix] * 1000)


def parsed(quantities):
    return {resource: thousandths(quantity) for resource, quantity in quantities.items()}


def whole(amounts):
    """From thousandths to the scheduler's units: millicores, bytes and pieces."""
    return Counter(
        {
            resource: amount if resource == "cpu" else -(-amount // 1000)
            for resource, amount in amounts.items()
        }
    )


def allocatable(node):
    status = node.get("status", {})
    return whole(parsed(status.get("allocatable") or status.get("capacity", {})))


def added(first, second):
    return first | {
        resource: first.get(resource, 0) + amount for resource, amount in second.items()
    }


def largest(*amounts):
    found = {}
    for each in amounts:
        found |= {
            resource: max(found.get(resource, 0), amount) for resource, amount in each.items()
        }
    return found


def of_containers(pod, assumed=None):
    return _peak(pod, lambda container: parsed(assumed or {}) | _container_requests(pod, container))


def limits(pod):
    def stated(holder):
        return parsed(dig(holder, "resources", "limits", default={}))

    return whole(_peak(pod, stated) | stated(pod["spec"]))


def _peak(pod, asked):
    """The most that the containers ask for at one time, in thousandths."""
    sidecars, peak = {}, {}
    for container in pod["spec"].get("initContainers", []):
        if is_sidecar(container):
            sidecars = added(sidecars, asked(container))
        else:
            peak = largest(peak, added(sidecars, asked(container)))
    running = sidecars
    for container in pod["spec"]["containers"]:
        running = added(running, asked(container))
    return largest(running, peak)


def requests(pod, assumed=None, pod_level=True):
    return whole(_total(pod, assumed, pod_level))


def scored_requests(pod):
    """What a bound pod weighs in NodeResourcesFit's score."""
    stated = _total(pod, None, True) if dig(pod, "spec", "resources", "requests") else {}
    return requests(
        pod, {resource: ASSUMED[resource] for resource in ASSUMED if resource not in stated}
    )


def _total(pod, assumed, pod_level):
    total = of_containers(pod, assumed)
    if pod_level:
        total |= parsed(dig(pod, "spec", "resources", "requests", default={}))
    return added(total, parsed(pod["spec"].get("overhead", {})))


def _container_requests(pod, container):
    wanted = parsed(dig(container, "resources", "requests", default={}))
    status = pod.get("status", {})
    statuses = list(status.get("containerStatuses", []))
    if is_sidecar(container):
        statuses += status.get("initContainerStatuses", [])
    for found in statuses:
        if found["name"] == container["name"] and "resources" in found:
            held = largest(
                parsed(found["resources"].get("requests", {})),
                parsed(found.get("allocatedResources", {})),
            )
            infeasible = any(
                (condition["type"], condition.get("reason")) == ("PodResizePending", "Infeasible")
                for condition in status.get("conditions", [])
            )
            return held if infeasible else largest(wanted, held)
    return wanted
