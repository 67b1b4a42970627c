"""The coding agents that teamlore knows, as far as both the client and the gateway need them.

The rest of an agent's description is the module `teamlore_cli.agents.<id>`.
"""

from typing import NamedTuple


class AgentName(NamedTuple):
    # Its sessions are stored as `<id>:<the agent's own session id>`.
    id: str
    # The display name. A search query may name the agent by its first word, such as "Claude".
    title: str
    # True if an event keeps its id when a forked or resumed conversation copies it.
    has_global_event_ids: bool = False
    # True if the title is also a common word in questions about code, such as "cursor".
    is_ordinary_word: bool = False


AGENT_NAMES = (
    AgentName("claude_code", "Claude Code", has_global_event_ids=True),
    AgentName("codex", "Codex"),
    AgentName("gemini_cli", "Gemini CLI"),
    AgentName("copilot_cli", "Copilot CLI"),
    AgentName("opencode", "OpenCode"),
    AgentName("cursor", "Cursor", is_ordinary_word=True),
)


def agent_of_session(session_id: str) -> AgentName | None:
    """Return the agent whose conversation this is, if teamlore knows it."""
    for agent in AGENT_NAMES:
        if session_id.startswith(f"{agent.id}:"):
            return agent
    return None
