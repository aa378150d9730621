"""NodeResourcesFit and NodeResourcesBalancedAllocation."""

import math
from collections import Counter
from itertools import pairwise

from tests.reference.scheduling import amounts

EVERY_NODE_HAS = ("cpu", "memory", "ephemeral-storage")


def fit(snapshot, pod, ignored_resources=(), ignored_resource_groups=(), **_scoring):
    def ignored(resource):
        group, slash, _ = resource.partition("/")
        extended = slash and "kubernetes.io/" not in resource
        return extended and (resource in ignored_resources or group in ignored_resource_groups)

    wanted = {
        resource: amount
        for resource, amount in amounts.requests(pod).items()
        if amount and not ignored(resource)
    }

    def reasons(node):
        room, pods = amounts.allocatable(node), snapshot.pods_on(node)
        used = _summed(map(amounts.requests, pods))
        return ["Too many pods"] * (len(pods) >= room["pods"]) + [
            f"Insufficient {resource}"
            for resource, amount in wanted.items()
            if amount > room[resource] - used[resource]
        ]

    return reasons


def fit_score(
    snapshot, pod, feasible, strategy="LeastAllocated", resources=None, shape=(), **_filtering
):
    weights = resources or {"cpu": 1, "memory": 1}
    wanted = amounts.requests(pod, amounts.ASSUMED, pod_level=False)

    def score(node):
        usage = _usage(node, wanted, map(amounts.scored_requests, snapshot.pods_on(node)), weights)
        if strategy == "LeastAllocated":
            scores = {
                resource: 100 * (room - used) // room for resource, (used, room) in usage.items()
            }
        else:
            scores = {resource: 100 * used // room for resource, (used, room) in usage.items()}
        if strategy == "RequestedToCapacityRatio":
            scores = {
                resource: points
                for resource, percent in scores.items()
                if (points := _along(shape, percent))
            }
        total = sum(points * weights[resource] for resource, points in scores.items())
        weight = sum(weights[resource] for resource in scores) or 1
        return (
            math.floor(total / weight + 0.5)
            if strategy == "RequestedToCapacityRatio"
            else total // weight
        )

    return [score(node) for node in feasible]


def balanced_allocation_score(snapshot, pod, feasible, resources=("cpu", "memory")):
    wanted = amounts.requests(pod)
    if not any(wanted[resource] for resource in resources):
        return None

    def score(node):
        usage = _usage(node, wanted, map(amounts.requests, snapshot.pods_on(node)), resources)
        return int((1 - _deviation([used / room for used, room in usage.values()])) * 100)

    return [score(node) for node in feasible]


def _summed(requests):
    return sum(requests, Counter())


def _usage(node, wanted, bound, resources):
    """(In use with the pod added, allocatable) for each resource that counts on this node."""
    room, used = amounts.allocatable(node), _summed([wanted, *bound])
    return {
        resource: (min(used[resource], room[resource]), room[resource])
        for resource in resources
        if room[resource] and (wanted[resource] or resource in EVERY_NODE_HAS)
    }


def _along(shape, percent):
    """The broken line through the shape's points, whose scores run from 0 to 10."""
    points = [(used, 10 * score) for used, score in shape]
    if percent <= points[0][0]:
        return points[0][1]
    for (left, low), (right, high) in pairwise(points):
        if percent <= right:
            return low + math.trunc((high - low) * (percent - left) / (right - left))
    return points[-1][1]


def _deviation(shares):
    if len(shares) < 2:
        return 0.0
    if len(shares) == 2:
        return abs(shares[0] - shares[1]) / 2
    mean = _in_order(shares) / len(shares)
    return math.sqrt(_in_order((share - mean) * (share - mean) for share in shares) / len(shares))


def _in_order(numbers):
    """From Python 3.12 on, `sum` makes up for rounding errors, which Go's loop does not."""
    total = 0.0
    for number in numbers:
        total += number
    return total
