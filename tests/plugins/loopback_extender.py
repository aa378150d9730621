"""A scheduler extender on loopback, whose answers the test chooses."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def names_in(request):
    return request["NodeNames"] or [item["metadata"]["name"] for item in request["Nodes"]["items"]]


def passing(request, failed):
    """A filter's answer in the request's own form; `failed` has the reasons by node."""
    if request["NodeNames"]:
        passed = {"NodeNames": [name for name in request["NodeNames"] if name not in failed]}
    else:
        items = request["Nodes"]["items"]
        passed = {"Nodes": {"items": [n for n in items if n["metadata"]["name"] not in failed]}}
    return passed | {"FailedNodes": failed}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, request))
        answer = self.server.answers[self.path.rpartition("/")[2]]
        answer = answer(request) if callable(answer) else answer
        if hasattr(answer, "__next__"):
            with suppress(OSError):
                for piece in answer:
                    self.wfile.write(piece)
            return
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def extender(tls=None, **answers):
    """By verb: JSON data, a body as bytes, an iterator of raw HTTP, or a function giving one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answers, server.requests = answers, []
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
