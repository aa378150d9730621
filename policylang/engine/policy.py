"""A compiled policy, and the questions that it answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from os import PathLike
from pathlib import Path

from attrs import evolve, frozen

from policylang.engine.compiler import compile_pipeline, refuse_extenders
from policylang.engine.pipeline import Pipeline
from policylang.engine.plan import Plan
from policylang.engine.results import Explanation
from policylang.engine.scheduling import explain_pod, place_pod
from policylang.engine.snapshot import Cluster
from policylang.engine.workloads import Intake, Workloads, pick
from policylang.language import resolve
from policylang.language.checked import CheckedPolicy
from policylang.plugins.registry import Registry

Progress = Callable[[int, int], None]
"""Is told how many pods are done, of how many."""


@frozen(eq=False, repr=False)
class Policy:
    """It never changes, so threads can share it."""

    _checked: CheckedPolicy
    _compiled: Pipeline
    _allow_extenders: bool

    @property
    def name(self) -> str:
        return self._checked.name

    @property
    def _pipeline(self) -> Pipeline:
        if not self._allow_extenders:
            refuse_extenders(self._checked)
        return self._compiled

    def explain(
        self,
        workloads: Workloads | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Explanation:
        """Judge every Pod, and one replica of each controller, on its own against the cluster.

        Without workloads, the pods are the cluster's unbound ones. `pods` picks some by name.
        """
        pipeline, intake = self._pipeline, Intake.of(workloads, cluster)
        chosen = pick([*intake.pods, *(each.pod(0) for each in intake.controllers)], pods)
        decisions = []
        for pod in [intake.admit(pod) for pod in chosen]:
            state = intake.state
            if (namesake := state.find(pod.namespace, pod.name)) is not None:
                state = state.fork()
                state.notices = intake.state.notices
                state.remove(namesake)
            decisions.append(explain_pod(pipeline, pod, state))
            if progress:
                progress(len(decisions), len(chosen))
        return Explanation(tuple(decisions), intake.warnings())

    def place(
        self,
        workloads: Workloads | None,
        cluster: Cluster,
        *,
        pods: Collection[str] = (),
        progress: Progress | None = None,
    ) -> Plan:
        """Place every replica in turn, higher priority first, each seeing those before it."""
        pipeline, intake = self._pipeline, Intake.of(workloads, cluster)
        state = intake.state
        replicas = (each.pod(index) for each in intake.controllers for index in range(each.count))
        queue = [intake.admit(pod) for pod in pick([*intake.pods, *replicas], pods)]
        queue.sort(key=lambda pod: -pod.priority)
        for pod in queue:
            if (namesake := state.find(pod.namespace, pod.name)) is not None:
                state.remove(namesake)
        placements = []
        for pod in queue:
            placements.append(place_pod(pipeline, evolve(pod, phase="Pending", ready=False), state))
            if progress:
                progress(len(placements), len(queue))
        unplaced = [pod for pod, each in zip(queue, placements, strict=True) if each.node is None]
        after = cluster._after(state, unplaced)
        return Plan(placements=tuple(placements), cluster=after, warnings=intake.warnings())

    def __repr__(self) -> str:
        return f"<Policy {self.name}>"


def policy_of(checked: CheckedPolicy, registry: Registry, *, allow_extenders: bool) -> Policy:
    return Policy(checked, compile_pipeline(checked, registry), allow_extenders)


def load_policy(
    source: str | PathLike[str] = "kubernetes",
    *,
    plugins: Iterable[type] = (),
    allow_extenders: bool = False,
) -> Policy:
    """Read a policy file, or a shipped policy by its name.

    `plugins` are classes that it may name besides the built-in and installed ones. A policy with
    an `Extender` runs only with `allow_extenders`.
    """
    registry = Registry(plugins)
    return policy_of(resolve.load(source, registry), registry, allow_extenders=allow_extenders)


def compile_policy(
    text: str,
    *,
    name: str = "<policy>",
    folder: str | PathLike[str] | None = None,
    plugins: Iterable[type] = (),
    allow_extenders: bool = False,
) -> Policy:
    """Like `load_policy`, for text. Paths in the text start from `folder`."""
    registry = Registry(plugins)
    checked = resolve.compile_text(
        text, registry, name=name, folder=Path(folder) if folder else None
    )
    return policy_of(checked, registry, allow_extenders=allow_extenders)
