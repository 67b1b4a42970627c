"""MCP on standard input and output, relayed to the gateway.

The relay adds what only this side knows, the checkout's repo and branch, and redacts secrets.
"""

import json
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from teamlore import TeamloreError, __version__, checkout, errors
from teamlore.connection import Connection
from teamlore.profiles import INSTRUCTIONS, Profile
from teamlore.sanitize import sanitize
from teamlore_cli.options import repo_here

_TAKE_A_BRANCH = frozenset({"get_briefing", "bootstrap_context", "append_raw", "append_events"})


class Relay:
    def __init__(self, profile: Profile) -> None:
        self._connection = Connection(as_agent=True)
        self._profile = profile

    def list_tools(self) -> types.ListToolsResult:
        try:
            listed = self._ask("tools/list", {})
        except TeamloreError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        for tool in listed["tools"]:
            if "scopeKey" in (properties := tool["inputSchema"]["properties"]):
                properties["repoPath"] = {"type": "string"}
        return types.ListToolsResult.model_validate(listed)

    def call_tool(self, name: str, given: dict[str, Any]) -> types.CallToolResult:
        try:
            result = self._call(name, given)
            error = result.get("structuredContent", {}).get("error", {})
            if error.get("code") == "scope_required":
                result = self._call(name, {**given, "cwd": str(Path.cwd())})
        except TeamloreError as failure:
            body = errors.as_body(failure)
            text = types.TextContent(text=json.dumps(body))
            return types.CallToolResult(content=[text], structured_content=body, is_error=True)
        return types.CallToolResult.model_validate(result)

    def _call(self, name: str, given: dict[str, Any]) -> Any:
        arguments = checkout.resolve_paths(given)
        if name in _TAKE_A_BRANCH and not arguments.get("branch"):
            folder = None if given.get("scopeKey") else given.get("repoPath") or given.get("cwd")
            if folder or (given.get("scopeKey") and arguments["scopeKey"] == repo_here()):
                arguments["branch"] = checkout.current_branch(str(folder or Path.cwd()))
        return self._ask("tools/call", {"name": name, "arguments": sanitize(arguments)})

    def _ask(self, method: str, params: dict[str, Any]) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self._connection.post(f"/mcp?profile={self._profile}", request)
        if "error" in reply:
            raise TeamloreError(reply["error"]["message"])
        return reply["result"]


def serve(profile: Profile) -> None:
    relay = Relay(profile)

    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return await run_sync(relay.list_tools)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await run_sync(relay.call_tool, params.name, params.arguments or {})

    server: Server[Any] = Server(
        "teamlore",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)
