"""The `markdown` profile, whose tools work on the checkout's files and need no gateway."""

from functools import cached_property
from typing import TYPE_CHECKING

from teamlore import InvalidRequest
from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile, instructions
from teamlore_cli.mcp_server import catalog
from teamlore_cli.mcp_server.toolset import Toolset, no_such_tool

if TYPE_CHECKING:
    from teamlore_cli.notes.tools import NotesTools


class MarkdownTools(Toolset):
    """Offers the tools that the allowlist names, or else all of them."""

    instructions = instructions(Profile.MARKDOWN)

    def __init__(self, allowlist: list[str]) -> None:
        known = catalog.tools_in(Profile.MARKDOWN)
        names = [_tool_name(name) for name in allowlist] or list(known)
        for name in names:
            if name not in known:
                raise InvalidRequest(f"This profile has no tool {name!r}.", code="unknown_tool")
        self._tools = {name: known[name] for name in names}

    def tools(self) -> list[JsonObject]:
        return list(self._tools.values())

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        name = _tool_name(name)
        if name not in self._tools:
            raise no_such_tool()
        return self._notes.call(name, arguments)

    @cached_property
    def _notes(self) -> "NotesTools":
        # It imports pydantic, which is too slow for the start.
        from teamlore_cli.notes.tools import NotesTools

        return NotesTools()


def _tool_name(name: str) -> str:
    """Accept agent-memory's `memory.status` too. Ours use `_`, since some clients refuse dots."""
    return name.replace(".", "_")
