import pytest

from tests.live import objects
from tests.live.control_plane import until

pytestmark = pytest.mark.live

NODE = {
    "kind": "Node",
    "metadata": {"name": "only"},
    "status": {"allocatable": {"cpu": "1", "memory": "1Gi", "pods": "10"}},
}
DAEMON_SET = {
    "kind": "DaemonSet",
    "metadata": {"name": "agent"},
    "spec": {
        "selector": {"matchLabels": {"app": "agent"}},
        "template": {
            "metadata": {"labels": {"app": "agent"}},
            "spec": {"containers": [{"name": "main", "image": "agent"}]},
        },
    },
}


@pytest.mark.usefixtures("scheduler", "controller_manager")
def test_a_workload_is_expanded_and_bound_and_outlives_a_restart(plane):
    def hosts():
        return [pod["spec"]["nodeName"] for pod in objects.pods(plane) if "nodeName" in pod["spec"]]

    objects.create_all(plane, [NODE, DAEMON_SET])
    until(hosts, "the daemon pod to be bound")
    plane.restart_api_server()
    assert hosts() == ["only"]
