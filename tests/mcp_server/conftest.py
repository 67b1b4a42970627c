import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.machine import Machine


class NewerGateway(ThreadingHTTPServer):
    """A gateway of a later version, whose one tool this version does not know."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Until it is set, no list is answered, and no call that has the argument `hold`.
        self.released = threading.Event()
        self.calls = []

    def result_for(self, request):
        if request["method"] == "tools/list":
            self.released.wait()
            schema = {"type": "object", "properties": {"scopeKey": {"type": "string"}}}
            return {"tools": [{"name": "foresee", "inputSchema": schema}]}
        arguments = request["params"]["arguments"]
        self.calls.append(arguments)
        if arguments.get("hold"):
            self.released.wait()
        return {"content": [], "structuredContent": {"result": arguments}}

    def handle_error(self, request, client_address):
        """A client may have left before its answer was released."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"jsonrpc": "2.0", "id": request["id"], "result": self.server.result_for(request)}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def newer_gateway():
    with NewerGateway() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def member(newer_gateway, tmp_path):
    """A machine that is signed in to the newer gateway."""
    machine = Machine(tmp_path / "member", url=newer_gateway.url, token="made-up")
    yield machine
    machine.close()
