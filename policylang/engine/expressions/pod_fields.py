"""The fields of a pod, as expressions see them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Literal

from attrs import frozen

from policylang.cluster.catalog import Catalog
from policylang.cluster.pod import Pod
from policylang.cluster.resources import CPU, Amounts
from policylang.engine.expressions.values import Value

_COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
_LONGEST_ORDINAL = 10


@frozen(eq=False)
class PodField:
    read: Callable[[Pod, Catalog], Value]
    shared_by: Literal["cohort", "owned cohort", "nothing"] = "cohort"
    """Which pods are sure to have one value, so that only one of them is read."""
    reads_catalog: bool = False
    read_key: Callable[[Pod, str], Value] | None = None
    """For a map or resources: one entry."""


def per_unit(resource: str) -> int:
    """The state counts millicores where expressions count cores."""
    return 1000 if resource == CPU else 1


def _resources(amounts: Callable[[Pod], Amounts]) -> PodField:
    def read_key(pod: Pod, resource: str) -> float:
        return amounts(pod).get(resource, 0) / per_unit(resource)

    return PodField(
        lambda pod, _: {resource: read_key(pod, resource) for resource in amounts(pod)},
        read_key=read_key,
    )


def _replicas(pod: Pod, catalog: Catalog) -> float:
    owner = catalog.top_owner(pod)
    known = catalog.controller(owner.kind, owner.name, pod.namespace)
    return math.nan if known is None or known.replicas is None else float(known.replicas)


def _ordinal(pod: Pod, _: Catalog) -> float:
    """Only StatefulSets and indexed Jobs number their pods on a real cluster."""
    kind = pod.owner and pod.owner.kind
    digits = ""
    if kind == "StatefulSet":
        digits = pod.name.rpartition("-")[2]
    elif kind == "Job":
        digits = pod.annotations.get(_COMPLETION_INDEX) or pod.labels.get(_COMPLETION_INDEX, "")
    is_number = digits.isascii() and digits.isdigit() and len(digits) <= _LONGEST_ORDINAL
    return float(digits) if is_number else math.nan


def _images(pod: Pod, _: Catalog) -> tuple[str, ...]:
    return tuple(each.image for each in (*pod.spec.containers, *pod.spec.init_containers))


POD_FIELDS: Mapping[str, PodField] = {
    "name": PodField(lambda pod, _: pod.name, "nothing"),
    "namespace": PodField(lambda pod, _: pod.namespace),
    "phase": PodField(lambda pod, _: pod.phase, "nothing"),
    "workload": PodField(
        lambda pod, catalog: catalog.top_owner(pod).name, "owned cohort", reads_catalog=True
    ),
    "owner_kind": PodField(lambda pod, catalog: catalog.top_owner(pod).kind, reads_catalog=True),
    "labels": PodField(lambda pod, _: pod.labels, read_key=lambda pod, key: pod.labels.get(key)),
    "annotations": PodField(
        lambda pod, _: pod.annotations,
        "nothing",
        read_key=lambda pod, key: pod.annotations.get(key),
    ),
    "requests": _resources(lambda pod: pod.spec.footprint.requests),
    "limits": _resources(lambda pod: pod.spec.footprint.limits),
    "priority": PodField(lambda pod, _: float(pod.priority)),
    "replicas": PodField(_replicas, reads_catalog=True),
    "ordinal": PodField(_ordinal, "nothing"),
    "ready": PodField(lambda pod, _: pod.ready, "nothing"),
    "terminating": PodField(lambda pod, _: pod.terminating),
    "images": PodField(_images),
}
