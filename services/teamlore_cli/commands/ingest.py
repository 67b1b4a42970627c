"""`teamlore ingest`."""

import contextlib
import os
import platform
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from teamlore import Client, InvalidRequest, TeamloreError
from teamlore.common.money import dollars
from teamlore.common.text import counted, storable
from teamlore.ids import canonical_json, digest
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.capture import briefings
from teamlore_cli.capture.spool import Spool
from teamlore_cli.commands import batch
from teamlore_cli.options import AsJson, optional_repo, parse_usd
from teamlore_cli.waiting import wait_for_batch, wait_for_jobs

if TYPE_CHECKING:
    from teamlore_cli.capture.transcripts.survey import Workload
    from teamlore_cli.capture.transcripts.upload import FileReport

_SKIPS = {
    "damaged_lines": "damaged line",
    "oversized_lines": "oversized line",
    "unfinished_lines": "unfinished last line",
    "unknown_records": "unknown record",
    "images": "image",
    "subagent_files": "subagent file",
}


def ingest(
    paths: Annotated[
        list[Path], typer.Argument(help="Transcripts, or folders that hold them.", readable=False)
    ],
    repo: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="File everything here. Default: each transcript's own repo."
        ),
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="USD", help="Run as a batch that spends at most this.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would cost.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when the jobs are done or parked.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Then keep reading what is added, until interrupted.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read Claude Code and Codex transcripts, and distill them to their end."""
    from teamlore_cli.capture.transcripts.discovery import discover
    from teamlore_cli.capture.transcripts.survey import Workload, last_active, parents_first
    from teamlore_cli.capture.transcripts.upload import Uploader
    from teamlore_cli.capture.transcripts.watching import Watcher

    if watch and (dry_run or as_json):
        raise InvalidRequest("--watch cannot go with --dry-run or --json.")
    client, found, key = Client(), discover(paths), optional_repo(repo)
    watcher = Watcher(paths, found.files if watch else [])
    cap, batch_id, workload = None if budget is None else parse_usd(budget), None, Workload()
    if cap is not None and not dry_run:
        batch_id = client.call("create_batch", budgetUsd=cap, key=_batch_key(paths, key))["id"]
        # Jobs start while the upload goes on, so the order of files decides what the budget buys.
        found.files.sort(key=last_active, reverse=True)
    uploader = Uploader(key, batch_id)
    reports = _read(
        parents_first(found.files),
        (lambda path, _: uploader.survey(path, workload)) if dry_run else uploader.upload,
    )
    skipped = sum(
        (Counter(r.skipped) for r in reports), Counter(subagent_files=found.subagent_files)
    )
    named = set(map(str, paths))
    result: dict[str, Any] = {
        "added": sum(report.added for report in reports),
        "duplicates": sum(report.duplicates for report in reports),
        "repos": sorted({report.repo for report in reports if report.repo}),
        "skipped": dict(+skipped),
        # A folder may hold hundreds of subagents' files, so those are only counted.
        "warnings": found.warnings
        + [
            report.warning
            for report in reports
            if report.warning and (report.path in named or "subagent_files" not in report.skipped)
        ],
        "errors": found.errors + [report.error for report in reports if report.error],
        "files": [report.as_json() for report in reports],
    }
    for warning in result["warnings"]:
        output.warn(warning)
    for error in result["errors"]:
        output.warn(error, "error")
    if not as_json:
        _summarise(reports, skipped)
    if dry_run:
        result["estimate"] = _estimate(client, workload, quiet=as_json)
    elif batch_id:
        result["batch"] = (
            wait_for_batch(client, batch_id) if wait else client.call("get_batch", batchId=batch_id)
        )
        if not as_json:
            batch.report(result["batch"])
    elif wait and result["repos"]:
        result["jobs"] = wait_for_jobs(client, timeout=None)["jobs"]
    if as_json:
        output.print_json(result)
    if not dry_run:
        _cache_briefings(result["repos"])
    if watch:
        watcher.follow(Uploader(key))
    elif result["errors"]:
        raise typer.Exit(1)


def _cache_briefings(repos: Sequence[str]) -> None:
    """For a conversation that starts after the embedded gateway has gone idle."""
    with contextlib.suppress(TeamloreError):
        for repo in repos:
            briefings.refresh(Spool(), Connection(starts_gateway=False), repo, None)


def _batch_key(paths: Sequence[Path], repo: str | None) -> str:
    """The same command continues its batch, so the cap holds for both runs together."""
    places = sorted(os.path.realpath(path) for path in paths)
    return digest(storable(canonical_json([places, repo, platform.node()])))


def _estimate(client: Client, workload: "Workload", *, quiet: bool) -> dict[str, Any]:
    size = {"windows": workload.windows, "turns": workload.turns}
    estimate = client.call("estimate_batch", size, textBytes=workload.text_bytes)
    if not quiet:
        output.say(
            f"To distill: {counted(len(workload.sessions), 'session')}, "
            f"{counted(workload.turns, 'turn')}, "
            f"about {estimate['inputTokens']:,} input tokens, by {estimate['model'] or 'rules'}.\n"
            f"Expected cost {dollars(estimate['expectedUsd'])}, "
            f"worst case {dollars(estimate['worstCaseUsd'])}.\n"
            "This was a dry run: nothing was stored, and no provider was called."
        )
    return {"sessions": len(workload.sessions), **size, **estimate}


def _read(
    files: Sequence[Path], read_one: Callable[[Path, Callable[[int], None]], "FileReport"]
) -> list["FileReport"]:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    sizes = [_size(path) for path in files]
    reports = []
    with Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as progress:
        task, done = progress.add_task("Reading", total=sum(sizes)), 0

        def advance(bytes_of_file: int) -> None:
            progress.update(task, completed=done + bytes_of_file)

        for number, (path, size) in enumerate(zip(files, sizes, strict=True), 1):
            progress.update(task, description=f"Reading {number}/{len(files)}", completed=done)
            reports.append(read_one(path, advance))
            done += size
    return reports


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return 0


def _summarise(reports: Sequence["FileReport"], skipped: Counter[str]) -> None:
    for repo in sorted({report.repo for report in reports if report.repo}):
        of_repo = [report for report in reports if report.repo == repo]
        sessions = {session_id for report in of_repo for session_id in report.session_ids}
        added = sum(report.added for report in of_repo)
        duplicates = sum(report.duplicates for report in of_repo)
        output.say(
            f"{repo}: {counted(added, 'new turn')} in {counted(len(sessions), 'session')}"
            + (f" ({duplicates:,} already stored)" if duplicates else "")
        )
    if skips := [counted(skipped[kind], noun) for kind, noun in _SKIPS.items() if skipped[kind]]:
        output.say(f"Skipped {', '.join(skips)}.")
    if shortened := skipped["shortened_texts"]:
        output.say(f"Shortened {counted(shortened, 'text')} to 1 MiB.")
