"""Edits for the JSON layouts of hooks and MCP servers that several agents share.

Hooks are listed in groups: `{"hooks": {EVENT: [{"matcher": ..., "hooks": [{"command": ...}]}]}}`.
Servers are listed by name: `{"mcpServers": {NAME: {"command": ..., "args": [...]}}}`.
"""

from collections.abc import Mapping
from typing import Any

from teamlore.common.json_types import JsonObject
from teamlore_cli.agents.spec import AgentSpec
from teamlore_cli.setup import commands
from teamlore_cli.setup.commands import SERVER_NAME
from teamlore_cli.setup.edits import FileEdit
from teamlore_cli.setup.json_files import json_edit, list_in, object_in, set_or_remove


def hooks(
    path: str,
    agent: AgentSpec,
    *,
    timeout: int,
    timeouts_by_event: Mapping[str, int] | None = None,
) -> FileEdit:
    """Register a hook for each of the agent's events. Timeouts are in the agent's own unit."""
    timeouts = timeouts_by_event or {}
    groups_by_event = {}
    for event, command in commands.hook_commands(agent).items():
        hook = {"type": "command", "command": command, "timeout": timeouts.get(event, timeout)}
        groups_by_event[event] = commands.matcher(agent, event) | {"hooks": [hook]}
    return FileEdit(
        path,
        add=json_edit(lambda settings: _set_hooks(settings, groups_by_event)),
        remove=json_edit(lambda settings: _set_hooks(settings, {})),
    )


def mcp_server(path: str) -> FileEdit:
    """Register the MCP server, unless the user has written or adjusted an entry of its name."""
    server = commands.mcp_server()
    return FileEdit(
        path,
        add=json_edit(lambda settings: _set_server(settings, server)),
        remove=json_edit(lambda settings: _set_server(settings, None)),
    )


def _set_server(settings: JsonObject, server: JsonObject | None) -> None:
    servers = object_in(settings, "mcpServers")
    if SERVER_NAME in servers and not commands.is_our_server(servers[SERVER_NAME]):
        return
    set_or_remove(servers, SERVER_NAME, server)
    set_or_remove(settings, "mcpServers", servers)


def _set_hooks(settings: JsonObject, groups_by_event: Mapping[str, JsonObject]) -> None:
    """Add these hooks, and remove any other teamlore hooks. The user's own hooks stay."""
    events = object_in(settings, "hooks")
    for event, groups in list(events.items()):
        if event not in groups_by_event and isinstance(groups, list):
            _set_hook(events, event, None)
    for event, group in groups_by_event.items():
        _set_hook(events, event, group)
    set_or_remove(settings, "hooks", events)


def _set_hook(events: JsonObject, event: str, our_group: JsonObject | None) -> None:
    """Make this group hold the event's only teamlore hook. With None, remove teamlore's hooks."""
    groups = list_in(events, event)
    present_commands = _commands_in(groups)
    if any(commands.wraps_our_hook(command) for command in present_commands):
        # One of the user's commands already runs our hook, so ours would run it twice.
        our_group = None

    our_commands = [command for command in present_commands if commands.is_our_hook(command)]
    wanted_commands = _commands_in([our_group])
    # Only commands are compared, so that a user's change to our hook, such as its timeout, is kept.
    if our_commands == wanted_commands:
        return

    groups = _without_our_hooks(groups)
    if our_group:
        groups.append(our_group)
    set_or_remove(events, event, groups)


def _without_our_hooks(groups: list[Any]) -> list[Any]:
    """Remove our hooks from the groups, and drop any group that this empties."""
    remaining_groups = []
    for group in groups:
        entries = _entries_of(group)
        remaining = [entry for entry in entries if not commands.is_our_hook(_command_of(entry))]
        if len(remaining) == len(entries):
            remaining_groups.append(group)
        elif remaining:
            remaining_groups.append(group | {"hooks": remaining})
    return remaining_groups


def _commands_in(groups: list[Any]) -> list[str]:
    present_commands = []
    for group in groups:
        present_commands += [_command_of(entry) for entry in _entries_of(group)]
    return present_commands


def _entries_of(group: object) -> list[Any]:
    entries = group.get("hooks") if isinstance(group, dict) else None
    return entries if isinstance(entries, list) else []


def _command_of(entry: object) -> str:
    return str(entry.get("command")) if isinstance(entry, dict) else ""
