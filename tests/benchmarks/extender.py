"""`serve` on a fixed snapshot, asked over HTTP as kube-scheduler would ask."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from tests.benchmarks.bench import COMMAND, Bench, Row, Scene
from tests.benchmarks.peer import TIMED, WARM_UP
from tests.benchmarks.placing import WITH_EXPRESSIONS
from tests.benchmarks.scene import STYLES
from tests.live.control_plane import HOST, Json, free_port, until


def against_kube_scheduler(bench: Bench) -> Iterator[Row]:
    theirs, scene = bench.kube_scheduler["all"], bench.scene()
    names = [item["metadata"]["name"] for item in scene.items("cluster") if item["kind"] == "Node"]
    with _serving(scene) as connection:
        for style in STYLES:
            pods = scene.items(style)[: WARM_UP + TIMED]
            times = [_filter_and_prioritize(connection, pod, names) for pod in pods][WARM_UP:]
            measure = f"`{style}`: `serve`'s filter and prioritize, over kube-scheduler's own"
            yield Row(measure, sum(times) / len(times), theirs[style], 1)


@contextmanager
def _serving(scene: Scene) -> Iterator[HTTPConnection]:
    port, policy = free_port(), scene.folder / "served.policy"
    policy.write_text(WITH_EXPRESSIONS)  # `serve` runs only the rules that kube-scheduler lacks
    command = [COMMAND, "serve", "-c", scene.file("cluster"), "-p", policy, "--port", str(port)]
    with subprocess.Popen(command) as server, closing(HTTPConnection(HOST, port)) as connection:
        try:
            until(lambda: server.poll() is not None or _is_ready(connection), "`serve` to start")
            yield connection
        finally:
            server.terminate()


def _is_ready(connection: HTTPConnection) -> bool:
    with closing(connection):
        try:
            connection.request("GET", "/readyz")
        except ConnectionRefusedError:
            return False
        return connection.getresponse().status == 200


def _filter_and_prioritize(connection: HTTPConnection, pod: Json, names: list[str]) -> float:
    """Both calls name every node. Our own encoding and decoding are not timed."""
    body, seconds = json.dumps({"Pod": pod, "NodeNames": names}).encode(), 0.0
    for verb in ("filter", "prioritize"):
        start = time.perf_counter()
        connection.request("POST", f"/{verb}", body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        data = reply.read()
        seconds += time.perf_counter() - start
        if reply.status != 200 or (verb == "filter" and not json.loads(data)["NodeNames"]):
            raise RuntimeError(f"{verb} answered {reply.status}: {data[:500]!r}")
    return seconds
