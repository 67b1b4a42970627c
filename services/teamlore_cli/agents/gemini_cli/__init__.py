"""Gemini CLI."""

from typing import TYPE_CHECKING

from teamlore_cli.agents.spec import AgentSpec

if TYPE_CHECKING:
    from teamlore_cli.setup.edits import FileEdit


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import guide

    return [guide.skill(".agents/skills/teamlore/SKILL.md")]


AGENT = AgentSpec(
    id="gemini_cli",
    program="gemini",
    home_folder=".gemini",
    repo_folder=".gemini",
    edits=_edits,
    advice="Gemini CLI gets the skill.",
)
