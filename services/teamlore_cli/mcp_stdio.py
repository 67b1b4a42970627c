"""Serve a set of tools as MCP on standard input and output."""

from typing import Any, Protocol

import anyio
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from teamlore import TeamloreError, __version__
from teamlore.common import tool_results
from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile, instructions


class Toolset(Protocol):
    """Tools that can be listed and called. Both methods block, and return JSON in MCP's format."""

    def tools(self) -> list[JsonObject]: ...

    def call(self, name: str, arguments: JsonObject, /) -> JsonObject: ...


def serve(toolset: Toolset, profile: Profile) -> None:
    """Answer the agent until it closes standard input."""

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        try:
            tools = await run_sync(toolset.tools)
        except TeamloreError as error:
            raise MCPError(types.INTERNAL_ERROR, error.message) from None
        return types.ListToolsResult.model_validate({"tools": tools})

    async def call_tool(
        _context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await run_sync(toolset.call, params.name, params.arguments or {})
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
    anyio.run(_run, server)


async def _run(server: Server[Any]) -> None:
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())
