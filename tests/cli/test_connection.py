"""How requests travel: kept connections, proxies, and what each kind of caller loads."""

import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from teamlore import Client, InvalidRequest, RateLimited, Unavailable
from teamlore.common import operation_names
from teamlore.local.proxies import proxy_for
from teamlore_cli.client import CommandClient
from teamlore_gateway import invoke  # noqa: F401  It registers the operations.
from teamlore_gateway.registry import OPERATIONS
from tests.support.services import free_port

both_clients = pytest.mark.parametrize("client_class", [Client, CommandClient])


class Echo(BaseHTTPRequestHandler):
    """Answers an operation with what it received. It can stand in for a gateway or a proxy."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/busy"):
            self.answer(429, json.dumps({"error": {"code": "rate_limited", "message": "Later."}}))
        elif self.path.endswith("/broken"):
            self.answer(502, "<h1>Bad Gateway</h1>")
        else:
            received = {
                "path": self.path,
                "port": self.client_address[1],
                "authorization": self.headers["Authorization"],
                "arguments": arguments,
            }
            self.answer(200, json.dumps({"result": received}))

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "60")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def echo_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def run_script(script, url):
    """Run Python against the gateway with every warning shown, and return what it prints."""
    environment = os.environ | {"TEAMLORE_URL": url}
    command = [sys.executable, "-W", "always", "-c", script]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.split()


def test_client_keeps_its_connection_and_can_still_be_pickled(echo_url):
    client = Client(echo_url + "/lore/", "secret")
    first = client.call("echo")
    second = pickle.loads(pickle.dumps(client)).call("echo")
    assert (first["path"], first["authorization"]) == ("/lore/v1/echo", "Bearer secret")
    assert first == second


def test_threads_that_share_a_client_get_their_own_replies(echo_url):
    client = Client(echo_url)
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda number: client.call("echo", n=number), range(40)))
    assert [reply["arguments"]["n"] for reply in replies] == list(range(40))
    assert len({reply["port"] for reply in replies}) <= 4


def test_forked_child_has_its_own_connection(echo_url):
    script = """
import os, teamlore
client = teamlore.Client()
print(client.call("echo")["port"], flush=True)
if os.fork():
    os.wait()
print(client.call("echo")["port"])
"""
    parent_before, child, parent_after = run_script(script, echo_url)
    assert parent_before == parent_after
    assert child != parent_before


def test_client_that_is_never_closed_leaves_no_warning(echo_url):
    script = """
import gc, threading, teamlore
def call():
    print(teamlore.Client().call("echo")["path"])
thread = threading.Thread(target=call)
thread.start()
thread.join()
del thread
call()
gc.collect()
"""
    assert run_script(script, echo_url) == ["/v1/echo", "/v1/echo"]


def test_hooks_and_commands_do_not_load_httpx(echo_url):
    script = """
import sys, teamlore_cli.main
from teamlore.local.connection import Connection
from teamlore_cli.client import CommandClient
Connection(starts_gateway=False).post("/v1/echo", {})
CommandClient().call("echo")
print(*sys.modules)
"""
    assert "httpx" not in run_script(script, echo_url)


@both_clients
def test_remote_gateway_is_reached_through_the_proxy(client_class, echo_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", echo_url)
    received = client_class("http://gateway.invalid:8765").call("echo")
    assert received["path"] == "http://gateway.invalid:8765/v1/echo"


@both_clients
def test_gateway_on_this_machine_is_reached_directly(client_class, echo_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    assert client_class(echo_url).call("echo")["path"] == "/v1/echo"


@pytest.mark.parametrize(
    ("gateway", "proxy"),
    [
        ("https://lore.invalid", "http://secure.invalid:3128"),
        ("http://lore.invalid", "http://plain.invalid:3128"),
        ("https://lore.office.invalid:8443", None),
        ("https://localhost", None),
        ("http://127.0.0.2:8765", None),
        ("http://[::1]:8765", None),
    ],
)
def test_proxy_is_chosen_by_scheme_and_host(gateway, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "secure.invalid:3128")
    monkeypatch.setenv("HTTP_PROXY", "http://plain.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".office.invalid")
    assert proxy_for(urlsplit(gateway)) == proxy


def test_unusable_proxy_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "ftp://user:zebra@127.0.0.1:1")
    with pytest.raises(InvalidRequest, match="HTTP_PROXY") as refusal:
        Client("http://gateway.invalid").call("echo")
    assert "zebra" not in refusal.value.message


@both_clients
def test_failures_read_the_same_on_either_transport(client_class, echo_url):
    with pytest.raises(Unavailable, match=r"Cannot reach .* \(ConnectionRefusedError: "):
        client_class(f"http://127.0.0.1:{free_port()}").call("echo")
    with pytest.raises(Unavailable, match="status 502, and not as a teamlore gateway"):
        client_class(echo_url).call("broken")
    with pytest.raises(InvalidRequest, match="TEAMLORE_URL must look like"):
        client_class("http://127.0.0.1:port").call("echo")
    with pytest.raises(RateLimited) as refusal:
        client_class(echo_url).call("busy")
    assert refusal.value.retry_after == 60


@pytest.mark.parametrize(
    ("names", "argument"),
    [(operation_names.WRITE_A_MEMORY, "cites"), (operation_names.TAKE_A_BRANCH, "branch")],
)
def test_operations_take_the_argument_that_clients_add(names, argument):
    for name in names:
        assert argument in OPERATIONS[name].request_type.model_fields, name
