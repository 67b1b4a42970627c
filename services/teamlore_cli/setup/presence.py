"""Whether a checkout has been set up. The plugin's hooks ask this, so it starts no git."""

import re
from pathlib import Path

from teamlore_cli.agents import all_agents
from teamlore_cli.agents.spec import AgentSpec

# Anywhere in a longer text, such as `./lint.sh; teamlore hook Stop`.
_HOOK_CALL = re.compile(r"teamlore(?:_cli)?['\"]? hook ")


def is_set_up(folder: Path) -> bool:
    """Say whether the checkout around an absolute folder has teamlore's hooks for any agent."""
    for root in (folder, *folder.parents):
        if (root / ".git").exists():
            return any(has_hooks(agent, root) for agent in all_agents())
    return False


def has_hooks(agent: AgentSpec, root: Path) -> bool:
    """Say whether the agent's hooks in this checkout call teamlore."""
    if agent.hooks is None:
        return False
    try:
        text = (root / agent.hooks.file).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    return calls_our_hook(text)


def calls_our_hook(text: str) -> bool:
    return bool(_HOOK_CALL.search(text))
