"""The registry as MCP tool definitions."""

from functools import cache
from typing import NamedTuple, Self, TypedDict

from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore.common.text import one_line
from teamlore.common.tool_schemas import input_schema
from teamlore.errors import InvalidRequest
from teamlore_gateway.registry import OPERATIONS

_MAX_NAME_CHARS = 80
# The tools that may write, but only add: a turn, a job, a note, or a version beside the old one.
LOSE_NOTHING = frozenset(
    """
    append_events append_raw branch_context commit_context cx_deposit cx_store distill_checkpoint
    flag_memory memforge_active_recall memforge_add memforge_feedback memforge_hints memforge_query
    record_event record_lines record_uses remember search set_task submit_audit_job
    submit_distill_job suggest_memory_promotions take_snapshot upsert_session_working_context
    """.split()
)


class ToolDefinition(TypedDict):
    """A tool as MCP lists it."""

    name: str
    description: str
    inputSchema: JsonObject
    annotations: dict[str, bool]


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
    # Unless they are told otherwise, clients take a tool to destroy data and to reach anywhere.
    annotations = {"openWorldHint": False}
    if operation.only_reads:
        annotations["readOnlyHint"] = True
    elif name in LOSE_NOTHING:
        annotations["destructiveHint"] = False
    return ToolDefinition(
        name=name,
        description=operation.description,
        inputSchema=input_schema(operation.request_type, brief=brief),
        annotations=annotations,
    )
