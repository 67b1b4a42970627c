"""The teamlore commands that go into an agent's configuration, and how to recognise them."""

import re
import shlex

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.program import program

SERVER_NAME = "teamlore"

# A whole command from `hook_commands`, for any agent and from any machine. For example,
# `teamlore hook Stop` or `/usr/bin/python3 -m teamlore_cli hook turn.end --agent acme`.
_HOOK_COMMAND = re.compile(
    r"""
    (?: teamlore | (?: '[^']+' | \S+ ) [ ]-m[ ]teamlore_cli )  # The program, or a Python
    [ ]hook[ ]
    (?: [\w@%+=:,./-]+ | '[^']+' )  # The event, bare or quoted, as `shlex.join` writes it
    (?: [ ]--agent[ ][\w-]+ )?
    """,
    re.VERBOSE,
)
# Anywhere in a longer command, such as `./lint.sh; teamlore hook Stop`.
_HOOK_CALL = re.compile(r"teamlore(?:_cli)?['\"]? hook '?\w")


def hook_commands(agent: AgentSpec) -> dict[str, str]:
    """Return the shell command for each of the agent's events, keyed by event name."""
    if agent.hooks is None:
        return {}
    flags = [] if agent.hooks.is_default else ["--agent", agent.option]
    return {event: shlex.join([*program(), "hook", event, *flags]) for event in agent.hooks.events}


def is_our_hook(command: str) -> bool:
    return bool(_HOOK_COMMAND.fullmatch(command))


def wraps_our_hook(command: str) -> bool:
    """Say whether this is a command of the user's own that runs our hook among other things."""
    return bool(_HOOK_CALL.search(command)) and not is_our_hook(command)


def mcp_server() -> JsonObject:
    """Return the configuration entry that makes an agent start `teamlore mcp`."""
    command, *arguments = program()
    return {"command": command, "args": [*arguments, "mcp"]}


def is_our_server(entry: object) -> bool:
    """Say whether `mcp_server` made this entry, on any machine, and nobody has adjusted it."""
    if not isinstance(entry, dict) or entry.keys() != {"command", "args"}:
        return False
    if entry["args"] == ["-m", "teamlore_cli", "mcp"]:
        return True
    return entry == {"command": "teamlore", "args": ["mcp"]}
