"""The library's handles and the questions that they answer; nothing else unwraps them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from policylang.cluster.arguments import expect, names
from policylang.cluster.loading import Inventory, Source
from policylang.cluster.occupancy import Occupancy
from policylang.cluster.snapshot import Cluster, Snapshot
from policylang.collector import collecting_seldom
from policylang.engine.accepted import Accepted, R
from policylang.engine.progress import Progress
from policylang.engine.questions.audit import Audit, audit
from policylang.engine.questions.claim_changes import claim_changes
from policylang.engine.questions.diff import Difference, diff
from policylang.engine.questions.drain import drain
from policylang.engine.questions.drain_results import Drain
from policylang.engine.questions.evaluate import Values, values_of
from policylang.engine.questions.explain import Explanation, explain
from policylang.engine.questions.outages import Outages, lose_each
from policylang.engine.questions.place import Options, Plan, place
from policylang.engine.questions.rule_changes import rule_changes
from policylang.engine.questions.scope import Scope
from policylang.engine.questions.size import Size, size
from policylang.engine.scheduler.compiler import CompiledPolicy, compile_checked
from policylang.engine.simulation.controllers.scale import Scale
from policylang.engine.simulation.manifests import Applied, load_manifests
from policylang.errors import InputError
from policylang.language.check import resolve
from policylang.language.check.standalone import check_expression
from policylang.language.files import shipped_path
from policylang.language.revisions import Revision
from policylang.notices import Notice
from policylang.plugins.registry import Registry


@frozen(eq=False, repr=False)
class Workloads:
    """Pods and controllers to place, with the other objects that came in the same manifests."""

    _found: Inventory

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self._found.notices


def load_workloads(
    *sources: Source, namespace: str = "default", operators: str | PathLike[str] | None = None
) -> Workloads:
    """Read manifests from files, folders, `-`, dicts or objects of the `kubernetes` client.

    `operators` is a file that says where further custom resources keep their pod templates.
    """
    return Workloads(load_manifests(sources, namespace, [operators] if operators else ()))


@frozen(kw_only=True)
class PolicyRule:
    """A rule of a policy, its own or inherited."""

    stage: str
    """The word that it starts with."""
    name: str
    weight: int
    text: str


@frozen(eq=False, repr=False)
class Policy:
    """It never changes, so threads can share it."""

    _compiled: CompiledPolicy
    _revision: Revision | None = None
    """Keeps the files of its tests on the disk."""

    @property
    def name(self) -> str:
        name = self._compiled.checked.name
        return self._revision.shown(name) if self._revision else name

    @property
    def rules(self) -> tuple[PolicyRule, ...]:
        """The predicates, the priorities, then the rules on trial."""
        checked = self._compiled.checked
        return tuple(
            PolicyRule(
                stage="warn" if rule.on_trial else rule.stage,
                name=rule.name,
                weight=rule.weight,
                text=rule.text,
            )
            for rule in (*checked.predicates, *checked.priorities, *checked.trials)
        )

    @collecting_seldom()
    def explain(
        self,
        workloads: Workloads | Source | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        nodes: Collection[str] = (),
        remedies: bool = True,
        autoscale: bool = True,
        types: Cluster | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Explanation:
        """Judge every Pod, and one replica of each controller, on its own against the cluster.

        Without workloads, the pods are the cluster's unbound ones. `pods` picks some by name,
        and may name running ones: each is judged with itself taken out. For `nodes`, the result
        has the values behind each expression. `remedies=False` skips the search for changes that
        would let a failing pod run. Here and in every other question, `accept` takes warnings and
        what is not judged as known, each as `CODE` or `CODE:SUBJECT`.
        """
        applied = _applied(workloads, cluster)
        return self._finisher(cluster, accept)(
            explain(
                self._compiled,
                applied,
                names(pods, "pods"),
                progress,
                remedies=remedies,
                nodes=names(nodes, "nodes"),
                autoscale=autoscale,
                types=_types(types),
            )
        )

    @collecting_seldom()
    def place(
        self,
        workloads: Workloads | Source | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        preempt: bool = True,
        without: Collection[str] = (),
        fill: bool = False,
        down: Collection[str] = (),
        within_budget: bool = False,
        only: Collection[str] = (),
        no_worse: bool = False,
        scale: Literal["max"] | None = None,
        remedies: bool = True,
        autoscale: bool = True,
        types: Cluster | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Plan:
        """Apply the workloads, and run the cluster until it comes to rest.

        A workload that runs already is updated by its strategy. `preempt=False` evicts nothing.
        `without` deletes nodes first, by name or label selector, and places their pods again;
        `down` makes them unreachable. `fill` then adds replicas until none fits. With
        `within_budget`, a workload that keeps what its disruption budget asks for is no finding.
        `scale="max"` takes autoscaled workloads to their most replicas. `remedies` is as in
        `explain`. `only` limits what counts to some namespaces or `namespace/workload`s, and
        `no_worse` to what the cluster does not show without the workloads.
        Here and in the other questions, the cluster's autoscalers add nodes unless `autoscale` is
        off, and `types` has further nodes that they can make.
        """
        applied, scope = _scoped(workloads, cluster, only, no_worse, scale)
        options = Options(
            pods=names(pods, "pods"),
            preempt=preempt,
            without=names(without, "without"),
            down=names(down, "down"),
            fill=fill,
            within_budget=within_budget,
            autoscale=autoscale,
            types=_types(types),
            scope=scope,
            remedies=remedies,
        )
        return self._finisher(cluster, accept)(place(self._compiled, applied, options, progress)[0])

    @collecting_seldom()
    def place_without_each(
        self,
        label: str,
        workloads: Workloads | Source | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        preempt: bool = True,
        without: Collection[str] = (),
        down: Collection[str] = (),
        within_budget: bool = False,
        only: Collection[str] = (),
        no_worse: bool = False,
        scale: Literal["max"] | None = None,
        jobs: int = 1,
        remedies: bool = True,
        autoscale: bool = True,
        types: Cluster | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Outages:
        """Place the workloads, then delete the nodes with each value of a label in turn.

        On Linux, `jobs` forked processes share the values. The result is the same. Of the
        values that fail, the first gets `remedies`.
        """
        applied, scope = _scoped(workloads, cluster, only, no_worse, scale)
        options = Options(
            pods=names(pods, "pods"),
            preempt=preempt,
            without=names(without, "without"),
            down=names(down, "down"),
            within_budget=within_budget,
            autoscale=autoscale,
            types=_types(types),
            scope=scope,
            remedies=remedies,
        )
        return self._finisher(cluster, accept)(
            lose_each(self._compiled, label, applied, options, progress, down=False, jobs=jobs)
        )

    @collecting_seldom()
    def place_down_each(
        self,
        label: str,
        workloads: Workloads | Source | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        preempt: bool = True,
        without: Collection[str] = (),
        down: Collection[str] = (),
        within_budget: bool = False,
        only: Collection[str] = (),
        no_worse: bool = False,
        scale: Literal["max"] | None = None,
        jobs: int = 1,
        remedies: bool = True,
        autoscale: bool = True,
        types: Cluster | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Outages:
        """Like `place_without_each`, for outages: the nodes stay, unreachable."""
        applied, scope = _scoped(workloads, cluster, only, no_worse, scale)
        options = Options(
            pods=names(pods, "pods"),
            preempt=preempt,
            without=names(without, "without"),
            down=names(down, "down"),
            within_budget=within_budget,
            autoscale=autoscale,
            types=_types(types),
            scope=scope,
            remedies=remedies,
        )
        return self._finisher(cluster, accept)(
            lose_each(self._compiled, label, applied, options, progress, down=True, jobs=jobs)
        )

    @collecting_seldom()
    def drain(
        self,
        nodes: Collection[str],
        cluster: Cluster,
        *,
        workloads: Workloads | Source | None = None,
        only: Collection[str] = (),
        no_worse: bool = False,
        at_once: int = 1,
        surge: int | Literal["auto"] = 0,
        remove: bool = False,
        autoscale: bool = True,
        types: Cluster | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Drain:
        """Cordon and empty nodes in turn, within the disruption budgets, in an order that works.

        `nodes` are names or label selectors. Each comes back afterwards, unless `remove`. `surge`
        copies of them are added first; `auto` finds the fewest that are enough.
        `workloads` are applied before that, and with them no `nodes` stands for all. `only` and
        `no_worse` are as in `place`.
        """
        applied, scope = _scoped(workloads, cluster, only, no_worse)
        return self._finisher(cluster, accept)(
            drain(
                self._compiled,
                applied,
                names(nodes, "nodes"),
                autoscale=autoscale,
                types=_types(types),
                scope=scope,
                at_once=at_once,
                surge=surge,
                remove=remove,
                progress=progress,
            )
        )

    @collecting_seldom()
    def size(
        self,
        workloads: Workloads | Source | None,
        cluster: Cluster,
        *,
        types: Cluster | None = None,
        price: str | None = None,
        price_list: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
        shrink: bool | Collection[str] = False,
        zone_safe: bool = True,
        autoscale: bool = True,
        scale: Literal["max"] | None = None,
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Size:
        """Find the cheapest nodes to add so that `place` fits all pods.

        They are copies of the nodes of `types`, by default the cluster's own. `price` names the
        label or annotation that holds a price, or the column of `price_list`, one or more CSV
        files; without either a node costs 1. `shrink` also finds the nodes that can be drained for
        good and, given `types` or a list, those to swap for cheaper ones. It may name the
        nodes that may go, by name or selector. With `zone_safe`, no workload then does worse in
        the outage of a zone than it does today. With `autoscale`, only what node pools
        allow is on offer.
        """
        workloads = _loaded(workloads)
        lists = [price_list] if isinstance(price_list, str | PathLike) else price_list
        return self._finisher(cluster, accept)(
            size(
                self._compiled,
                snapshot_of(cluster),
                lambda changed: _applied(workloads, Cluster(changed), scale),
                types=_types(types),
                price=price,
                price_lists=[Path(each) for each in lists],
                shrink=shrink if isinstance(shrink, bool) else names(shrink, "shrink"),
                zone_safe=zone_safe,
                autoscale=autoscale,
                progress=progress,
            )
        )

    @collecting_seldom()
    def audit(
        self,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        only: Collection[str] = (),
        accept: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Audit:
        """Judge each running pod on its own node, with itself taken out."""
        _, scope = _scoped(None, cluster, only, no_worse=False)
        return self._finisher(cluster, accept)(
            audit(self._compiled, snapshot_of(cluster), names(pods, "pods"), progress, scope)
        )

    def _finisher(self, cluster: Cluster, accept: Collection[str]) -> Callable[[R], R]:
        """The last step of every answer.

        It is made first, so that a mistake in `accept` shows before the question is run.
        """
        accepted = Accepted.of(names(accept, "accept"), self._compiled.plugins)
        return lambda result: evolve(accepted.applied_to(result), dumped_at=cluster.dumped_at)

    def __repr__(self) -> str:
        return f"<Policy {self.name}>"


def compiled_of(policy: Policy) -> CompiledPolicy:
    return expect(policy, Policy, "`load_policy` makes one")._compiled


def snapshot_of(cluster: Cluster) -> Snapshot:
    return expect(cluster, Cluster, "`load_cluster` makes one")._snapshot


def occupancy_of(cluster: Cluster) -> Occupancy:
    return Occupancy(snapshot_of(cluster).state)


def _types(types: Cluster | None) -> Snapshot | None:
    return None if types is None else snapshot_of(types)


def _loaded(workloads: Workloads | Source | None) -> Workloads | None:
    if workloads is None or isinstance(workloads, Workloads):
        return workloads
    return load_workloads(workloads)


def _applied(
    workloads: Workloads | Source | None, cluster: Cluster, scale: Scale = None
) -> Applied:
    snapshot, loaded = snapshot_of(cluster), _loaded(workloads)
    return Applied.of(loaded._found if loaded else None, snapshot, scale)


def _scoped(
    workloads: Workloads | Source | None,
    cluster: Cluster,
    only: Collection[str],
    no_worse: bool,
    scale: Scale = None,
) -> tuple[Applied, Scope]:
    if no_worse and workloads is None:
        raise InputError("--no-worse compares with the cluster before a release; name one with -f")
    applied = _applied(workloads, cluster, scale)
    baseline = _applied(None, cluster, scale) if no_worse else None
    return applied, Scope.of(applied, names(only, "only"), baseline)


def evaluate(
    expression: str,
    workloads: Workloads | Source | None,
    cluster: Cluster,
    *,
    policy: str | PathLike[str] = "kubernetes",
    plugins: Iterable[type] = (),
    params: Mapping[str, object] | None = None,
    pods: Collection[str] = (),
    nodes: Collection[str] = (),
    accept: Collection[str] = (),
) -> Values:
    """An expression's value on each node, with the names of a policy file in scope.

    The pods are those of `Policy.explain`. An expression that reads none needs none.
    """
    own = tuple(plugins)
    checked, variants = check_expression(expression, policy, Registry(own), params)
    # The rules have no part in the value, so none of them is run.
    compiled = compile_checked(checked.with_rules(()), own)
    applied, picked = _applied(workloads, cluster), (names(pods, "pods"), names(nodes, "nodes"))
    finish = Policy(compiled)._finisher(cluster, accept)
    return finish(values_of(variants, compiled, applied, *picked))


@collecting_seldom()
def diff_policies(
    old: Policy,
    new: Policy,
    workloads: Workloads | Source | None = None,
    cluster: Cluster | None = None,
    *,
    pods: Collection[str] = (),
    progress: Progress | None = None,
    repack: bool = False,
    accept: Collection[str] = (),
) -> Difference:
    """The rules that differ, the claims that are lost and, on a cluster, the pods that move.

    A pod has moved only if its old node is no longer among the best. Without workloads, the pods
    are the cluster's unbound ones, and its running ones are judged on their own nodes. `repack`
    places those anew under each policy. It is an error if there are no pods at all.
    """
    accepted = Accepted.of(
        names(accept, "accept"), compiled_of(old).plugins + compiled_of(new).plugins
    )
    if cluster is not None:
        applied = _applied(workloads, cluster)
        found = diff(
            compiled_of(old),
            compiled_of(new),
            applied,
            names(pods, "pods"),
            progress,
            repack=repack,
        )
    elif workloads is not None or pods or repack:
        raise InputError("placements can be compared only on a cluster; name a dump with -c")
    else:
        found = Difference(rules=rule_changes(compiled_of(old), compiled_of(new)))
    # A shipped policy is tried out, and not made by an edit of the old one.
    is_edit = shipped_path(new.name) is None
    claims = claim_changes(compiled_of(old).checked, compiled_of(new).checked) if is_edit else ()
    return accepted.applied_to(
        evolve(found, claims=claims, dumped_at=cluster.dumped_at if cluster else None)
    )


def load_policy(
    source: str | PathLike[str] = "kubernetes",
    *,
    plugins: Iterable[type] = (),
    allow_extenders: bool = False,
    params: Mapping[str, object] | None = None,
    revision: str | None = None,
    scheduler_name: str | None = None,
) -> Policy:
    """Read a policy file, or a shipped policy by its name.

    `plugins` are classes that it may name besides the built-in and installed ones. A policy with
    an `Extender` runs only with `allow_extenders`. `params` set its `param`s, after any `set`.
    With a `revision`, git is asked for the file, its parents and its tables as they were then.
    With `scheduler_name`, it judges only the pods that ask for that scheduler, and the others get
    Kubernetes' own rules.
    """
    own, then = tuple(plugins), None
    if revision is None:
        checked = resolve.load(source, Registry(own), params)
    else:
        then = Revision(revision, Path(source).parent)
        with then.naming_errors():
            checked = resolve.load(then.file(source), Registry(own), params)
    return Policy(compile_checked(checked, own, allow_extenders, scheduler_name), then)


def compile_policy(
    text: str,
    *,
    name: str = "<policy>",
    folder: str | PathLike[str] | None = None,
    plugins: Iterable[type] = (),
    allow_extenders: bool = False,
    params: Mapping[str, object] | None = None,
    scheduler_name: str | None = None,
) -> Policy:
    """Like `load_policy`, for text. Paths in the text start from `folder`."""
    own = tuple(plugins)
    checked = resolve.compile_text(
        text, Registry(own), name=name, folder=Path(folder) if folder else None, params=params
    )
    return Policy(compile_checked(checked, own, allow_extenders, scheduler_name))
