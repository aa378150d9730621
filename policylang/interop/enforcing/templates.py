"""What a manifest tells of the pods that will be made from it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from attrs import frozen

from policylang.cluster.admission import Admission
from policylang.cluster.defaults import priority_class
from policylang.cluster.objects import Controller, Namespace, RuntimeClass
from policylang.cluster.pod import Owner, Pod
from policylang.cluster.queries import NAMESPACE_NAME, SelectorIndex
from policylang.cluster.replicas import Replicas
from policylang.cluster.selectors import Selector
from policylang.cluster.state import State
from policylang.engine.expressions.frame import Frame
from policylang.interop.enforcing.folding import evaluate
from policylang.interop.exporting.args import Json, Unexportable
from policylang.language.typed.expressions import Aggregate, Constant, Expression, Field, Operation

_STEP = re.compile(r"\[(\d+)\]|([^.\[\]]+)")
_JOB_NAME = "batch.kubernetes.io/job-name"
_SET_BY_CONTROLLERS = re.compile(
    r"(rollouts-)?pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name"
    r"|(statefulset|apps|batch)\.kubernetes\.io/.*"
)
_AS_WRITTEN = {
    *("name", "namespace", "namespace_labels", "service_account", "labels", "annotations"),
    *("workload", "owner_kind", "ordinal", "phase", "ready", "terminating"),
    *("claims", "runtime_class", "host_network", "privileged", "grace_period", "deadline"),
}
"""The fields that admission leaves alone."""


@frozen(eq=False)
class Template:
    """A Pod, or the pod template of a controller."""

    written: Pod
    controller: Controller | None
    manifest: Json
    state: State
    """The cluster, with the manifests' other objects."""
    admission: Admission

    @property
    def title(self) -> str:
        return self.controller.title if self.controller else f"Pod {self.written.key}"

    @cached_property
    def spec(self) -> Json:
        """The pod's spec, as the map inside the manifest."""
        value: Any = self.manifest
        for index, key in _STEP.findall(self.written.source.rpartition(": ")[2]):
            value = value[int(index)] if index else value[key]
        found: Json = value
        return found

    @cached_property
    def pod(self) -> Pod:
        if (controller := self.controller) is None:
            return self.written
        owner = controller.owner or Owner(controller.kind, controller.name)
        if controller.kind not in ("DaemonSet", "StatefulSet"):  # only these add to the spec
            return self.written.but(owner=owner)
        replicas = Replicas(controller, self.state.catalog)
        spec = (
            replicas.daemon_template if controller.kind == "DaemonSet" else replicas.pod(0)
        ).spec
        own = self.written.spec.but(claims=spec.claims, tolerations=spec.tolerations)
        return self.written.but(owner=owner, spec=own)

    @cached_property
    def workload(self) -> Owner:
        return self.state.catalog.top_owner(self.pod)

    def reader(self, reads: Sequence[Expression]) -> Callable[..., Any]:
        """An `evaluate` for this template, for expressions that read no more than `reads`."""
        as_written = all(_field_and_key(each)[0] in _AS_WRITTEN for each in reads)
        frame = Frame.of(self.pod if as_written else self._admitted, self.state)
        return lambda expression, item=None: evaluate(expression, frame, item)

    @cached_property
    def _admitted(self) -> Pod:
        return self.admission.admit(self.pod)

    def why_unknown(self, read: Expression) -> str | None:
        """Why the template cannot tell the value of one of `pod_reads`; None if it can."""
        (name, key), pod, catalog = _field_and_key(read), self.written, self.state.catalog
        if not isinstance(read, Aggregate) and self._differs_among_pods(name, key):
            what = f"pod.{name}" if key is None else f'pod.{name}["{key}"]'
            return f"it reads `{what}`, which is settled only when a pod is made"
        is_of_namespace = name == "namespace_labels" and key != NAMESPACE_NAME
        if is_of_namespace and not catalog.get(Namespace, pod.namespace):
            return f"it reads the labels of namespace `{pod.namespace}`; give that with -c"
        given = pod.spec.priority_class_name
        if name == "priority" and given and not priority_class(given, catalog):
            return f"it reads the value of PriorityClass `{given}`; give that with -c"
        given = pod.spec.runtime_class_name
        is_added_to = given and name in ("tolerations", "node_selector")
        if is_added_to and not catalog.get(RuntimeClass, given):
            return f"it reads what RuntimeClass `{given}` adds to; give that with -c"
        return None

    def _differs_among_pods(self, name: str, key: str | None) -> bool:
        if name == "claims":
            is_named_after_pod = self.pod.spec.claims != self.written.spec.claims
            has_ephemeral = bool(self.written.spec.claim_templates)
            return is_named_after_pod or (has_ephemeral and self._differs_among_pods("name", None))
        if (controller := self.controller) is None:
            is_generated = not self.manifest["metadata"].get("name")
            return is_generated and (name == "name" or (name == "workload" and not self.pod.owner))
        if name == "ordinal":
            return (
                controller.kind == "StatefulSet" or controller.indexed or bool(controller.operator)
            )
        if name in ("labels", "annotations") and key not in getattr(self.written, name):
            return bool(key and _SET_BY_CONTROLLERS.fullmatch(key))
        return name == "name"

    @property
    def selector(self) -> Selector | None:
        """What its workload's pods have in common; None for a Pod that is its own workload."""
        if (controller := self.controller) is None and self.pod.owner is None:
            return None
        if controller and not controller.owner:
            if controller.selector and controller.selector.requirements:
                return controller.selector
            if controller.kind == "Job" and not controller.operator:
                return Selector.of({_JOB_NAME: controller.name})
        raise Unexportable("no labels tell the pods of this workload from others")


def overlapping(templates: Sequence[Template], state: State) -> set[Template]:
    """The templates whose selector does not pick exactly the pods of their own workload."""
    selectors = defaultdict[str, SelectorIndex[Template]](SelectorIndex)
    named = defaultdict[tuple[str, str], set[Template]](set)
    for each in templates:
        with suppress(Unexportable):
            if selector := each.selector:
                selectors[each.pod.namespace].add(selector, each)
                named[each.pod.namespace, each.workload.name].add(each)
    found: set[Template] = set()
    running = (pod for pod in state.pods() if pod.namespace in selectors)
    for pod, source in (
        *((each.pod, each) for each in templates),
        *((pod, None) for pod in running),
    ):
        namesakes = named[pod.namespace, state.catalog.top_owner(pod).name]
        found |= (namesakes ^ {*selectors[pod.namespace].selecting(pod.labels)}) - {source}
    return found


def _field_and_key(read: Expression) -> tuple[str, str | None]:
    match read:
        case Operation(_, (Field(name=name), Constant(key)) | (Constant(key), Field(name=name))):
            return name, str(key)
        case Aggregate(over=Field(name=name)):
            return name, None
    assert isinstance(read, Field)
    return read.name, None
