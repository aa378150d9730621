from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from policylang.cluster.arrays import Indexes
from policylang.cluster.pod import Pod
from policylang.cluster.queries import Query, Tag
from policylang.cluster.resources import Port
from policylang.cluster.state import State
from policylang.plugins.occupants import occupied
from policylang.plugins.protocol import Verdict

_EVERY_ADDRESS = ("", "0.0.0.0")


@frozen
class _Listeners:
    port: Port

    def anchors(self) -> Sequence[Sequence[Tag]]:
        return [[("port", self.port.protocol, self.port.host_port)]]

    def matches(self, pod: Pod) -> bool:
        wanted = self.port
        return any(
            (used.protocol, used.host_port) == (wanted.protocol, wanted.host_port)
            and (
                wanted.host_ip in (used.host_ip, *_EVERY_ADDRESS) or used.host_ip in _EVERY_ADDRESS
            )
            for used in pod.spec.footprint.host_ports
        )


@frozen
class NodePorts:
    """Keeps a pod off nodes where one of its host ports is taken."""

    def filter(self, pod: Pod, state: State, nodes: Indexes) -> Verdict:
        if not pod.spec.footprint.host_ports:
            return None
        users: dict[Query, str] = {
            _Listeners(port): f"port {port.host_port}/{port.protocol}"
            for port in pod.spec.footprint.host_ports
        }
        reason = "node(s) didn't have free ports for the requested pod ports"
        return [occupied(reason, users, state, nodes)]
