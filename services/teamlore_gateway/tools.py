"""The registry as MCP tool definitions."""

from functools import cache
from typing import NamedTuple, NotRequired, Self, TypedDict

from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore.common.text import one_line
from teamlore.common.tool_schemas import input_schema
from teamlore.errors import InvalidRequest
from teamlore_gateway.registry import OPERATIONS

_MAX_NAME_CHARS = 80


class ToolDefinition(TypedDict):
    """A tool as MCP lists it."""

    name: str
    description: str
    inputSchema: JsonObject
    annotations: NotRequired[dict[str, bool]]


class ToolSet(NamedTuple):
    """The tools that one MCP server offers.

    A profile only decides which tools are listed. An allowlist also blocks calls to other tools.
    """

    profile: Profile
    allowlist: tuple[str, ...] = ()

    @classmethod
    def of(cls, profile: str, tools: str | None) -> Self:
        """Validate a profile's name and an optional allowlist, such as "search, remember"."""
        if profile not in set(Profile):
            message = f"There is no such profile. Choose from {', '.join(Profile)}."
            raise InvalidRequest(message, code="unknown_profile")
        if profile == Profile.MARKDOWN:
            message = "These tools work on a checkout. Run `teamlore mcp --profile markdown` in it."
            raise InvalidRequest(message, code="unknown_profile")
        names = (tools or "").replace(",", " ").split()
        for name in names:
            if name not in OPERATIONS:
                shown_name = one_line(name, _MAX_NAME_CHARS)
                message = f"The list of tools names {shown_name!r}, which is no tool."
                raise InvalidRequest(message, code="unknown_tool")
        unique_names = tuple(dict.fromkeys(names))
        return cls(Profile(profile), unique_names)

    def tools(self) -> list[ToolDefinition]:
        if self.allowlist:
            return [_definition(name, brief=False) for name in self.allowlist]
        # Every agent pays for these lists in tokens, so they leave out the rare arguments.
        brief = self.profile in (Profile.AGENT_CORE, Profile.ESSENTIAL)
        return [
            _definition(name, brief=brief)
            for name, operation in sorted(OPERATIONS.items())
            if self.profile in operation.profiles
        ]


@cache
def _definition(name: str, *, brief: bool) -> ToolDefinition:
    operation = OPERATIONS[name]
    definition = ToolDefinition(
        name=name,
        description=operation.description,
        inputSchema=input_schema(operation.request_type, brief=brief),
    )
    if operation.only_reads:
        definition["annotations"] = {"readOnlyHint": True}
    return definition
