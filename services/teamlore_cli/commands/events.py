"""`teamlore event`, `signals`, `snapshot`, `verify` and `repair`."""

import json
import time
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest
from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.commands.transfer import export
from teamlore_cli.continuity import snapshots
from teamlore_cli.options import HERE, AsJson, Folder, Repo, chosen_repo

Several = Annotated[list[str] | None, typer.Option(help="Repeatable.")]


def event(
    summary: Annotated[str, typer.Option(help="What happened, in a line.")],
    kind: Annotated[str, typer.Option(help="Such as edit, test, decision or risk.")] = "note",
    status: Annotated[str, typer.Option(help="info, success, warning or failure.")] = "info",
    task: str | None = None,
    path: Several = None,
    symbol: Several = None,
    command: Several = None,
    ref: Several = None,
    resolves: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Close the risk [EN].")
    ] = None,
    source: str = "manual",
    payload: Annotated[str, typer.Option(metavar="JSON", help="Any object.")] = "null",
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Add a typed event to the repo's log."""
    try:
        given = {
            "summary": summary,
            "kind": kind,
            "status": status,
            "metadata": json.loads(payload),
        }
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"--payload is not JSON: {error}.", code="invalid_json") from None
    given |= {"task": task, "paths": path, "symbols": symbol, "commands": command, "refs": ref}
    added = Client().call(
        "record_event", given, scopeKey=chosen_repo(repo), resolves=resolves, source=source
    )
    output.result(added, f"Recorded E{added['seq']}.", as_json)


def signals(repo: Repo = None, as_json: AsJson = False) -> None:
    """Show the open risks, recent decisions, and commonest tasks and paths of the log."""
    found = Client().call("get_signals", scopeKey=chosen_repo(repo))
    lines = [
        f"{counted(found['counts']['events'], 'event')}, "
        f"{counted(found['counts']['openRisks'], 'open risk')}."
    ]
    for name, label in (("openRisks", "Open"), ("recentDecisions", "Decided")):
        lines += (
            f"{label}: E{each['seq']} {one_line(each['summary'], 200)}" for each in found[name]
        )
    for name in ("Tasks", "Paths", "Symbols", "Commands"):
        tallies = ", ".join(
            f"{one_line(each['value'], 80)} ({each['count']})" for each in found[f"top{name}"]
        )
        lines += [f"{name}: {tallies}"] * bool(tallies)
    output.result(found, "\n".join(lines), as_json)


def snapshot(
    slug: Annotated[str, typer.Option(help="A short label.")] = "snapshot",
    note: Annotated[str, typer.Option(help="What changed, and why.")] = "",
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Keep a note of a milestone, with the checkout's state."""
    taken = snapshots.take(Client(), str(folder), slug=slug, note=note)
    output.result(taken, taken["text"].rstrip(), as_json)


def verify(
    strict: Annotated[
        bool, typer.Option("--strict", help="Also memories; exit 3 for those.")
    ] = False,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Check the hash chains of the repo's log and sessions. Exit 2 if one is broken."""
    found = Client(timeout=3_600).call("verify_chains", scopeKey=chosen_repo(repo), strict=strict)
    erased = f" ({found['erased']:,} with their text erased)" * bool(found["erased"])
    lines = [
        f"Checked {counted(found['events'], 'event')}{erased} "
        f"in {counted(found['sessions'], 'chain')}.",
        *(f"Broken: {described(each)}" for each in found["broken"]),
        *(
            f"Repaired by {each['by']} on {each['at'][:10]}: {described(each)}"
            for each in found["repairs"]
        ),
        *found["warnings"],
    ]
    output.result(found, "\n".join(lines), as_json)
    raise typer.Exit(2 if found["broken"] else 3 if found["warnings"] else 0)


def repair(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what is broken.")] = False,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Back the store up, and let broken chains go on. The repair is recorded for good."""
    client, scope = Client(timeout=3_600), {"scopeKey": chosen_repo(repo)}
    broken, backup = client.call("verify_chains", scope)["broken"], None
    if broken and not dry_run:
        backup = (
            make_private_directory(home_directory() / "backups")
            / f"export.bak.{time.time_ns()}.jsonl"
        )
        export(backup)
        broken = client.call("repair_chains", scope)
    lines = [f"{'Repaired' if backup else 'Would repair'}: {described(each)}" for each in broken]
    text = (
        "\n".join([*lines, *[f"The backup is {backup}."] * bool(backup)]) or "No chain is broken."
    )
    output.result({"repairs": broken, "backup": backup and str(backup)}, text, as_json)


def described(link: dict[str, Any]) -> str:
    return f"event {link['seq']} of {link['sessionId']} {link['problem']}."
