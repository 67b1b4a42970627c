"""The teamlore commands that go into an agent's configuration, and how to recognise them."""

import re
import shlex

from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.program import EXTEND_PATH
from teamlore_cli.setup.presence import calls_our_hook

SERVER_NAME = "teamlore"
# When an agent may kill a hook. A hook keeps to a far shorter limit by itself, but on a busy
# machine Python may need seconds just to start.
HOOK_TIMEOUT_SECONDS = 15

# Ends a hook's command, so that it is silent for a teammate who has no teamlore.
_IGNORE_FAILURE = "2>/dev/null || true"
# A whole command from `hook_commands`, for any agent. The first release wrote `teamlore hook Stop`
# or `/usr/bin/python3 -m teamlore_cli hook Stop`, with nothing around it.
_HOOK_COMMAND = re.compile(
    rf"""
    (?: {re.escape(EXTEND_PATH)} [ ] )?
    (?: teamlore | (?: '[^']+' | \S+ ) [ ]-m[ ]teamlore_cli )  # The program, or a Python
    [ ]hook[ ]
    (?: [\w@%+=:,./-]+ | '[^']+' )  # The event, bare or quoted, as `shlex.join` writes it
    (?: [ ]--agent[ ][\w-]+ )?
    (?: [ ] {re.escape(_IGNORE_FAILURE)} )?
    """,
    re.VERBOSE,
)
# The entries of earlier releases, which `setup` replaces.
_FORMER_SERVERS = (
    {"command": "teamlore", "args": ["mcp"]},
    {"command": "sh", "args": ["-c", f"{EXTEND_PATH} exec teamlore mcp"]},
)


def hook_commands(agent: AgentSpec) -> dict[str, str]:
    """Return the shell command for each of the agent's events, keyed by event name."""
    if agent.hooks is None:
        return {}
    options = [] if agent.hooks.is_default else ["--agent", agent.option]
    return {
        event: f"{EXTEND_PATH} teamlore hook {shlex.join([event, *options])} {_IGNORE_FAILURE}"
        for event in agent.hooks.events
    }


def matcher(agent: AgentSpec, event: str) -> JsonObject:
    """Return the setting that limits an event's hook to some tools. Most events have none."""
    if agent.hooks is None or event not in agent.hooks.matchers:
        return {}
    return {"matcher": agent.hooks.matchers[event]}


def is_our_hook(command: str) -> bool:
    return bool(_HOOK_COMMAND.fullmatch(command))


def wraps_our_hook(command: str) -> bool:
    """Say whether this is a command of the user's own that runs our hook among other things."""
    return calls_our_hook(command) and not is_our_hook(command)


def mcp_command() -> list[str]:
    """Return the program and the arguments that start `teamlore mcp`."""
    return ["sh", "-c", f"{EXTEND_PATH} exec teamlore mcp --profile {Profile.ESSENTIAL}"]


def mcp_server() -> JsonObject:
    """Return the configuration entry that makes an agent start `teamlore mcp`."""
    command, *arguments = mcp_command()
    return {"command": command, "args": arguments}


def is_our_server(entry: object) -> bool:
    """Say whether some release of teamlore made this entry, and nobody has adjusted it."""
    if not isinstance(entry, dict) or entry.keys() != {"command", "args"}:
        return False
    if entry["args"] == ["-m", "teamlore_cli", "mcp"]:
        return True
    return entry == mcp_server() or entry in _FORMER_SERVERS
