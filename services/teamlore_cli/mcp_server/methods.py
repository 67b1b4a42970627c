"""Answer MCP's requests.

Up to version 2025-11-25 a client opens with `initialize`. Since 2026-07-28 it may open with
`server/discover`, and names its version in each request. Each request is answered in its own
form, because a client that gets no quick answer to one opening tries the other.
"""

from teamlore import TeamloreError, __version__
from teamlore.common import tool_results
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore_cli.mcp_server.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Request,
    RpcError,
)
from teamlore_cli.mcp_server.toolset import Toolset

# Oldest first.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
PER_REQUEST_VERSIONS = ("2026-07-28",)

_UNSUPPORTED_VERSION = -32022
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
_SERVER_INFO = {"name": "teamlore", "version": __version__}
_CACHEABLE_METHODS = ("server/discover", "tools/list")


def answer(toolset: Toolset, request: Request) -> JsonObject:
    """Return the request's result, or raise `RpcError`."""
    version = version_named_in(request)
    if version is None:
        return _result(toolset, request)
    if version not in PER_REQUEST_VERSIONS:
        versions = {"supported": PER_REQUEST_VERSIONS, "requested": version}
        raise RpcError(_UNSUPPORTED_VERSION, "Unsupported protocol version", versions)

    result = _result(toolset, request)
    result["resultType"] = "complete"
    result["_meta"] = result.get("_meta", {}) | {_SERVER_INFO_KEY: _SERVER_INFO}
    if request.method in _CACHEABLE_METHODS:
        # The client should ask again each time, since the list can change.
        result |= {"ttlMs": 0, "cacheScope": "private"}
    return result


def version_named_in(request: Request) -> object:
    """Return the request's protocol version, or None if the client uses `initialize`."""
    meta = request.params.get("_meta")
    if request.method == "initialize" or not isinstance(meta, dict):
        return None
    return meta.get(_VERSION_KEY)


def _result(toolset: Toolset, request: Request) -> JsonObject:
    match request.method:
        case "initialize":
            return _initialize(toolset, request.params)
        case "server/discover":
            return _discover(toolset)
        case "ping":
            return {}
        case "tools/list":
            return _list_tools(toolset)
        case "tools/call":
            return _call_tool(toolset, request.params)
        case _:
            raise RpcError(METHOD_NOT_FOUND, "Method not found", request.method)


def _initialize(toolset: Toolset, params: JsonObject) -> JsonObject:
    version = params.get("protocolVersion")
    if version not in HANDSHAKE_VERSIONS:
        version = HANDSHAKE_VERSIONS[-1]
    return {
        "protocolVersion": version,
        "capabilities": {"tools": {"listChanged": True}},
        "serverInfo": _SERVER_INFO,
        "instructions": toolset.instructions,
    }


def _discover(toolset: Toolset) -> JsonObject:
    return {
        "supportedVersions": PER_REQUEST_VERSIONS,
        "capabilities": {"tools": {"listChanged": False}},
        "instructions": toolset.instructions,
    }


def _list_tools(toolset: Toolset) -> JsonObject:
    try:
        return {"tools": toolset.tools()}
    except TeamloreError as error:
        raise RpcError(INTERNAL_ERROR, error.message) from None


def _call_tool(toolset: Toolset, params: JsonObject) -> JsonObject:
    name = params.get("name")
    arguments = params.get("arguments") or {}
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise RpcError(INVALID_PARAMS, "A call needs a name, and its arguments must be an object.")
    try:
        return toolset.call(storable(name), arguments)
    except TeamloreError as error:
        return tool_results.failure(name, error)
