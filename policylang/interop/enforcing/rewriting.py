"""Manifests with a policy's rules written into their pod templates."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

from attrs import frozen

from policylang.cluster.admission import Admission
from policylang.cluster.loading import Inventory, Source, load
from policylang.cluster.loading.documents import decoding
from policylang.cluster.loading.sources import contents
from policylang.cluster.objects import Controller
from policylang.cluster.pod import DEFAULT_SCHEDULER, SECOND_SCHEDULER
from policylang.cluster.selectors import Selector
from policylang.cluster.snapshot import Cluster, load_cluster
from policylang.collector import collector_paused
from policylang.engine.accepted import Accepted
from policylang.engine.policy import Policy, compiled_of, snapshot_of
from policylang.errors import Diagnostic, InputError, PolicyError, printable
from policylang.interop.enforcing.affinity import with_anti_affinity, with_preferred, with_required
from policylang.interop.enforcing.anti_affinity import NAMESPACE, WORKLOAD
from policylang.interop.enforcing.demands import Demands, Evaluator
from policylang.interop.enforcing.manifest_files import Document, ManifestFile, joined
from policylang.interop.enforcing.templates import Template, overlapping
from policylang.interop.enforcing.terms import UNMEETABLE, one_name_each
from policylang.interop.enforcing.translation import SYSTEM, Enforcement, Rest, refusal
from policylang.interop.exporting.args import Json, Unexportable
from policylang.language.typed.expressions import Field, walk
from policylang.language.typed.policy import Rule
from policylang.notices import Notice, fold, notice
from policylang.records import Result


@frozen(kw_only=True)
class Rewritten(Result):
    """Manifests that carry the policy's rules."""

    text: str
    _keys = "text"

    @property
    def has_findings(self) -> bool:
        return False


@frozen
class _Manifest:
    file: ManifestFile
    document: Document
    value: Any
    found: Inventory


@collector_paused()
def rewrite_manifests(
    policy: Policy,
    *sources: Source,
    cluster: Cluster | None = None,
    namespace: str | None = None,
    rest: Rest = "refuse",
    operators: str | PathLike[str] | None = None,
    accept: Collection[str] = (),
) -> Rewritten:
    """Write a policy's rules into every pod template, as affinity. All else stays as it was.

    `cluster` supplies namespaces and the like. `namespace` is that of manifests that name none. A
    rule that cannot be written is a PolicyError, unless `rest` is `"serve"`, which sends its pods
    to the second scheduler, or `"skip"`.
    """
    compiled = compiled_of(policy)
    enforcement, accepted = Enforcement.of(compiled.checked, rest), Accepted.of(accept)
    files = [ManifestFile.of(content) for content in contents(sources)]
    manifests = list(_manifests(files, namespace or "default", [operators] if operators else []))
    writer = _Writer(enforcement, manifests, cluster or load_cluster())
    if namespace is None:
        writer.check_namespaces()
    writer.write()
    notices = fold([*enforcement.notices, *writer.notices])
    return accepted.applied_to(Rewritten(text=joined(files), warnings=notices))


def _manifests(
    files: Sequence[ManifestFile], namespace: str, operators: Sequence[str | PathLike[str]]
) -> Iterator[_Manifest]:
    """Loads each manifest alone.

    Loaded together, only the later of two with one name would be kept.
    """
    for file in files:
        for document in file.documents:
            with decoding(document.place):
                objects = list(document.objects())
            for content, value in objects:
                found = load(
                    [content],
                    manifests=True,
                    namespace=namespace,
                    operators=operators,
                    skip_idle_hooks=False,
                )
                yield _Manifest(file, document, value, found)


class _Writer:
    def __init__(
        self, enforcement: Enforcement, manifests: Sequence[_Manifest], cluster: Cluster
    ) -> None:
        self._rest, self._evaluator = enforcement.rest, Evaluator(enforcement)
        objects = tuple(item for each in manifests for item in each.found.objects)
        snapshot = snapshot_of(cluster)
        self._state = state = snapshot.joined(Inventory((), (), objects, frozenset(), None, ()))
        admission = Admission(state.catalog, snapshot.state)
        self._templates = {
            Template(pod, controller, each.value, state, admission): each
            for each in manifests
            for pod, controller in (
                *((pod, None) for pod in each.found.pods),
                *((c.template, c) for c in each.found.objects if isinstance(c, Controller)),
            )
            if pod
        }
        self._refusals: dict[Rule, Diagnostic] = {}
        self._written: dict[int, tuple[Json, Json]] = {}
        """By the identity of a spec: what it was, and what it has become."""
        has_rules = enforcement.translations or (enforcement.reasons and self._rest == "serve")
        self.notices: list[Notice] = [
            each
            for manifest in manifests
            for each in manifest.found.notices
            if each.code == "unmodelled-workload" and has_rules
        ]

    def check_namespaces(self) -> None:
        """Report manifests without a namespace, if a rule reads it.

        Helm hands a post-renderer the manifests, but not the namespace that they go to.
        """
        fields = (part for read in self._evaluator.reads for part in walk(read))
        if not any(isinstance(each, Field) and "namespace" in each.name for each in fields):
            return
        for template, manifest in self._templates.items():
            if template.manifest["metadata"].get("namespace"):
                continue
            text = "it names no namespace, and the rules depend on that; give it with -n"
            if manifest.file.is_from_helm:
                raise InputError(printable(f"{manifest.document.place}: {text}"))
            self.notices.append(notice("assumed-namespace", template.title, text))

    def write(self) -> None:
        for template, manifest in self._templates.items():
            spec = template.spec
            old, earlier = self._written.get(id(spec)) or (dict(spec), None)
            new = self._rewritten(template, old)
            if earlier not in (None, new):
                cause = "its pods share one template, and the rules differ among them"
                raise InputError(printable(f"{template.title}: {cause}"))
            self._written[id(spec)] = old, new
            manifest.document.is_changed |= new != old
            spec.update(new)
        if self._refusals:
            raise PolicyError(self._refusals.values())

    def _rewritten(self, template: Template, spec: Json) -> Json:
        demands = self._evaluator.demands(template)
        failures = dict(demands.failures)
        spec = with_required(spec, one_name_each(demands.required) or [UNMEETABLE])
        spec = with_preferred(spec, demands.preferred)
        for rule, apart, selector in demands.apart:
            try:
                if WORKLOAD in apart.shared_fields:
                    if (of_workload := self._selector(template)) is None:
                        continue
                    selector = of_workload & selector  # noqa: PLW2901
            except Unexportable as reason:
                failures[rule] = str(reason)
                continue
            everywhere = NAMESPACE not in apart.shared_fields
            spec = with_anti_affinity(spec, apart.topology_key, selector, everywhere=everywhere)
        self.notices += _consequences(template, demands)
        return self._with_rest(template, spec, failures, is_served=demands.is_served)

    def _selector(self, template: Template) -> Selector | None:
        if template in self._overlapping:
            raise Unexportable("its selector does not tell its pods from those of other workloads")
        return template.selector

    @cached_property
    def _overlapping(self) -> set[Template]:
        return overlapping(list(self._templates), self._state)

    def _with_rest(
        self, template: Template, spec: Json, failures: dict[Rule, str], *, is_served: bool
    ) -> Json:
        for rule, reason in failures.items():
            if self._rest == "refuse":
                self._refusals.setdefault(rule, refusal(rule, template.title, reason))
            elif self._rest == "skip":
                text = f"rule `{rule.name}` is left out: {reason}"
                self.notices.append(notice("unexported-rule", template.title, text))
            else:
                is_served |= rule.stage == "require" or template.pod.namespace != SYSTEM
        own = template.pod.spec
        if not is_served or SECOND_SCHEDULER in (own.scheduler_name, own.service_account):
            return spec
        if own.scheduler_name == DEFAULT_SCHEDULER:
            return spec | {"schedulerName": SECOND_SCHEDULER}
        text = f"it asks for scheduler `{own.scheduler_name}`, which lacks the rules of `serve`"
        self.notices.append(notice("other-scheduler", template.title, text))
        return spec


def _consequences(template: Template, demands: Demands) -> Iterator[Notice]:
    if rule := demands.unmeetable:
        text = f"no node can meet the rules up to `{rule.name}`, so it gets no node"
        yield notice("unmeetable-rule", template.title, text)
    elif demands.required != [()] and any(
        (each.when_unsatisfiable, each.node_affinity_policy) == ("DoNotSchedule", "Honor")
        for each in template.pod.spec.topology_spread_constraints
    ):
        text = "its spread constraints now count only the nodes that the rules allow"
        yield notice("narrowed-spread", template.title, text)
