"""Time the real kube-scheduler by its own metric for filtering and scoring.

Binding and API calls are not counted. Pods go in one at a time, so that the scheduler has the
machine to itself.
"""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.live.control_plane import ControlPlane, Json, control_plane, get
from tests.live.objects import create, delete, path_of

METRIC = re.compile(
    r"^scheduler_scheduling_algorithm_duration_seconds_(sum|count) (\S+)$", re.MULTILINE
)
WARM_UP, TIMED, WRITERS = 5, 100, 8


def load(plane: ControlPlane, items: list[Json]) -> None:
    def write(writer: int) -> None:
        connection = plane.connect() if writer else None  # the plane's own must not idle out
        for item in rest[writer::WRITERS]:
            create(plane, item, connection)

    for item in items:
        if item["kind"] == "Namespace":
            create(plane, item)
    rest = [item for item in items if item["kind"] != "Namespace"]
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))


def place(plane: ControlPlane, pods: list[Json]) -> None:
    for pod in pods:
        create(plane, pod)
        deadline = time.monotonic() + 60
        while True:
            time.sleep(0.05)
            if plane.call("GET", path_of(pod))["spec"].get("nodeName"):
                break
            if time.monotonic() > deadline:
                raise RuntimeError(f"{pod['metadata']['name']} was not placed")


def spent(port: int) -> tuple[float, float]:
    found = dict(METRIC.findall(get(port, "/metrics")[1]))
    return float(found["sum"]), float(found["count"])


def seconds_per_pod(plane: ControlPlane, port: int, pods: list[Json]) -> float:
    place(plane, pods[:WARM_UP])
    seconds_before, count_before = spent(port)
    place(plane, pods[WARM_UP:])
    seconds, count = spent(port)
    for pod in pods:
        delete(plane, pod)
    return (seconds - seconds_before) / (count - count_before)


def measure(
    binaries: Path, cluster: list[Json], workloads: dict[str, list[Json]]
) -> dict[str, dict[str, float]]:
    """Seconds per pod of each workload, with "all" nodes scored and with the default "sample"."""
    result = {}
    with control_plane(binaries) as plane:
        load(plane, cluster)
        for mode, percentage in (("all", 100), ("sample", 0)):
            with plane.scheduler({"percentageOfNodesToScore": percentage}) as port:
                result[mode] = {
                    style: seconds_per_pod(plane, port, pods[: WARM_UP + TIMED])
                    for style, pods in workloads.items()
                }
    return result
