"""The coding agents that teamlore knows, as far as both the client and the gateway need them.

The rest of an agent's description is the module `teamlore_cli.agents.<id>`.
"""

from typing import NamedTuple


class AgentName(NamedTuple):
    # Its sessions are stored as `<id>:<the agent's own session id>`.
    id: str
    # What people call it. A question may name the agent by the first word.
    title: str
    # Its event ids are unique across sessions, so a fork or a resumed conversation repeats them.
    has_global_event_ids: bool = False
    # In a question about code, the first word of its title usually means something else.
    is_ordinary_word: bool = False


AGENT_NAMES = (
    AgentName("claude_code", "Claude Code", has_global_event_ids=True),
    AgentName("codex", "Codex"),
    AgentName("cursor", "Cursor", is_ordinary_word=True),
)


def agent_of_session(session_id: str) -> AgentName | None:
    """Return the agent whose conversation this is, if teamlore knows it."""
    for agent in AGENT_NAMES:
        if session_id.startswith(f"{agent.id}:"):
            return agent
    return None
