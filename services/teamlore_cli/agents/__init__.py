"""The coding agents that teamlore works with.

Each is a module or package here, named by its id in `teamlore.common.agent_names`, whose `AGENT`
describes it. No other code names an agent, except `capture/tool_calls.py`, for speed.
"""

import importlib

from teamlore.common import agent_names
from teamlore_cli.agents.spec import AgentSpec


def all_agents() -> list[AgentSpec]:
    return [_load(name.id) for name in agent_names.AGENT_NAMES]


def find_agent(name: str) -> AgentSpec | None:
    """Return the agent with this id or `--agent` value, without loading any other."""
    agent_id = name.replace("-", "_")
    if any(known.id == agent_id for known in agent_names.AGENT_NAMES):
        return _load(agent_id)
    return None


def titles_with_transcripts(conjunction: str) -> str:
    """Name the agents whose transcripts can be read, as in "A, B and C"."""
    *titles, last_title = [agent.title for agent in all_agents() if agent.transcripts]
    if not titles:
        return last_title
    return f"{', '.join(titles)} {conjunction} {last_title}"


def _load(agent_id: str) -> AgentSpec:
    agent: AgentSpec = importlib.import_module(f"{__name__}.{agent_id}").AGENT
    return agent
