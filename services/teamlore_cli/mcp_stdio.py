"""MCP on standard input and output, relayed to the gateway.

The relay adds what only this side knows (the repo, branch and machine, and the state of cited
files), and redacts secrets.
"""

import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlencode

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from teamlore import TeamloreError, __version__
from teamlore.client import prepared
from teamlore.common import tool_results
from teamlore.common.profiles import Profile, instructions
from teamlore.local import checkout, freshness
from teamlore.local.connection import Connection

_TAKE_A_BRANCH = frozenset(
    {
        "get_briefing",
        "bootstrap_context",
        "sync_resume_context",
        "append_raw",
        "append_events",
        "get_task",
        "set_task",
    }
)


class Tools(Protocol):
    def tools(self) -> list[dict[str, Any]]: ...
    def call(self, name: str, given: dict[str, Any]) -> Any: ...


class Relay:
    def __init__(self, profile: Profile, tools: str | None) -> None:
        self._connection = Connection(as_agent=True)
        self._path = "/mcp?" + urlencode({"profile": profile, "tools": tools or ""})

    def tools(self) -> list[dict[str, Any]]:
        tools: list[dict[str, Any]] = self._ask("tools/list", {})["tools"]
        for tool in tools:
            if "scopeKey" in (properties := tool["inputSchema"]["properties"]):
                properties["repoPath"] = {"type": "string"}
        return tools

    def call(self, name: str, given: dict[str, Any]) -> Any:
        result = self._call(name, given)
        if result.get("structuredContent", {}).get("error", {}).get("code") == "scope_required":
            return self._call(name, {**given, "cwd": str(Path.cwd())})
        return result

    def _call(self, name: str, given: dict[str, Any]) -> Any:
        arguments = prepared(name, given)
        folder = checkout.folder_meant(given, arguments)
        root = folder and checkout.top_level(folder)
        if root and name in _TAKE_A_BRANCH and not arguments.get("branch"):
            arguments["branch"] = checkout.current_branch(root)
        if name == "append_raw" and isinstance(details := arguments.get("metadata") or {}, dict):
            seen = {"machine": platform.node(), "commit": root and checkout.head_commit(root)}
            arguments["metadata"] = {key: value for key, value in seen.items() if value} | details
        if root and name == "get_briefing":
            arguments["withMarks"] = True
        answer = self._ask("tools/call", {"name": name, "arguments": arguments})
        if root and not answer.get("isError"):
            return tool_results.success(name, _checked(answer["structuredContent"]["result"], root))
        return answer

    def _ask(self, method: str, params: dict[str, Any]) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self._connection.post(self._path, request)
        if "error" in reply:
            raise TeamloreError(reply["error"]["message"])
        return reply["result"]


def _checked(result: Any, root: str) -> Any:
    """Say of everything in a result that cites files whether they are still as they were."""
    if isinstance(result, dict) and "marks" in result:
        return freshness.marked(result, root)
    records = list(_citing(result))
    found = freshness.check(root, [record["cites"] for record in records])
    for record, states in zip(records, found, strict=True):
        record["staleness"] = {"state": freshness.overall(states), "files": states}
        if "throughSeq" in record:
            record["staleness"]["since"] = freshness.commits_since(root, record["cites"]["commit"])
        # Blob ids would only spend the agent's context.
        record["cites"]["files"] = list(record["cites"]["files"])
    return result


def _citing(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _citing(item)
    elif isinstance(value, dict):
        if value.get("cites") and value.get("scopeType", "repo") == "repo":
            yield value
        # Metadata is whatever a caller sent.
        yield from _citing(
            [item for name, item in value.items() if name not in ("metadata", "cites")]
        )


def serve(offered: Tools, profile: Profile) -> None:
    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult.model_validate({"tools": await run_sync(offered.tools)})
        except TeamloreError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await run_sync(offered.call, params.name, params.arguments or {})
        except TeamloreError as error:
            result = tool_results.failure(params.name, error)
        return types.CallToolResult.model_validate(result)

    server: Server[Any] = Server(
        "teamlore",
        version=__version__,
        instructions=instructions(profile),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)
