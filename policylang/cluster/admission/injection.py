"""What webhooks add to pods. No dump says what a webhook does, but running pods show it."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import filterfalse, takewhile

from attrs import evolve, frozen

from policylang.cluster.objects import Controller, Namespace
from policylang.cluster.pod import Pod, PodSpec
from policylang.cluster.queries import Selected
from policylang.cluster.replicas import is_operated
from policylang.cluster.resources import Container
from policylang.cluster.selectors import Selector
from policylang.cluster.state import State

_EPOCH = datetime.fromtimestamp(0, UTC)
_OFF = ("false", "disabled")


@frozen
class Injector:
    """A well-known webhook."""

    name: str
    containers: tuple[str, ...]
    marks: tuple[str, ...]
    """Labels or annotations, of a pod or else of its namespace, that turn it on or off."""

    def is_on(self, pod: Pod, namespace: Namespace) -> bool | None:
        """None where neither says."""
        if self.name == "Istio" and pod.spec.host_network:
            return False
        for holder in (pod, namespace):
            for key in self.marks:
                if (value := holder.labels.get(key, holder.annotations.get(key))) is not None:
                    return value.lower() not in _OFF
        return None


INJECTORS = (
    Injector(
        "Istio",
        ("istio-proxy", "istio-init", "istio-validation"),
        ("sidecar.istio.io/inject", "istio-injection", "istio.io/rev"),
    ),
    Injector(
        "Linkerd",
        ("linkerd-proxy", "linkerd-init", "linkerd-network-validator"),
        ("linkerd.io/inject",),
    ),
    Injector("Kuma", ("kuma-sidecar", "kuma-init"), ("kuma.io/sidecar-injection",)),
    Injector(
        "Consul",
        ("consul-dataplane", "consul-connect-inject-init"),
        ("consul.hashicorp.com/connect-inject",),
    ),
    Injector("App Mesh", ("envoy", "proxyinit"), ("appmesh.k8s.aws/sidecarInjectorWebhook",)),
    Injector("Vault", ("vault-agent", "vault-agent-init"), ("vault.hashicorp.com/agent-inject",)),
    Injector("Dapr", ("daprd",), ("dapr.io/enabled",)),
    Injector("OpenTelemetry", ("otc-container",), ("sidecar.opentelemetry.io/inject",)),
    Injector("Cloud Storage FUSE", ("gke-gcsfuse-sidecar",), ("gke-gcsfuse/volumes",)),
)
_MARKS = frozenset(mark for each in INJECTORS for mark in each.marks)


@frozen(eq=False)
class Injection:
    """What webhooks would do to the new pods of one workload."""

    example: Pod | None
    """Its newest running pod, or rather the newest whose template is known."""
    template: Pod | None
    """What that was made from."""
    carried: tuple[str, ...]
    """The names of its containers that new pods get too."""
    unseen: tuple[str, ...]
    """The injectors that are asked for, and whose containers no running pod shows."""

    @classmethod
    def of(
        cls, pod: Pod, namespace: Namespace, workload: Controller | None, before: State
    ) -> Injection:
        """`before` has the running pods, and their controllers as they are stored."""
        keys = {*pod.labels, *pod.annotations, *namespace.labels, *namespace.annotations}
        said = pod.spec.host_network or not keys.isdisjoint(_MARKS)
        switched = {each: each.is_on(pod, namespace) for each in INJECTORS if said}
        asked = [each for each, on in switched.items() if on]
        example, template = _example(workload, before) if workload else (None, None)
        own, added = _containers(pod), _containers(example)
        if template:
            added = [name for name in added if name not in _containers(template)]
        else:  # Any other may as well have been taken out of the template.
            added = [name for name in added if any(name in each.containers for each in asked)]
        dropped = {name for each, on in switched.items() if on is False for name in each.containers}
        carried = tuple(name for name in added if name not in own and name not in dropped)
        unseen = (each.name for each in asked if {*carried, *own}.isdisjoint(each.containers))
        return cls(example, template, carried, tuple(unseen))

    def unexplained(self, admitted: PodSpec) -> Iterator[str]:
        """What else the example has that neither its template nor our admission gives."""
        if self.example and "vpaUpdates" in self.example.annotations:
            yield "requests from a VerticalPodAutoscaler"
        if self.example and self.template and not self.example.is_daemon:
            known = _constraints(self.template.spec) | _constraints(admitted)
            yield from sorted(_constraints(self.example.spec) - known)

    def applied_to(self, spec: PodSpec) -> PodSpec:
        if not (self.example and self.carried):
            return spec
        example = self.example.spec

        def is_carried(container: Container) -> bool:
            return container.name in self.carried

        own = filterfalse(is_carried, spec.containers)
        # A sidecar that starts before an init container runs beside it, so the order counts.
        init = tuple(filter(is_carried, example.init_containers))
        first = len(tuple(takewhile(is_carried, example.init_containers)))
        return evolve(
            spec,
            containers=(*own, *filter(is_carried, example.containers)),
            init_containers=(*init[:first], *spec.init_containers, *init[first:]),
        )


def _containers(pod: Pod | None) -> list[str]:
    """Without stubs, which the injector replaces: Istio's have the image `auto`."""
    containers = (*pod.spec.containers, *pod.spec.init_containers) if pod else ()
    return [each.name for each in containers if each.image != "auto"]


def _constraints(spec: PodSpec) -> set[str]:
    affinity = spec.affinity
    stated = {
        "a required node affinity": affinity.node_affinity.required,
        "a required pod affinity": affinity.pod_affinity.required,
        "a required pod anti-affinity": affinity.pod_anti_affinity.required,
        "spread constraints": spec.topology_spread_constraints,
        "a RuntimeClass": spec.runtime_class_name,
        "another scheduler": spec.scheduler_name != PodSpec().scheduler_name,
    }
    selected = {f"the node selector `{each}`" for each in spec.node_selector.requirements}
    return selected | {what for what, value in stated.items() if value}


def _example(workload: Controller, before: State) -> tuple[Pod | None, Pod | None]:
    newest = None
    for pod in _newest_first(workload, before):
        newest = newest or pod
        if template := _template_of(pod, before):
            return pod, template
    return newest, None


def _newest_first(workload: Controller, before: State) -> Iterator[Pod]:
    labels = workload.template.labels if workload.template else {}
    query = Selected(workload.selector or Selector.of(labels), frozenset([workload.namespace]))
    pods = map(before.pod, before.select(query).tolist())
    for pod in sorted(pods, key=lambda each: each.created or _EPOCH, reverse=True):
        owners = filter(None, (pod.owner, before.catalog.top_owner(pod)))
        named = any((each.kind, each.name) == (workload.kind, workload.name) for each in owners)
        if named or is_operated(pod, workload, before.catalog):
            yield pod


def _template_of(pod: Pod, before: State) -> Pod | None:
    """The stored template that the pod was made from, as far as the dump tells."""
    for owner in filter(None, (pod.owner, before.catalog.top_owner(pod))):
        if stored := before.catalog.controller(owner.kind, owner.name, pod.namespace):
            is_outdated = any(
                latest and pod.labels.get(label) != latest
                for label, latest in (
                    ("controller-revision-hash", stored.update_revision),
                    ("pod-template-generation", stored.template_generation),
                )
            )
            return None if is_outdated else stored.template
    return None
