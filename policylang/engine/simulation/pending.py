"""The pods that exist and have no node."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableMapping

from policylang.cluster.pod import Pod, PodSpec


class Pending(MutableMapping[str, Pod]):
    """Pods by key, which are also counted by template, so that quotas need not go through them."""

    def __init__(self, pods: Iterable[Pod] = ()) -> None:
        self._pods: dict[str, Pod] = {}
        self._alike: dict[str, dict[PodSpec, tuple[Pod, int]]] = {}
        self.update((pod.key, pod) for pod in pods)

    def __getitem__(self, key: str) -> Pod:
        return self._pods[key]

    def __contains__(self, key: object) -> bool:
        return key in self._pods

    def __iter__(self) -> Iterator[str]:
        return iter(self._pods)

    def __len__(self) -> int:
        return len(self._pods)

    def __setitem__(self, key: str, pod: Pod) -> None:
        if key in self._pods:
            self._count(self._pods[key], -1)
        self._pods[key] = pod
        self._count(pod, 1)

    def __delitem__(self, key: str) -> None:
        self._count(self._pods.pop(key), -1)

    def discard(self, key: str) -> None:
        if key in self._pods:
            del self[key]

    def copy(self) -> Pending:
        twin = Pending()
        twin._pods = self._pods.copy()
        twin._alike = {namespace: each.copy() for namespace, each in self._alike.items()}
        return twin

    def alike(self, namespace: str) -> Iterable[tuple[Pod, int]]:
        """For each spec in a namespace: a pod that has it, and how many do."""
        return self._alike.get(namespace, {}).values()

    def _count(self, pod: Pod, change: int) -> None:
        alike = self._alike.setdefault(pod.namespace, {})
        example, count = alike.pop(pod.spec, (pod, 0))
        if count + change:
            alike[pod.spec] = example, count + change
