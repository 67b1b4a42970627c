"""`teamlore purge`."""

import shutil
import sys
from typing import Annotated, TypedDict

import typer

from teamlore import InvalidRequest
from teamlore_cli import output
from teamlore_cli.capture.spool import Spool
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope
from teamlore_cli.wording import list_counts

_RECORD_KINDS = ("sessions", "events", "checkpoints", "proposals", "memories", "vectors", "replies")


class PurgeResult(TypedDict):
    """What was erased, or would be. It also has a count under each name in `_RECORD_KINDS`."""

    dryRun: bool
    flaggedMemoryKeys: list[str]
    warnings: list[str]


def purge(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Such as codex:ID.")] = None,
    memory: Annotated[str | None, typer.Option(metavar="KEY", help="With its history.")] = None,
    everything: Annotated[bool, typer.Option("--scope", help="All that the repo holds.")] = False,
    repo: Repo = None,
    shared: Shared = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a session, a memory or a scope for good, after showing what would go."""
    operation, target = _chosen_operation(session, memory, everything)
    client = CommandClient()
    scope = chosen_scope(repo, shared)

    # A dry run comes first, to show what would be erased.
    result: PurgeResult = client.call(operation, scope | target, dryRun=True)
    if not as_json:
        _preview(result, scope.get("scopeKey", "the shared scope"))
    if yes or _is_confirmed(as_json):
        result = client.call(operation, scope | target, dryRun=False)
        # A cached briefing may quote what was erased.
        shutil.rmtree(Spool().folder / "briefings", ignore_errors=True)

    text = "Nothing was erased. Pass --yes to erase." if result["dryRun"] else "Erased."
    output.result(result, text, as_json)
    for warning in result["warnings"]:
        output.warn(warning)


def _chosen_operation(
    session: str | None, memory: str | None, everything: bool
) -> tuple[str, dict[str, str]]:
    """Return the operation that the options ask for, and the arguments that name its target."""
    choices = []
    if session:
        choices.append(("purge_session", {"sessionId": session}))
    if memory:
        choices.append(("purge_memory", {"key": memory}))
    if everything:
        choices.append(("purge_scope", {}))
    if len(choices) != 1:
        raise InvalidRequest("Give one of --session ID, --memory KEY and --scope.")
    return choices[0]


def _preview(result: PurgeResult, scope_name: str) -> None:
    kinds = [kind for kind in _RECORD_KINDS if result.get(kind)]
    counts = list_counts(result, kinds) or "nothing"
    output.say(f"In {scope_name} this erases {counts}.")
    if result["flaggedMemoryKeys"]:
        keys = ", ".join(result["flaggedMemoryKeys"])
        output.say(f"These reviewed memories cite it. They stay, flagged for review: {keys}")


def _is_confirmed(as_json: bool) -> bool:
    """Ask for confirmation. With --json or without a terminal, the answer is no."""
    if as_json or not sys.stdin.isatty():
        return False
    return typer.confirm("Erase it for good?")
