"""Cursor, which gets the MCP server and a rule. Its conversations are not captured."""

from typing import TYPE_CHECKING

from teamlore_cli.agents.spec import AgentSpec

if TYPE_CHECKING:
    from teamlore_cli.setup.edits import FileEdit


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import edits, guide, json_config

    front_matter = f"---\ndescription: {guide.PURPOSE}\nalwaysApply: true\n---\n"
    rule = f"{front_matter}\n{guide.text(is_captured=False)}"
    return [
        json_config.mcp_server(".cursor/mcp.json"),
        edits.whole_file(".cursor/rules/teamlore.mdc", rule),
    ]


AGENT = AgentSpec(
    id="cursor",
    program="cursor",
    home_folder=".cursor",
    repo_folder=".cursor",
    edits=_edits,
    advice="Cursor gets the MCP server and a rule. Its conversations are not captured.",
)
