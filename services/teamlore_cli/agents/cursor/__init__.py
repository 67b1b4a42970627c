"""Cursor, which gets the MCP server and a rule. Only `ingest` reads its transcripts."""

from typing import TYPE_CHECKING

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents import hook_protocol
from teamlore_cli.agents.spec import AgentSpec, Hooks, Transcripts

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.reader import Reader
    from teamlore_cli.setup.edits import FileEdit


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import edits, guide, json_config

    front_matter = f"---\ndescription: {guide.PURPOSE}\nalwaysApply: true\n---\n"
    rule = f"{front_matter}\n{guide.text(is_captured=False)}"
    return [
        json_config.mcp_server(".cursor/mcp.json"),
        edits.whole_file(".cursor/rules/teamlore.mdc", rule),
    ]


def _readers() -> list[type["Reader"]]:
    from teamlore_cli.agents.cursor.reader import CursorReader

    return [CursorReader]


def _has_cursor_version(payload: JsonObject) -> bool:
    return "cursor_version" in payload


AGENT = AgentSpec(
    id="cursor",
    program="cursor",
    home_folder=".cursor",
    repo_folder=".cursor",
    edits=_edits,
    advice="Cursor gets the MCP server and a rule. Only `teamlore ingest` reads its transcripts.",
    # Cursor can run Claude Code's hooks. It claims those calls here, and acts on none of them.
    hooks=Hooks(
        file=".cursor/hooks.json",
        events={},
        read_input=hook_protocol.read_input,
        write_reply=hook_protocol.write_reply,
        recognises_input=_has_cursor_version,
    ),
    transcripts=Transcripts(folders=["projects"], readers=_readers, subagent_folders=["subagents"]),
)
