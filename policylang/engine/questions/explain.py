"""`explain`: each pod on its own against the cluster."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, overload

from attrs import evolve, frozen

from policylang.cluster.pod import Pod
from policylang.cluster.state import State
from policylang.engine.progress import Progress
from policylang.engine.questions.hints import contradiction
from policylang.engine.scheduler.compiler import CompiledPolicy
from policylang.engine.scheduler.evaluation import explain_pod
from policylang.engine.scheduler.results import Decision
from policylang.engine.simulation.controllers.applied import AppliedController
from policylang.engine.simulation.controllers.deployment import stopped_first
from policylang.engine.simulation.controllers.nodes_picked import Picked
from policylang.engine.simulation.controllers.stored import unbound
from policylang.engine.simulation.controllers.update import Update
from policylang.engine.simulation.manifests import Applied
from policylang.engine.simulation.pod_names import pick
from policylang.engine.simulation.simulation import Simulation
from policylang.notices import Notice, notice
from policylang.records import Result

if TYPE_CHECKING:
    from policylang.engine.questions.remedies.search import Adviser


@frozen
class Explanation(Result, Sequence[Decision]):
    """A decision for each pod, each made on its own against the same cluster."""

    _keys = "pods=decisions"

    decisions: tuple[Decision, ...]

    @overload
    def __getitem__(self, index: int) -> Decision: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Decision]: ...
    def __getitem__(self, index: int | slice) -> Decision | Sequence[Decision]:
        return self.decisions[index]

    def __iter__(self) -> Iterator[Decision]:
        return iter(self.decisions)

    def __len__(self) -> int:
        return len(self.decisions)


def explain(
    policy: CompiledPolicy,
    applied: Applied,
    pods: Collection[str],
    progress: Progress | None,
    *,
    remedies: bool = False,
) -> Explanation:
    simulation = Simulation(policy, applied.snapshot)
    policy.warn_if_empty(state := simulation.state)
    controller_of = {_replica(each, state): each for each in applied.controllers}
    running = state.pods() if pods and applied.is_stored else ()
    chosen = {
        applied.admit(
            unbound(pod) if pod.node_name and applied.is_stored else pod, simulation
        ): controller_of.get(pod)
        for pod in pick([*applied.pods, *controller_of, *running], pods, state.catalog)
    }
    started = simulation.fork()
    started.start_daemons(state.live)
    crowded = set(started.daemons.values())
    decisions, adviser = [], lru_cache(1)(_adviser)
    for pod, controller in chosen.items():
        pipeline = policy.pipeline_for(pod)
        if controller and controller.kind == "DaemonSet":
            pipeline = pipeline.adding("DaemonSet", Picked())
        view = _without_replaced(pod, controller, simulation)
        # Pods that take no other's place share one search.
        advised_in = view if view.state.touched != state.touched else simulation
        decision = explain_pod(pipeline, pod, view.state)
        if decision.node:
            state.notices += _caveats(pod, view.state.nodes.position[decision.node], view)
            if decision.node in crowded and not pod.is_daemon:
                state.notices += _daemons_first(pod, _without_replaced(pod, controller, started))
        if remedies and (not decision.node or view.why_not_created(pod)):
            decision = adviser(advised_in).advised(decision, pod, pipeline)
        decisions.append(decision)
        if progress:
            progress(len(decisions), len(chosen))
    release = state.catalog.release.name
    return Explanation(tuple(decisions), warnings=simulation.warnings(), kubernetes=release)


def _adviser(simulation: Simulation) -> Adviser:
    """Imported on use, since most runs need none."""
    from policylang.engine.questions.remedies.search import Adviser

    return Adviser(simulation)


def _caveats(pod: Pod, node: int, simulation: Simulation) -> Iterator[Notice]:
    """The decision is the scheduler's, which has neither the first word nor the last."""
    if why := simulation.why_not_created(pod) or simulation.why_not_started(pod, node):
        yield notice("would-not-run", f"pod {pod.key}", why)
    if pod.unschedulable_message:
        yield contradiction(pod)
    yield from simulation.policy.pipeline.on_trial(pod, simulation.state, node)


def _daemons_first(pod: Pod, started: Simulation) -> Iterator[Notice]:
    if not started.fits(pod):
        text = "it fits only until DaemonSets start the pods that its node lacks"
        yield notice("would-not-run", f"pod {pod.key}", text)


def _replica(workload: AppliedController, state: State) -> Pod:
    """A DaemonSet's is tied to no node, so that one decision gives its verdict on each."""
    if workload.kind == "StatefulSet":
        ordinals = map(workload.pod, range(workload.count if workload.runs else 0))
        missing = (pod for pod in ordinals if state.find(pod.namespace, pod.name) is None)
        return next(missing, workload.pod(0))
    free = (
        pod for pod in map(workload.pod, count()) if state.find(pod.namespace, pod.name) is None
    )
    pod = next(free)
    if workload.kind == "DaemonSet":
        return evolve(
            pod, spec=evolve(pod.spec, tolerations=workload.daemon_template.spec.tolerations)
        )
    return pod


def _without_replaced(
    pod: Pod, controller: AppliedController | None, start: Simulation
) -> Simulation:
    """Without the running pods that would be gone before this one comes."""
    namesake = start.state.find(pod.namespace, pod.name)
    if namesake is None and not (controller and controller.runs) and not start.state.nominated:
        return start
    simulation = start.fork()
    simulation.state.notices = start.state.notices
    if namesake is not None:
        simulation.delete(namesake)
    if controller and controller.runs:
        update = Update.of(controller, simulation, ())
        update.stop(stopped_first(update))
    return simulation
