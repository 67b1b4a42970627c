"""The operations as tool definitions, for a model that is called without MCP."""

from typing import Any, Literal

from teamlore.access.principal import Capability
from teamlore.common.profiles import Profile
from teamlore_gateway.arguments import Request
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ALL, operation
from teamlore_gateway.tools import Surface


class GetToolDefinitions(Request):
    format: Literal["openai", "anthropic"]
    profile: Profile = Profile.AGENT_CORE


@operation(Capability.READ, ALL)
def get_tool_definitions(call: Call, request: GetToolDefinitions) -> list[dict[str, Any]]:
    """A profile's tools in a provider's form. Run what the model calls as POST /v1/<name>."""
    schema_name = "parameters" if request.format == "openai" else "input_schema"
    tools = [
        {"name": tool["name"], "description": tool["description"], schema_name: tool["inputSchema"]}
        for tool in Surface(request.profile).tools()
    ]
    return (
        [{"type": "function", "function": each} for each in tools]
        if request.format == "openai"
        else tools
    )
