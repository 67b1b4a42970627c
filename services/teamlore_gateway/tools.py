"""The registry as MCP tool definitions."""

from functools import cache
from typing import Any, NamedTuple, Self

from teamlore.common.profiles import Profile
from teamlore.common.text import one_line
from teamlore.common.tool_schemas import input_schema
from teamlore.errors import InvalidRequest
from teamlore_gateway.registry import OPERATIONS


class Surface(NamedTuple):
    """A profile only shortens the list. An allowlist also refuses other calls."""

    profile: Profile
    allowlist: tuple[str, ...] = ()

    @classmethod
    def of(cls, profile: str, tools: str | None) -> Self:
        if profile not in set(Profile):
            message = f"There is no such profile. Choose from {', '.join(Profile)}."
            raise InvalidRequest(message, code="unknown_profile")
        if profile == Profile.MARKDOWN:
            message = "These tools work on a checkout. Run `teamlore mcp --profile markdown` in it."
            raise InvalidRequest(message, code="unknown_profile")
        names = tuple(dict.fromkeys((tools or "").replace(",", " ").split()))
        if unknown := [name for name in names if name not in OPERATIONS]:
            message = f"The list of tools names {one_line(unknown[0], 80)!r}, which is no tool."
            raise InvalidRequest(message, code="unknown_tool")
        return cls(Profile(profile), names)

    def tools(self) -> list[dict[str, Any]]:
        names = self.allowlist or [n for n, op in OPERATIONS.items() if self.profile in op.profiles]
        is_default = self == (Profile.AGENT_CORE, ())
        return [_definition(name, is_default) for name in names]


@cache
def _definition(name: str, brief: bool) -> dict[str, Any]:
    operation = OPERATIONS[name]
    return {
        "name": name,
        "description": operation.description,
        "inputSchema": input_schema(operation.request_type, brief=brief),
        **(
            {}
            if operation.writes or operation.may_write
            else {"annotations": {"readOnlyHint": True}}
        ),
    }
