"""`policylang serve` as a process of its own."""

import http.client
import json
import re
import subprocess
import sys
from contextlib import contextmanager

from tests.live.control_plane import HOST, until


class Served:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.port = int(until(self._listening, "serve to listen", 120)[1])

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"listening on \S+:(\d+)\n", self.log.read_text())

    def request(self, path, body=None, headers=None, tls=None):
        """The status and the text; a POST if there is a body."""
        connection = (
            http.client.HTTPSConnection(HOST, self.port, context=tls, timeout=60)
            if tls
            else http.client.HTTPConnection(HOST, self.port, timeout=60)
        )
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def call(self, verb, message):
        status, text = self.request(f"/{verb}", json.dumps(message))
        assert status == 200, text
        return json.loads(text)

    def await_readiness(self, status=200):
        until(lambda: self.request("/readyz")[0] == status, f"/readyz to give {status}", 120)


@contextmanager
def serving(log, *arguments, port=0):
    command = [sys.executable, "-m", "policylang", "serve", f"--port={port}", *arguments]
    with log.open("wb") as sink:
        # An empty environment keeps the caller's own cluster settings and proxies out.
        process = subprocess.Popen(command, stderr=sink, env={})
    try:
        yield Served(process, log)
    finally:
        process.kill()
        process.wait()
