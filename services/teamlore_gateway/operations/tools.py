"""The operations as tool definitions, for a model that is called without MCP."""

from typing import Literal

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore_gateway.arguments import Request
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation
from teamlore_gateway.tools import ToolDefinition, ToolSet


class GetToolDefinitions(Request):
    format: Literal["openai", "anthropic"]
    profile: Profile = Profile.AGENT_CORE


@operation(Capability.READ, ONLY_IN_ALL)
def get_tool_definitions(call: Call, request: GetToolDefinitions) -> list[JsonObject]:
    """A profile's tools in a provider's form. Run what the model calls as POST /v1/<name>."""
    tools = ToolSet(request.profile).tools()
    if request.format == "openai":
        return [_for_openai(tool) for tool in tools]
    return [_for_anthropic(tool) for tool in tools]


def _for_openai(tool: ToolDefinition) -> JsonObject:
    function = {
        "name": tool["name"],
        "description": tool["description"],
        "parameters": tool["inputSchema"],
    }
    return {"type": "function", "function": function}


def _for_anthropic(tool: ToolDefinition) -> JsonObject:
    return {
        "name": tool["name"],
        "description": tool["description"],
        "input_schema": tool["inputSchema"],
    }
