"""Copilot CLI."""

from typing import TYPE_CHECKING

from teamlore_cli.agents.spec import AgentSpec

if TYPE_CHECKING:
    from teamlore_cli.setup.edits import FileEdit


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import guide

    return [guide.skill(".agents/skills/teamlore/SKILL.md")]


AGENT = AgentSpec(
    id="copilot_cli",
    program="copilot",
    home_folder=".copilot",
    repo_folder=".github/hooks",
    edits=_edits,
    advice="Copilot CLI gets the skill.",
)
