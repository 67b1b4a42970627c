"""`teamlore purge`."""

import shutil
import sys
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.capture.spool import Spool
from teamlore_cli.options import AsJson, Repo, Shared, chosen_scope

_NOUNS = {
    "sessions": ("session", None),
    "events": ("turn", None),
    "checkpoints": ("checkpoint", None),
    "proposals": ("proposal", None),
    "memories": ("memory", "memories"),
    "vectors": ("vector", None),
    "replies": ("model reply", "model replies"),
}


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
    if bool(session) + bool(memory) + everything != 1:
        raise InvalidRequest("Give one of --session ID, --memory KEY and --scope.")
    operation = "purge_scope" if everything else "purge_session" if session else "purge_memory"
    client, scope = Client(), chosen_scope(repo, shared)
    arguments = {
        **scope,
        **({} if everything else {"sessionId": session} if session else {"key": memory}),
    }
    result = client.call(operation, arguments, dryRun=True)
    can_ask = sys.stdin.isatty() and not as_json
    if not as_json:
        _report(f"In {scope.get('scopeKey', 'the shared scope')} this erases", result)
    if yes or (can_ask and typer.confirm("Erase it for good?")):
        result = client.call(operation, arguments, dryRun=False)
        shutil.rmtree(Spool().folder / "briefings", ignore_errors=True)
    if as_json:
        output.print_json(result)
    else:
        output.say("Nothing was erased. Pass --yes to erase." if result["dryRun"] else "Erased.")
    for warning in result["warnings"]:
        output.warn(warning)


def _report(lead: str, result: dict[str, Any]) -> None:
    listed = ", ".join(counted(result[name], *_NOUNS[name]) for name in _NOUNS if result[name])
    output.say(f"{lead} {listed or 'nothing'}.")
    if keys := result["flaggedMemoryKeys"]:
        output.say(
            f"These reviewed memories cite it. They stay, flagged for review: {', '.join(keys)}"
        )
