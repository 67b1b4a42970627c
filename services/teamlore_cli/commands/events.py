"""`teamlore event`, `signals` and `snapshot`: the repo's log."""

import json
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.continuity import snapshots
from teamlore_cli.options import HERE, AsJson, Folder, Repeatable, Repo, chosen_repo
from teamlore_cli.replies import LoggedEvent, Signals, Tally

_MAX_SUMMARY_CHARS = 200
_MAX_VALUE_CHARS = 80


def event(
    summary: Annotated[str, typer.Option(help="What happened, in a line.")],
    kind: Annotated[str, typer.Option(help="Such as edit, test, decision or risk.")] = "note",
    status: Annotated[str, typer.Option(help="info, success, warning or failure.")] = "info",
    task: Annotated[str | None, typer.Option(help="The task that it belongs to.")] = None,
    path: Repeatable = None,
    symbol: Repeatable = None,
    command: Repeatable = None,
    ref: Repeatable = None,
    resolves: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Close the risk [EN].")
    ] = None,
    source: Annotated[str, typer.Option(help="What recorded it.")] = "manual",
    payload: Annotated[str, typer.Option(metavar="JSON", help="Any object.")] = "null",
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Add a typed event to the repo's log."""
    try:
        metadata = json.loads(payload)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"--payload is not JSON: {error}.", code="invalid_json") from None
    recorded: LoggedEvent = CommandClient().call(
        "record_event",
        summary=summary,
        kind=kind,
        status=status,
        metadata=metadata,
        task=task,
        paths=path,
        symbols=symbol,
        commands=command,
        refs=ref,
        scopeKey=chosen_repo(repo),
        resolves=resolves,
        source=source,
    )
    output.result(recorded, f"Recorded E{recorded['seq']}.", as_json)


def signals(repo: Repo = None, as_json: AsJson = False) -> None:
    """Show the open risks, recent decisions, and commonest tasks and paths of the log."""
    reply: Signals = CommandClient().call("get_signals", scopeKey=chosen_repo(repo))
    output.result(reply, _describe_signals(reply), as_json)


def snapshot(
    slug: Annotated[str, typer.Option(help="A short label.")] = "snapshot",
    note: Annotated[str, typer.Option(help="What changed, and why.")] = "",
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Keep a note of a milestone, with the checkout's state."""
    saved = snapshots.take(CommandClient(), str(folder), slug=slug, note=note)
    output.result(saved, saved["text"].rstrip(), as_json)


def _describe_signals(reply: Signals) -> str:
    counts = reply["counts"]
    lines = [f"{counted(counts['events'], 'event')}, {counted(counts['openRisks'], 'open risk')}."]
    if not counts["events"]:
        lines.append("`teamlore event --summary TEXT` adds one.")
    for risk in reply["openRisks"]:
        lines.append(f"Open: {_describe_event(risk)}")
    for decision in reply["recentDecisions"]:
        lines.append(f"Decided: {_describe_event(decision)}")
    tallies_by_label = {
        "Tasks": reply["topTasks"],
        "Paths": reply["topPaths"],
        "Symbols": reply["topSymbols"],
        "Commands": reply["topCommands"],
    }
    for label, tallies in tallies_by_label.items():
        if tallies:
            listing = ", ".join(_describe_tally(tally) for tally in tallies)
            lines.append(f"{label}: {listing}")
    return "\n".join(lines)


def _describe_event(logged: LoggedEvent) -> str:
    return f"E{logged['seq']} {one_line(logged['summary'], _MAX_SUMMARY_CHARS)}"


def _describe_tally(tally: Tally) -> str:
    return f"{one_line(tally['value'], _MAX_VALUE_CHARS)} ({tally['count']})"
