"""Which agents a person has, and which of them a repo is set up for."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from teamlore.local import checkout
from teamlore_cli.agents import all_agents
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.setup import presence
from teamlore_cli.setup.changes import plan_changes
from teamlore_cli.setup.edits import FileEdit


def agents_in_use(root: Path) -> list[AgentSpec]:
    """List the agents that are installed, or that have settings in the repo."""
    return [agent for agent in all_agents() if _is_in_use(agent, root)]


def is_set_up_for(agent: AgentSpec, root: Path) -> bool:
    if agent.is_captured:
        return presence.has_hooks(agent, root)
    return bool(plan_changes(root, agent.edits(), remove=True).changes)


def main_checkout(root: Path) -> Path:
    """Return the checkout that a linked worktree belongs to, or else `root` itself."""
    git_directory = Path(checkout.common_git_directory(str(root)) or root)
    return git_directory.parent if git_directory.name == ".git" else root


def edits_of(agents: Sequence[AgentSpec]) -> list[FileEdit]:
    edits: list[FileEdit] = []
    for agent in agents:
        edits += agent.edits()
    return edits


def removable_edits(agents: Sequence[AgentSpec], root: Path) -> list[FileEdit]:
    """List the agents' edits, except in files that another agent, which stays set up, needs."""
    staying = [
        agent for agent in all_agents() if agent not in agents and is_set_up_for(agent, root)
    ]
    # Real paths, because agents can share a file through a symbolic link.
    needed = {os.path.realpath(root / edit.path) for edit in edits_of(staying)}
    return [edit for edit in edits_of(agents) if os.path.realpath(root / edit.path) not in needed]


def _is_in_use(agent: AgentSpec, root: Path) -> bool:
    if agent.home.is_dir() or (root / agent.repo_folder).is_dir():
        return True
    return shutil.which(agent.program) is not None
