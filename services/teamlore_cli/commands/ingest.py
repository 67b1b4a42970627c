"""`teamlore ingest`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from teamlore import Client
from teamlore.text import counted
from teamlore_cli import output
from teamlore_cli.options import AsJson, chosen_repo
from teamlore_cli.waiting import wait_for_jobs

if TYPE_CHECKING:
    from teamlore_cli.transcripts.upload import FileReport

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
    wait: Annotated[bool, typer.Option("--wait", help="Return when the jobs are done.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read Claude Code and Codex transcripts, and distill them to their end."""
    from teamlore_cli.transcripts.discovery import discover

    found = discover(paths)
    reports = _upload(found.files, None if repo is None else chosen_repo(repo))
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
    if wait and result["repos"]:
        result["jobs"] = wait_for_jobs(Client(), timeout=None)["jobs"]
    if as_json:
        output.print_json(result)
    if result["errors"]:
        raise typer.Exit(1)


def _upload(files: Sequence[Path], repo: str | None) -> list["FileReport"]:
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    from teamlore_cli.transcripts.upload import Uploader

    sizes = [_size(path) for path in files]
    uploader, reports = Uploader(repo), []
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
            reports.append(uploader.upload(path, advance))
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
