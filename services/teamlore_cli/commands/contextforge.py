"""ContextForge's commands. Each flag is an argument of the operation behind it."""

import json
from collections.abc import Callable
from typing import Any

import typer

from teamlore.errors import InvalidRequest
from teamlore_cli.commands.agents import print_result

_OPERATIONS = {
    "agentStart": ("agent_start", "--agent codex --query TEXT"),
    "agentCloseout": ("agent_closeout", "--agent codex --sessionId codex:ID"),
    "workspaceResolve": ("resolve_workspace", "--workspaceKey KEY --query TEXT"),
}
_LISTS = ("relatedScopeKeys",)


def register(app: typer.Typer) -> None:
    passing = {"allow_extra_args": True, "ignore_unknown_options": True}
    for name, (operation, example) in _OPERATIONS.items():
        said = f"Call {operation}, with its arguments as flags: {example}."
        app.command(name, help=said, context_settings=passing)(_command(operation))


def _command(operation: str) -> Callable[[typer.Context], None]:
    def run(context: typer.Context) -> None:
        print_result(operation, _arguments(context.args))

    return run


def _arguments(words: list[str]) -> dict[str, Any]:
    """Values stay text, which the gateway reads as numbers or flags where it expects them."""
    given: dict[str, Any] = {}
    remaining = [word for word in reversed(words) if word != "--json"]
    while remaining:
        if not (flag := remaining.pop()).startswith("--"):
            raise InvalidRequest(f"{json.dumps(flag)} belongs to no flag.")
        name, has_value, value = flag[2:].partition("=")
        if not has_value:
            is_bare = not remaining or remaining[-1].startswith("--")
            value = "true" if is_bare else remaining.pop()
        given[name] = value.split(",") if name in _LISTS else value
    return given
