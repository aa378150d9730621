"""A cluster at one moment, and the clusters that differ from it by some objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import PathLike

from attrs import evolve, frozen

from policylang.cluster.catalog import Catalog, Identity, identity
from policylang.cluster.gaps import fold, notice
from policylang.cluster.loading import Inventory, Source, load
from policylang.cluster.node import Node
from policylang.cluster.node_table import NodeTable
from policylang.cluster.pod import Pod
from policylang.cluster.pod_table import PodTable
from policylang.cluster.state import State
from policylang.errors import InputError, Notice, printable

_PodName = tuple[str, str]
# A cluster that is kept up to date must not gather warnings without end.
_MOST_WARNINGS = 100


@frozen(eq=False, repr=False)
class Cluster:
    """Nodes, pods and the objects around them. It never changes, so threads can share it.

    `apply` and `remove` give a fork that shares this cluster's indexes.
    """

    _state: State
    _elsewhere: Mapping[_PodName, Pod]
    """The pods that take no room: unbound, finished, or on a node that is not known."""
    _keeps_originals: bool = False
    warnings: tuple[Notice, ...] = ()

    @property
    def nodes(self) -> tuple[Node, ...]:
        """In order of name."""
        return tuple(self._state.nodes[node] for node in self._state.live.tolist())

    @property
    def pods(self) -> tuple[Pod, ...]:
        """The bound pods that have not finished."""
        return tuple(self._state.pods())

    @property
    def pending(self) -> tuple[Pod, ...]:
        """The pods that wait for a node."""
        waiting = (pod for pod in self._elsewhere.values() if not pod.node_name)
        return tuple(pod for pod in waiting if not (pod.finished or pod.terminating))

    def apply(self, *sources: Source) -> Cluster:
        """A fork with these stored objects added, each replacing any of its kind and name."""
        found = load(sources, manifests=False, keep_originals=self._keeps_originals)
        state = self._joined(found, dumped=True)
        elsewhere = dict(self._elsewhere)
        waiting_for_node = (
            [pod for pod in elsewhere.values() if pod.node_name] if found.nodes else []
        )
        for pod in (*waiting_for_node, *found.pods):
            if (number := state.find(pod.namespace, pod.name)) is not None:
                state.remove(number)
            node = state.nodes.position.get(pod.node_name)
            if node is None or pod.finished or not state.is_live[node]:
                elsewhere[pod.namespace, pod.name] = pod
            else:
                elsewhere.pop((pod.namespace, pod.name), None)
                state.bind(pod, node)
        # The loader saw only these objects, so it cannot tell which nodes are unknown.
        notices = [each for each in found.notices if each.code != "unknown-node"]
        notices += [
            notice("unknown-node", f"pod {pod.key}", "its node is not known, so it is left out")
            for pod in found.pods
            if pod.node_name and not pod.finished and (pod.namespace, pod.name) in elsewhere
        ]
        kept = self.warnings + tuple(each for each in fold(notices) if each not in self.warnings)
        return Cluster(state.compacted(), elsewhere, self._keeps_originals, kept[:_MOST_WARNINGS])

    def remove(self, *objects: str, missing_ok: bool = False) -> Cluster:
        """A fork without some objects: `node/n1`, `pod/shop/web-0`, `service/shop/web`.

        A node takes its pods with it.
        """
        named = {_reference(text): text for text in objects}
        state, elsewhere = self._state, dict(self._elsewhere)
        dropped: list[Identity] = []
        if any(kind not in ("node", "pod") for kind, _, _ in named):
            stored = {
                (item.kind.lower(), item.namespace, item.name): item for item in state.catalog
            }
            dropped = [
                identity(stored[key]) for key in list(named) if key in stored and named.pop(key)
            ]
        state = state.fork(state.catalog.updated(drop=dropped) if dropped else None)
        for kind, namespace, name in [key for key in named if key[0] == "pod"]:
            if (number := state.find(namespace, name)) is not None:
                state.remove(number)
            if elsewhere.pop((namespace, name), None) or number is not None:
                del named[kind, namespace, name]
        if any(kind == "node" for kind, _, _ in named):
            kept = (node for node in self.nodes if not named.pop(("node", "", node.name), None))
            state = state.on_nodes(NodeTable(kept))
        if named and not missing_ok:
            raise InputError(printable(f"the cluster has no `{next(iter(named.values()))}`"))
        return evolve(self, state=state.compacted(), elsewhere=elsewhere)

    def at(self, now: datetime) -> Cluster:
        """A fork in which `age` counts from `now`."""
        state = self._state.fork()
        state.now = _aware(now)
        return evolve(self, state=state)

    def _joined(self, found: Inventory, *, dumped: bool = False) -> State:
        """A fork of the state with some more nodes and other objects, but not pods."""
        catalog = self._state.catalog
        kinds = catalog.kinds | found.kinds if dumped else catalog.kinds
        changed = found.objects or kinds != catalog.kinds
        state = self._state.fork(Catalog((*catalog, *found.objects), kinds) if changed else None)
        if found.nodes:
            nodes = {node.name: node for node in self.nodes}
            if any(nodes.get(node.name) != node for node in found.nodes):
                nodes |= {node.name: node for node in found.nodes}
                state = state.on_nodes(NodeTable(nodes.values()))
        return state

    def _after(self, state: State, unplaced: Iterable[Pod] = ()) -> Cluster:
        """The cluster that a run has left in `state`, which must not change again."""
        elsewhere = {key: pod for key, pod in self._elsewhere.items() if state.find(*key) is None}
        elsewhere |= {(pod.namespace, pod.name): evolve(pod, node_name="") for pod in unplaced}
        return evolve(self, state=state, elsewhere=elsewhere)

    def __repr__(self) -> str:
        return f"<Cluster of {len(self._state.live)} nodes>"


def _reference(text: str) -> Identity:
    kind, *names = text.split("/")
    if len(names) not in (1, 2):
        raise InputError(printable(f"`{text}` is neither KIND/NAME nor KIND/NAMESPACE/NAME"))
    return kind.lower(), names[0] if len(names) == 2 else "", names[-1]


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def cluster_of(
    found: Inventory, now: datetime | None = None, *, originals: bool = False
) -> Cluster:
    """The cluster of an inventory, which may be without nodes."""
    nodes = NodeTable(found.nodes)
    running, elsewhere = [], {}
    for pod in found.pods:
        if pod.node_name in nodes.position and not pod.finished:
            running.append(pod)
        else:
            elsewhere[pod.namespace, pod.name] = pod
    catalog = Catalog(found.objects, found.kinds)
    nodes.prepare()
    catalog.prepare()
    state = State(nodes, PodTable(running), catalog, _aware(now) if now else found.newest)
    return Cluster(state, elsewhere, originals, found.notices)


def load_cluster(
    *sources: Source, now: datetime | None = None, keep_originals: bool = False
) -> Cluster:
    """Read a cluster from files, folders, `-`, dicts or objects of the `kubernetes` client.

    `age` counts from `now`, by default the newest timestamp found. `keep_originals` keeps bound
    pods whole, for an `Extender` that is asked about them when they are placed again.
    """
    found = load(sources, manifests=False, keep_originals=keep_originals)
    if not found.nodes:
        raise InputError(
            f"{name_sources(sources)}: the cluster has no nodes; add `kubectl get nodes -o json`"
        )
    return cluster_of(found, now, originals=keep_originals)


def name_sources(sources: Iterable[object]) -> str:
    """The paths among some sources, for a message about them all."""
    listed = [
        each for some in sources for each in (some if isinstance(some, list | tuple) else [some])
    ]
    paths = [str(each) for each in listed if isinstance(each, str | PathLike)]
    return printable(", ".join(paths)) or "the given objects"
