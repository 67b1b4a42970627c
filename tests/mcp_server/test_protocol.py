"""The protocol of `teamlore mcp`, which it speaks without the SDK."""

import io
import json
import threading

import anyio
import pytest
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp_types import methods as official
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from teamlore.common import tool_results
from teamlore_cli.mcp_server.stdio import Server
from teamlore_cli.mcp_server.toolset import Toolset
from tests.support.mcp_client import over_stdio, result_of
from tests.support.services import eventually

pytestmark = pytest.mark.anyio


class Echo(Toolset):
    def __init__(self):
        self.released = threading.Event()

    def tools(self):
        return [{"name": "echo", "inputSchema": {"type": "object"}}]

    def call(self, name, arguments):
        if name == "crash":
            raise KeyError("private detail")
        if name == "hold":
            self.released.wait()
        return tool_results.success(name, arguments)


def request(request_id, method, **params):
    message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
    return json.dumps(message).encode()


def envelope(version):
    return {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }


def replies_to(lines, toolset=None):
    output = io.BytesIO()
    Server(toolset or Echo(), output).serve(lines)
    return {reply["id"]: reply for reply in map(json.loads, output.getvalue().splitlines())}


@pytest.mark.parametrize("version", [*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS])
def test_results_fit_the_official_schema_of_every_version(version):
    if version in MODERN_PROTOCOL_VERSIONS:
        opening, params = "server/discover", {"_meta": envelope(version)}
    else:
        opening, params = "initialize", {"protocolVersion": version}
    methods = [opening, "tools/list", "tools/call"]
    replies = replies_to([request(method, method, name="echo", **params) for method in methods])

    for method in methods:
        result = replies[method]["result"]
        assert official.serialize_server_result(method, version, result) == result
    agreed = replies[opening]["result"]
    assert version in agreed.get("supportedVersions", [agreed.get("protocolVersion")])


def test_unknown_version_gets_the_ones_that_are_spoken():
    replies = replies_to(
        [
            request(1, "initialize", protocolVersion="2099-01-01"),
            request(2, "server/discover", _meta=envelope("2099-01-01")),
        ]
    )
    assert replies[1]["result"]["protocolVersion"] == HANDSHAKE_PROTOCOL_VERSIONS[-1]
    assert replies[2]["error"]["code"] == types.UNSUPPORTED_PROTOCOL_VERSION
    assert replies[2]["error"]["data"]["supported"] == list(MODERN_PROTOCOL_VERSIONS)


@pytest.mark.parametrize("order", [("discover", "initialize"), ("initialize", "discover")])
def test_client_may_try_both_openings_and_go_on_with_either(order):
    meta = envelope("2026-07-28")
    openings = {
        "discover": request("discover", "server/discover", _meta=meta),
        "initialize": request("initialize", "initialize", protocolVersion="2025-11-25", _meta=meta),
    }
    listings = [request("old", "tools/list"), request("new", "tools/list", _meta=meta)]
    replies = replies_to([openings[name] for name in order] + listings)

    assert replies["initialize"]["result"]["protocolVersion"] == "2025-11-25"
    assert replies["discover"]["result"]["supportedVersions"] == ["2026-07-28"]
    assert replies["old"]["result"] == {"tools": Echo().tools()}
    assert replies["new"]["result"]["resultType"] == "complete"


@pytest.mark.parametrize(
    ("line", "request_id", "code"),
    [
        (b'{"id": 1, "met', None, types.PARSE_ERROR),
        (b"\xff\xfe", None, types.PARSE_ERROR),
        pytest.param(b"[" * 100_000, None, types.PARSE_ERROR, id="deep"),
        (b"[]", None, types.INVALID_REQUEST),
        (request([1], "ping"), None, types.INVALID_REQUEST),
        (b'{"id": 1, "method": "ping", "params": [2]}', 1, types.INVALID_REQUEST),
        (request(1, "resources/list"), 1, types.METHOD_NOT_FOUND),
        (request(1, "tools/call"), 1, types.INVALID_PARAMS),
        (request(1, "tools/call", name="echo", arguments="x"), 1, types.INVALID_PARAMS),
        (request(1, "tools/call", name="crash"), 1, types.INTERNAL_ERROR),
    ],
)
def test_bad_request_gets_an_error_and_the_server_goes_on(line, request_id, code):
    replies = replies_to([line, b"\r\n", request(0, "ping")])
    assert replies[request_id]["error"]["code"] == code
    assert "private detail" not in str(replies)
    assert replies[0]["result"] == {}


def test_name_that_is_no_valid_text_is_an_unknown_tool(shared_laptop, tmp_path):
    (tmp_path / "requests").write_bytes(request(1, "tools/call", name="search\ud800"))
    with (tmp_path / "requests").open() as stdin:
        reply = json.loads(shared_laptop.run("mcp", stdin=stdin).stdout)
    assert reply["error"]["code"] == -32602


def test_cancelled_call_is_not_answered():
    toolset = Echo()

    def lines():
        yield request(1, "tools/call", name="hold")
        yield request(2, "tools/call", name="hold")
        yield b'{"method": "notifications/cancelled", "params": {"requestId": 1}}'
        yield b'{"method": "notifications/cancelled", "params": {"requestId": {}}}'
        toolset.released.set()

    assert replies_to(lines(), toolset).keys() == {2}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_official_client_goes_on_while_calls_wait_or_are_given_up(
    member, newer_gateway, mode
):
    results = []

    async def call(number):
        results.append(await result_of(client, "foresee", hold=True, number=number))

    async with over_stdio(member, mode=mode) as client, anyio.create_task_group() as tasks:
        for number in range(3):
            tasks.start_soon(call, number)
        await run_sync(eventually, lambda: len(newer_gateway.calls) == 3)
        with pytest.raises(MCPError):
            await client.call_tool("foresee", {"hold": True}, read_timeout_seconds=0.01)
        assert await result_of(client, "foresee", text="é 東京") == {"text": "é 東京"}
        assert results == []
        newer_gateway.released.set()

    assert sorted(result["number"] for result in results) == [0, 1, 2]
