"""Gathering the objects of some sources."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from os import PathLike

import msgspec
from attrs import evolve, frozen

from policylang.cluster.catalog import Catalog, Identity
from policylang.cluster.defaults import priority_class, with_priority
from policylang.cluster.kinds import KINDS
from policylang.cluster.loading.controllers import controller, workload_spec
from policylang.cluster.loading.decoding import FieldError, Fields
from policylang.cluster.loading.documents import Json, decoding
from policylang.cluster.loading.finder import Finder, Found
from policylang.cluster.loading.header import (
    LATER_FIELDS,
    Header,
    kept_fields,
    server_version_of,
    still_forbidden,
    time_of,
)
from policylang.cluster.loading.objects import READERS, keda_autoscaler, read_node
from policylang.cluster.loading.operators.reader import OperatorReader
from policylang.cluster.loading.operators.signs import gang_notices
from policylang.cluster.loading.operators.table import Row, read_rows
from policylang.cluster.loading.pods import PodReader, PodShape, decode_pod
from policylang.cluster.loading.sources import Content, Source, contents, refusal
from policylang.cluster.loading.specs import AFFINITY_ANNOTATION
from policylang.cluster.loading.validation.manifests import ManifestChecker, check_version, warnings
from policylang.cluster.manifest import Manifest, is_cluster_wide
from policylang.cluster.node import Node
from policylang.cluster.objects import Controller, KeptAnnotations, MissingField, Object
from policylang.cluster.pod import Owner, Pod
from policylang.cluster.unknowns import missing_kind
from policylang.collector import collector_paused
from policylang.notices import Notice, fold, notice

_IN_EVERY_CLUSTER = ("Service", "CSINode", "LimitRange")
"""A real dump without these is incomplete. A cluster written by hand simply has none."""


@frozen
class Inventory:
    """What some sources hold, in order. Of two objects with one identity, the later counts."""

    nodes: tuple[Node, ...]
    pods: tuple[Pod, ...]
    objects: tuple[Object, ...]
    kinds: frozenset[str]
    """The kinds that were dumped, even as an empty list."""
    newest: datetime | None
    """The latest creation time, pod start or change in a node's conditions."""
    notices: tuple[Notice, ...]
    server_version: str = ""
    """As `policylang dump` recorded it."""
    forbidden: frozenset[str] = frozenset()
    """The kinds that it was not allowed to list, and that no other source has."""
    manifests: tuple[Manifest, ...] = ()
    """Every object that is to be applied, of whatever kind."""
    taken: datetime | None = None
    """When `policylang dump` asked the cluster."""


def load(
    sources: Iterable[Source],
    *,
    manifests: bool,
    namespace: str = "default",
    keep_originals: bool = False,
    operators: Iterable[str | PathLike[str]] = (),
    skip_idle_hooks: bool = True,
) -> Inventory:
    """Read a cluster's stored objects or, with `manifests`, objects that are to be applied.

    `namespace` is that of objects that name none. Bound pods of a cluster keep their `original`
    only with `keep_originals`. `operators` are files with further rows for the operators' table.
    Idle hooks are those that Helm creates neither in an install nor in an upgrade.
    """
    gatherer = _Gatherer(
        manifests, namespace, keep_originals or manifests, read_rows(operators), skip_idle_hooks
    )
    with collector_paused():
        for content in contents([sources]):
            with decoding(content.name):
                gatherer.read(content)
            del content  # or it would stay in memory while the next is read
        return gatherer.inventory()


class _Gatherer:
    def __init__(
        self,
        manifests: bool,
        namespace: str,
        keep_originals: bool,
        rows: tuple[Row, ...],
        skip_idle_hooks: bool,
    ) -> None:
        self._manifests, self._namespace, self._keep = manifests, namespace, keep_originals
        self._skips_idle_hooks = skip_idle_hooks
        self._reader = PodReader(stored=not manifests)
        self._nodes: dict[str, Node] = {}
        self._pods: dict[tuple[str, str], Pod] = {}
        self._objects: dict[Identity, Object] = {}
        self._kinds: set[str] = set()
        self._headers: list[Header] = []
        self._times: list[datetime | None] = []
        self._notices: list[Notice] = []
        self._generated: Counter[tuple[str, str, str]] = Counter()
        self._from_api_server = False
        self._checker = ManifestChecker()
        self._operators = OperatorReader(rows, self._reader, self._checker, self._notices)
        self._written: dict[Identity, Manifest] = {}
        self._stand_ins: dict[Identity, list[Controller]] = {}

    def read(self, content: Content) -> None:
        finder = Finder(
            content, self._manifests, self._notices, self._kinds, self._pod, self._headers
        )
        for found in finder.objects():
            subject = found.place
            try:
                identity = kind, namespace, name = self._identity(found)
                subject = f"{content.name}: {kind} {namespace}{'/' * bool(namespace)}{name}"
                if self._manifests and name:
                    data = found.fields.data
                    manifest = Manifest(found.version, kind, namespace, name, data, content.name)
                    if self._skips_idle_hooks and manifest.is_idle_hook:
                        text = "Helm creates this hook neither in an install nor in an upgrade"
                        self._notices.append(notice("idle-hook", manifest.title, text))
                        continue
                    self._written[manifest.identity] = manifest
                if (kind, found.version.partition("/")[0]) == ("ScaledObject", "keda.sh"):
                    scaler = keda_autoscaler(found.fields, name, namespace)
                    self._objects[scaler.kind, namespace, scaler.name] = scaler
                elif found.may_make_pods:
                    owner = Owner(kind, name, api_version=found.version)
                    read = self._operators.read(found.fields, owner, namespace, subject)
                    self._stand_ins[identity] = read
                elif not found.is_other:
                    self._add(found, identity, subject)
            except msgspec.ValidationError as error:
                raise refusal(subject, str(FieldError.of(error))) from None
            except FieldError as error:
                raise refusal(subject, str(error)) from None

    def inventory(self) -> Inventory:
        pods, objects = tuple(self._pods.values()), tuple(self._objects.values())
        objects += tuple(chain.from_iterable(self._stand_ins.values()))
        objects += tuple(
            KeptAnnotations(name=" ".join(each.annotations), globs=each.annotations)
            for each in self._headers
            if each.annotations is not None
        )
        kept = kept_fields(self._headers)
        objects += tuple(MissingField(name=name) for name in LATER_FIELDS if name not in kept)
        if not self._manifests:
            pods = _with_priorities(pods, Catalog(objects))
            self._notices += self._dump_warnings(pods)
            if self._nodes and not self._from_api_server:
                self._kinds.update(_IN_EVERY_CLUSTER)
            self._times += [pod.created for pod in pods] + [pod.started for pod in pods]
        kinds = frozenset(self._kinds | ({"Pod"} if pods else set()))
        return Inventory(
            nodes=tuple(self._nodes.values()),
            pods=pods,
            objects=objects,
            kinds=kinds,
            newest=max(filter(None, self._times), default=None),
            notices=fold(self._notices),
            server_version=server_version_of(self._headers),
            forbidden=still_forbidden(self._headers, kinds),
            taken=time_of(self._headers),
            manifests=tuple(self._written.values()),
        )

    def _identity(self, found: Found) -> Identity:
        fields, kind, namespace = found.fields, found.kind, ""
        if not is_cluster_wide(kind, found.version) if found.is_other else KINDS[kind].namespaced:
            namespace = fields.text("metadata.namespace") or self._namespace
        name = fields.text("metadata.name")
        if not name and (prefix := fields.text("metadata.generateName")):
            name = f"{prefix}{self._generated[kind, namespace, prefix]}"
            self._generated[kind, namespace, prefix] += 1
        if not name and not found.is_other:  # some tools' own files look like resources
            raise FieldError("metadata.name", f"a {kind} needs a name")
        return kind, namespace, name

    def _add(self, found: Found, identity: Identity, subject: str) -> None:
        (kind, namespace, name), fields, raw = identity, found.fields, found.raw
        self._kinds.add(kind)
        if self._manifests and KINDS[kind].namespaced and kind != "PersistentVolumeClaim":
            # The API server discards it. Claims and volumes keep theirs, to pose as bound.
            fields.data.pop("status", None)
        self._times.append(fields.get("metadata.creationTimestamp", datetime))
        item: Node | Pod | Object
        if kind == "Pod":
            shape = decode_pod(raw)
            item = self._pod(shape.as_submitted() if self._manifests else shape, raw, name)
            if self._manifests:
                self._pods[namespace, name] = evolve(item, source=f"{subject}: spec")
        elif kind == "Node":
            item = self._nodes[name] = read_node(fields, name, bytes(raw))
            self._note_node(item, fields, subject)
        elif read := READERS.get(kind):
            item = self._objects[identity] = read(fields, name, namespace)
        else:
            item = controller(fields, kind, name, namespace, self._reader, bytes(raw))
            if self._manifests and item.template:
                if item.template.spec.affinity.from_annotation:
                    self._note_affinity(item.template, kind)
                source = f"{subject}: {workload_spec(fields, kind).path}.template.spec"
                item = evolve(item, template=evolve(item.template, source=source))
            self._objects[identity] = item
        if self._manifests:
            check_version(found.version, kind)
            self._checker.check(item, fields, kind)
            self._notices += warnings(item, fields, kind, subject)
            pod = item.template if isinstance(item, Controller) else item
            if isinstance(pod, Pod):
                self._notices += gang_notices(fields, [pod], subject)

    def _pod(self, shape: PodShape, raw: Json, name: str) -> Pod:
        namespace = (shape.metadata and shape.metadata.namespace) or self._namespace
        keep = self._keep or not (shape.spec and shape.spec.node_name)
        pod = self._reader.pod(shape, name, namespace, bytes(raw) if keep else None)
        self._pods[pod.namespace, name] = pod
        if pod.spec.affinity.from_annotation:
            self._note_affinity(pod, "pod")
        return pod

    def _note_affinity(self, pod: Pod, kind: str) -> None:
        text = f"affinity is read from `{AFFINITY_ANNOTATION}`, which today's clusters ignore"
        self._notices.append(notice("affinity-annotation", f"{kind} {pod.key}", text))

    def _note_node(self, node: Node, fields: Fields, subject: str) -> None:
        self._from_api_server |= "resourceVersion" in fields.at("metadata").data
        for condition in fields.each("status.conditions"):
            self._times.append(condition.get("lastHeartbeatTime", datetime))
            self._times.append(condition.get("lastTransitionTime", datetime))
        if not fields.raw("status.allocatable"):
            outcome = "its `capacity` is used" if node.allocatable else "no pod fits on it"
            text = f"it has no `status.allocatable`, so {outcome}"
            self._notices.append(notice("no-allocatable", subject, text))

    def _dump_warnings(self, pods: tuple[Pod, ...]) -> Iterator[Notice]:
        if self._from_api_server and not self._pods and "Pod" not in self._kinds:
            yield missing_kind("cluster", "Pod", "every node looks empty")
        for pod in pods:
            if pod.spec.priority is None and pod.spec.priority_class_name:
                text = (
                    "it has no `priority` and the dump lacks its PriorityClass, so it counts as 0"
                )
                yield notice("missing-priority", f"pod {pod.key}", text)
            if (
                self._nodes
                and pod.node_name
                and pod.node_name not in self._nodes
                and not pod.finished
            ):
                text = "the dump lacks the node, so the pod is left out"
                yield notice("unknown-node", f"pod {pod.key} on {pod.node_name}", text)


def _with_priorities(pods: tuple[Pod, ...], catalog: Catalog) -> tuple[Pod, ...]:
    """Fill in the priority of pods that only name their class, as hand-written ones may."""
    specs = {
        spec: with_priority(spec, found)
        for spec in {pod.spec for pod in pods}
        if spec.priority is None and (found := priority_class(spec.priority_class_name, catalog))
    }
    return tuple(evolve(pod, spec=specs[pod.spec]) if pod.spec in specs else pod for pod in pods)
