"""The profile `essential`: few tools, a small list, and replies in short text."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from teamlore.common.profiles import Profile, instructions
from teamlore_cli.setup import commands, guide
from teamlore_gateway.invoke import OPERATIONS
from teamlore_gateway.tools import ToolSet
from tests.reading.history import SESSION, retries
from tests.support.machine import Machine, commit, new_checkout
from tests.support.mcp_client import over_http, over_stdio

pytestmark = pytest.mark.anyio

ESSENTIAL = ("--profile", "essential")


@pytest.fixture
def clone(shared_laptop, tmp_path):
    folder = new_checkout(tmp_path / "clone", f"git@example.test:acme/{tmp_path.name}.git")
    commit(folder, {"webhooks/deliver.py": "TRIES = 8\n"})
    shared_laptop.client().call(
        "append_events", sessionId=SESSION, branch="main", events=retries(), cwd=str(folder)
    )
    return folder


async def text_of(agent, name, /, **arguments):
    answer = await agent.call_tool(name, arguments)
    assert not answer.is_error, answer.content
    assert answer.structured_content is None
    [content] = answer.content
    return content.text


async def use_every_tool(agent, **where):
    assert "#7 agent" in await text_of(agent, "read_on", reference="7b0e5c1a#7", **where)
    assert "7b0e5c1a" in await text_of(
        agent, "recall", query="How often is a 5xx retried?", **where
    )
    assert "7b0e5c1a" in await text_of(agent, "blame", path="webhooks/deliver.py", **where)
    stored = await text_of(agent, "remember", key="tries", content="Try 8 times.", **where)
    assert stored == "Remembered with the key tries (asserted)."
    assert (await text_of(agent, "get_briefing", **where)).startswith("# Briefing for ")
    session = (await text_of(agent, "begin_session", **where)).split()[-1]
    turn = {"sessionId": session, "role": "assistant", "content": "Done."}
    assert await text_of(agent, "append_raw", **turn, **where) == f"Stored as {session}#1"

    refused = await agent.call_tool("read_on", {"reference": "7b0e#99", **where})
    assert refused.is_error
    assert refused.content[0].text == "7b0e has no turn #99. Its turns are #1 to #9."


async def test_replies_are_text_over_stdio(shared_laptop, clone):
    async with over_stdio(shared_laptop, *ESSENTIAL, cwd=clone) as agent:
        await use_every_tool(agent)
        path = str(clone / "webhooks/deliver.py")
        assert "7b0e5c1a" in await text_of(agent, "recall", query="5xx retried", file=path)
        await text_of(agent, "remember", content="The limit is in webhooks/deliver.py.")
        commit(clone, {"webhooks/deliver.py": "TRIES = 9\n"})
        assert "[file changed]" in await text_of(agent, "get_briefing")


async def test_replies_are_text_over_http(shared_laptop, clone):
    address = shared_laptop.address()
    async with over_http(f"{address['url']}/mcp?profile=essential", address["token"]) as agent:
        await use_every_tool(agent, scopeKey=f"example.test/acme/{clone.parent.name}")


def test_list_has_at_most_eight_tools_in_6000_bytes(shared_laptop):
    surface = json.loads(shared_laptop.run("mcp", *ESSENTIAL, "--describe-surface").stdout)
    assert surface["tools"] and surface["toolCount"] <= 8
    assert surface["toolsListBytes"] <= 6_000
    assert {"recall", "read_on", "blame", "remember", "get_briefing"} <= set(surface["tools"])


def test_agents_are_told_only_of_tools_that_they_have():
    listed = {tool["name"] for tool in ToolSet(Profile.ESSENTIAL).tools()}
    named = {name for name in OPERATIONS if f"`{name}`" in guide.text(is_captured=False)}
    assert named == listed
    for name in ("recall", "read_on", "blame", "remember", "get_briefing"):
        assert name in instructions(Profile.ESSENTIAL)


def test_setup_upgrades_its_own_entries_and_no_other(laptop, tmp_path):
    folder = new_checkout(tmp_path / "clone")
    options = ("setup", "--yes", "--agent", "claude-code", "--agent", "codex", "--agent", "cursor")
    laptop.run(*options, cwd=folder)
    files = [folder / ".mcp.json", folder / ".codex/config.toml"]
    installed = [file.read_text() for file in files]
    for file, text in zip(files, installed, strict=True):
        assert "teamlore mcp --profile essential" in text
        file.write_text(text.replace(" --profile essential", ""))
    own = {"mcpServers": {commands.SERVER_NAME: {"command": "teamlore", "args": ["mcp", "-x"]}}}
    (folder / ".cursor/mcp.json").write_text(json.dumps(own))

    laptop.run(*options, cwd=folder)
    assert [file.read_text() for file in files] == installed
    assert json.loads((folder / ".cursor/mcp.json").read_text()) == own


class OlderGateway(BaseHTTPRequestHandler):
    """It knows neither the profile `essential` nor the argument `timeZone`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if parse_qs(urlsplit(self.path).query)["profile"] == ["essential"]:
            self.reply(400, {"error": {"code": "unknown_profile", "message": "No such profile."}})
            return
        if request["method"] == "tools/list":
            result = {
                "tools": [{"name": "search", "inputSchema": {"type": "object", "properties": {}}}]
            }
        elif "timeZone" in request["params"]["arguments"]:
            error = {"code": "invalid_request", "message": "timeZone: search has no such argument."}
            result = {"content": [], "structuredContent": {"error": error}, "isError": True}
        else:
            result = {"content": [], "structuredContent": {"result": ["found"]}}
        self.reply(200, {"jsonrpc": "2.0", "id": request["id"], "result": result})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


async def test_older_gateway_serves_its_default_tools(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), OlderGateway) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        member = Machine(tmp_path / "member", url=url, token="made-up")
        try:
            surface = json.loads(member.run("mcp", *ESSENTIAL, "--describe-surface").stdout)
            async with over_stdio(member, *ESSENTIAL) as agent:
                answer = await agent.call_tool("search", {"query": "x", "scopeKey": "acme"})
        finally:
            member.close()
            server.shutdown()
    assert surface["tools"] == ["search"]
    assert answer.structured_content == {"result": ["found"]}
