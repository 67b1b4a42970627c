"""The model names that run an installed coding agent, under its owner's login."""

import os
from typing import NamedTuple

DEFAULT_CALLS_PER_DAY = 50


class AgentModel(NamedTuple):
    name: str
    title: str
    program: str
    login_command: str


CLAUDE_CODE = AgentModel("agent/claude-code", "Claude Code", "claude", "claude auth login")
CODEX = AgentModel("agent/codex", "Codex", "codex", "codex login")
AGENT_MODELS = {agent.name: agent for agent in (CLAUDE_CODE, CODEX)}


def search_path(agent_path: str | None) -> str:
    """Return the PATH that an agent is found on and runs with, given TEAMLORE_AGENT_PATH."""
    path = os.environ.get("PATH") or os.defpath
    if agent_path:
        return agent_path + os.pathsep + path
    return path
