"""ContextForge's commands. Each flag is an argument of the operation behind it."""

import json
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import typer

from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore_cli.commands.call import call_and_print


class _Command(NamedTuple):
    name: str
    operation: str
    example: str


_COMMANDS = (
    _Command("agentStart", "agent_start", "--agent codex --query TEXT"),
    _Command("agentCloseout", "agent_closeout", "--agent codex --sessionId codex:ID"),
    _Command("workspaceResolve", "resolve_workspace", "--workspaceKey KEY --query TEXT"),
)
# The arguments whose value is a comma-separated list.
_LIST_ARGUMENTS = ("relatedScopeKeys",)


def register(app: typer.Typer) -> None:
    """Add the commands to the command line."""
    for command in _COMMANDS:
        add_command = app.command(
            command.name,
            help=f"Call {command.operation}, with its arguments as flags: {command.example}.",
            # Typer then leaves every flag unparsed, in `context.args`.
            context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        )
        add_command(_make_command_function(command.operation))


def _make_command_function(operation: str) -> Callable[[typer.Context], None]:
    def run(context: typer.Context) -> None:
        call_and_print(operation, _parse_flags(context.args))

    return run


def _parse_flags(words: list[str]) -> JsonObject:
    """Read `--name value`, `--name=value` and a bare `--name`, which means true.

    Values stay strings. The gateway converts them where it expects a number or a boolean.
    """
    arguments: JsonObject = {}
    # The output is always JSON, so --json is accepted and ignored.
    remaining = deque(word for word in words if word != "--json")
    while remaining:
        flag = remaining.popleft()
        if not flag.startswith("--"):
            raise InvalidRequest(f"{json.dumps(flag)} belongs to no flag.")
        name = flag.removeprefix("--")
        if "=" in name:
            name, value = name.split("=", maxsplit=1)
        elif remaining and not remaining[0].startswith("--"):
            value = remaining.popleft()
        else:
            value = "true"
        arguments[name] = value.split(",") if name in _LIST_ARGUMENTS else value
    return arguments
