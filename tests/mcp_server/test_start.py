"""The start of `teamlore mcp`, and where its list of tools comes from."""

import json
import sys

import anyio
import pytest
from mcp import types

from docs.generate import tool_catalog
from teamlore.common.profiles import Profile
from teamlore_cli.mcp_server import catalog
from tests.support.machine import Machine, new_checkout
from tests.support.mcp_client import over_http, over_stdio, result_of

pytestmark = pytest.mark.anyio

SLOW_TO_IMPORT = {"mcp", "pydantic", "typer", "anyio", "httpx", "sqlalchemy", "teamlore_gateway"}


async def names_listed(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def test_catalog_is_current():
    assert catalog.FILE.read_text() == tool_catalog(), "Run python -m docs.generate"


@pytest.mark.parametrize("profile", Profile)
def test_first_run_lists_tools_with_no_gateway_and_no_slow_import(profile, tmp_path):
    machine = Machine(tmp_path, (sys.executable, "-X", "importtime", "-m", "teamlore_cli"))
    requests = tmp_path / "requests"
    requests.write_text('{"id": 1, "method": "initialize"}\n{"id": 2, "method": "tools/list"}\n')
    with requests.open() as stdin:
        done = machine.run("mcp", "--profile", profile, stdin=stdin)

    _, listing = map(json.loads, done.stdout.splitlines())
    assert len(listing["result"]["tools"]) >= 3
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "teamlore_cli.mcp_server.stdio" in imported
    assert not imported & SLOW_TO_IMPORT
    assert not machine.home.exists()


@pytest.mark.parametrize(
    ("option", "value"),
    [("profile", "agent-core"), ("profile", "all"), ("tools", "search,cx_store")],
)
async def test_list_is_the_gateways_own(shared_laptop, option, value):
    address = shared_laptop.address()
    async with over_http(f"{address['url']}/mcp?{option}={value}", address["token"]) as client:
        expected = {tool.name: tool for tool in (await client.list_tools()).tools}
    async with over_stdio(shared_laptop, f"--{option}={value}") as client:
        listed = {tool.name: tool for tool in (await client.list_tools()).tools}

    for tool in expected.values():
        if "scopeKey" in tool.input_schema["properties"]:
            tool.input_schema["properties"]["repoPath"] = {"type": "string"}
    assert listed == expected


async def test_list_of_another_version_is_announced_and_kept(member, newer_gateway):
    has_changed = anyio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            has_changed.set()

    async with over_stdio(member, mode="legacy", message_handler=on_message) as client:
        assert "search" in await names_listed(client)
        newer_gateway.released.set()
        with anyio.fail_after(30):
            await has_changed.wait()
        assert await names_listed(client) == ["foresee"]

    newer_gateway.released.clear()
    async with over_stdio(member) as client:
        assert await names_listed(client) == ["foresee"]


async def test_allowlist_may_name_a_tool_that_only_the_gateway_knows(member, newer_gateway):
    newer_gateway.released.set()
    async with over_stdio(member, "--tools", "foresee") as client:
        assert await names_listed(client) == ["foresee"]
        assert await result_of(client, "foresee", days=2) == {"days": 2}

    newer_gateway.released.clear()
    async with over_stdio(member, "--tools", "foresee") as client:
        assert await names_listed(client) == ["foresee"]


def test_options_win_over_the_environment_and_mistakes_are_named(tmp_path):
    machine = Machine(tmp_path, mcp_profile="markdown")

    def summary(*options, **settings):
        return json.loads(machine.run("mcp", "--describe-surface", *options, **settings).stdout)

    assert summary(mcp_tools="memory.status")["tools"] == ["memory_status"]
    assert summary("--profile", "cx")["profile"] == "cx"
    assert "agent-core" in machine.run("mcp", mcp_profile="cz", exit_code=2).stderr
    assert "'search'" in machine.run("mcp", "--tools", "search", exit_code=1).stderr


async def test_plugins_server_offers_tools_only_where_the_repo_is_set_up(laptop, tmp_path):
    app = new_checkout(tmp_path / "app")
    async with over_stdio(laptop, "--plugin", cwd=app) as client:
        assert not client.instructions
        assert await names_listed(client) == []
        assert (await client.call_tool("remember", {"key": "k", "content": "Tabs."})).is_error
    assert not laptop.home.exists()

    laptop.run("setup", "--yes", "--agent", "claude-code", cwd=app)
    async with over_stdio(laptop, "--plugin", cwd=app) as client:
        assert "remember" in await names_listed(client)
