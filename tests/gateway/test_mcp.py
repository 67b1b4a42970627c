import json

import pytest

from teamlore.common.profiles import Profile
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.tools import ToolSet
from tests.support.machine import new_checkout
from tests.support.mcp_client import over_http, over_stdio, result_of

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_official_client_lists_and_calls_tools(shared_laptop, transport):
    address = shared_laptop.address()
    if transport == "stdio":
        connection = over_stdio(shared_laptop)
    else:
        connection = over_http(address["url"] + "/mcp", address["token"])
    async with connection as client:
        listing = await client.list_tools()
        await result_of(client, "remember", scopeKey=transport, key="k", content="Use é pnpm.")
        search = await client.call_tool("search", {"scopeKey": transport, "query": "pnpm"})
        missing = await result_of(client, "get_memory", scopeKey=transport, key="nope")
        refused = await client.call_tool("remember", {"scopeKey": transport})

    names = {tool.name for tool in listing.tools}
    assert {"get_briefing", "search", "remember"} <= names
    assert "list_jobs" not in names
    assert json.loads(search.content[0].text) == search.structured_content["result"]
    assert search.structured_content["result"][0]["memory"]["content"] == "Use é pnpm."
    assert missing is None
    assert refused.is_error
    assert refused.structured_content["error"]["code"] == "invalid_request"


async def test_profile_chooses_the_list(shared_laptop):
    address = shared_laptop.address()
    async with over_http(address["url"] + "/mcp?profile=all", address["token"]) as client:
        listing = await client.list_tools()
    expected = {name for name, operation in OPERATIONS.items() if Profile.ALL in operation.profiles}
    assert {tool.name for tool in listing.tools} == expected


async def test_stdio_agent_works_in_its_checkout_and_cannot_review(shared_laptop, tmp_path):
    folder = new_checkout(tmp_path / "app", "git@github.com:acme/app.git", branch="dev")
    async with over_stdio(shared_laptop, "--profile", "review", cwd=folder) as client:
        event = await result_of(
            client, "append_raw", sessionId="s", role="user", content="Never force a push."
        )
        checkpoint = await result_of(client, "distill_checkpoint", sessionId="s")
        memory = await result_of(client, "promote_memory_candidate", checkpointId=checkpoint["id"])

    assert (event["scopeKey"], event["branch"]) == ("github.com/acme/app", "dev")
    assert memory["trust"] == "asserted"


def test_tool_schemas_are_flat_enough_for_strict_clients():
    listed = json.dumps(ToolSet(Profile.ALL).tools())
    assert not any(word in listed for word in ("$ref", "anyOf", "oneOf"))
    assert '"title": {"type": "string"}' in listed
