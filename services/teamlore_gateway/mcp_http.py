"""MCP over streamable HTTP. It keeps no sessions, so any gateway can answer any request."""

from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.types import Receive, Scope, Send

from teamlore import errors
from teamlore.access.principal import Principal
from teamlore.common import limits, tool_results
from teamlore.common.profiles import Profile, instructions
from teamlore.version import __version__
from teamlore_gateway import pauses
from teamlore_gateway.call import Backend
from teamlore_gateway.invoke import perform
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.tools import ToolSet


async def answer(
    backend: Backend,
    principal: Principal,
    tool_set: ToolSet,
    scope: Scope,
    receive: Receive,
    send: Send,
) -> None:
    """Answer one HTTP request, with a server that lives only for that request."""

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": tool_set.tools()})

    async def call_tool(
        _context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        operation = OPERATIONS.get(params.name)
        if operation is None:
            raise MCPError(types.INVALID_PARAMS, "This server offers no such tool.")
        is_plain = tool_set.profile is Profile.ESSENTIAL
        try:
            if tool_set.allowlist and params.name not in tool_set.allowlist:
                raise errors.NotFound("This server offers no such tool.", code="unknown_operation")
            arguments = params.arguments or {}
            # The request was admitted when its token was checked.
            result = await pauses.run_in_slots(
                perform(backend, principal, params.name, arguments, via="http-mcp")
            )
        except errors.TeamloreError as error:
            if is_plain:
                reply = tool_results.plain_failure(error)
            else:
                reply = tool_results.failure(params.name, error)
        else:
            if is_plain and Profile.ESSENTIAL in operation.profiles:
                reply = tool_results.plain(operation.text_of(result))
            else:
                reply = tool_results.success(params.name, result)
        return types.CallToolResult.model_validate(reply)

    server: Server[Any] = Server(
        "teamlore",
        version=__version__,
        instructions=instructions(tool_set.profile),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=limits.BODY_BYTES
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
