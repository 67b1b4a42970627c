"""OpenCode."""

from typing import TYPE_CHECKING

from teamlore_cli.agents.spec import AgentSpec

if TYPE_CHECKING:
    from teamlore_cli.setup.edits import FileEdit


def _edits() -> list["FileEdit"]:
    from teamlore_cli.setup import guide

    return [guide.skill(".agents/skills/teamlore/SKILL.md")]


AGENT = AgentSpec(
    id="opencode",
    program="opencode",
    home_folder=".local/share/opencode",
    repo_folder=".opencode",
    edits=_edits,
    advice="OpenCode gets the skill.",
)
