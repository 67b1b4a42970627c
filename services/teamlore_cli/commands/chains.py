"""`teamlore verify` and `teamlore repair`: the hash chains of a repo's log and sessions."""

import time
from pathlib import Path
from typing import Annotated

import typer

from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.commands.transfer import export
from teamlore_cli.options import AsJson, Repo, chosen_repo
from teamlore_cli.replies import Repair, Verification
from teamlore_cli.wording import day_of, describe_broken_link

EXIT_BROKEN_CHAIN = 2
_EXIT_WARNINGS = 3
# Long, because the gateway reads every event of the repo.
_TIMEOUT_SECONDS = 3_600


def verify(
    strict: Annotated[
        bool, typer.Option("--strict", help="Also memories; exit 3 for those.")
    ] = False,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Check the hash chains of the repo's log and sessions. Exit 2 if one is broken."""
    client = CommandClient(timeout=_TIMEOUT_SECONDS)
    result: Verification = client.call("verify_chains", scopeKey=chosen_repo(repo), strict=strict)
    output.result(result, _describe_verification(result), as_json)
    if result["broken"]:
        raise typer.Exit(EXIT_BROKEN_CHAIN)
    if result["warnings"]:
        raise typer.Exit(_EXIT_WARNINGS)


def repair(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what is broken.")] = False,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Back the store up, and let broken chains go on. The repair is recorded for good."""
    client = CommandClient(timeout=_TIMEOUT_SECONDS)
    repo_key = chosen_repo(repo)
    verification: Verification = client.call("verify_chains", scopeKey=repo_key)
    broken = verification["broken"]
    if dry_run or not broken:
        lines = [f"Would repair: {describe_broken_link(link)}" for link in broken]
        text = "\n".join(lines) or "No chain is broken."
        output.result({"repairs": broken, "backup": None}, text, as_json)
        return

    backup = _back_up()
    repairs: list[Repair] = client.call("repair_chains", scopeKey=repo_key)
    lines = [f"Repaired: {describe_broken_link(link)}" for link in repairs]
    lines.append(f"The backup is {backup}.")
    output.result({"repairs": repairs, "backup": str(backup)}, "\n".join(lines), as_json)


def _describe_verification(result: Verification) -> str:
    events = counted(result["events"], "event")
    if result["erased"]:
        events += f" ({result['erased']:,} erased, or replaced by a newer copy)"
    lines = [f"Checked {events} in {counted(result['sessions'], 'chain')}."]
    for link in result["broken"]:
        lines.append(f"Broken: {describe_broken_link(link)}")
    for past_repair in result["repairs"]:
        who_and_when = f"{past_repair['by']} on {day_of(past_repair['at'])}"
        lines.append(f"Repaired by {who_and_when}: {describe_broken_link(past_repair)}")
    lines.extend(result["warnings"])
    return "\n".join(lines)


def _back_up() -> Path:
    folder = make_private_directory(home_directory() / "backups")
    backup = folder / f"export.bak.{time.time_ns()}.jsonl"
    export(backup)
    return backup
