"""`teamlore ingest`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from teamlore import Client, Conflict, InvalidRequest
from teamlore.common.json_types import JsonObject
from teamlore.common.money import dollars
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.agents import titles_with_transcripts
from teamlore_cli.capture.control import state
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.client import CommandClient
from teamlore_cli.commands import batch
from teamlore_cli.options import AsJson, optional_repo, parse_usd
from teamlore_cli.waiting import wait_for_batch, wait_for_jobs

if TYPE_CHECKING:
    from teamlore_cli.capture.ingest.reports import IngestReport
    from teamlore_cli.capture.ingest.run import IngestRun


class IngestCommand(TyperCommand):
    """Lets `--git` stand without its folder, which typer has no way to declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = list(args)
        for position, word in enumerate(args):
            if word == "--git" and not _starts_with_folder(args[position + 1 :]):
                completed[position] = "--git=."
        rest = super().parse_args(ctx, completed)
        if not ctx.params["paths"] and ctx.params["git"] is None:
            ctx.fail("Missing argument 'paths'.")
        return rest


def _starts_with_folder(words: list[str]) -> bool:
    """Tell whether the first word is meant as a folder, and is no option or transcript."""
    if not words or words[0].startswith("-"):
        return False
    # `Path.is_file` would raise if permission is denied.
    return not os.path.isfile(words[0])  # noqa: PTH113


def ingest(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Transcripts, or folders that hold them.", readable=False),
    ] = None,
    git: Annotated[
        Path | None,
        typer.Option(
            metavar="[FOLDER]",
            help="Read a checkout's commits and instruction files. Default: this checkout.",
            readable=False,
        ),
    ] = None,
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
    from teamlore_cli.capture.ingest.git.upload import GitUploader
    from teamlore_cli.capture.ingest.run import IngestRun, cache_briefings
    from teamlore_cli.capture.ingest.watching import Watcher

    state.refuse_if_off()
    paths = paths or []
    if watch and not paths:
        raise InvalidRequest("--watch follows transcripts, and none is named.")
    if watch and (dry_run or as_json):
        raise InvalidRequest("--watch cannot go with --dry-run or --json.")
    client = CommandClient()
    repo_key = optional_repo(repo)
    budget_usd = None if budget is None else parse_usd(budget)
    git_uploader = None if git is None else GitUploader(client, git, repo_key)
    run = IngestRun(client, paths, repo_key, git=git_uploader)
    # Made before the upload, so that turns added during the upload are noticed.
    watcher = Watcher(paths, run.discovery.files) if watch else None

    if dry_run:
        report = _dry_run(run, as_json=as_json)
    elif budget_usd is not None:
        report = _upload_as_batch(client, run, budget_usd, wait=wait, as_json=as_json)
    else:
        report = _upload(client, run, wait=wait, as_json=as_json)

    if as_json:
        output.print_json(report.as_json())
    if not dry_run:
        cache_briefings(report.repos)
    if watcher:
        watcher.follow(repo_key)
    elif report.errors or (wait and _has_failed_batch(report)):
        raise typer.Exit(1)


# The command's help, which names the agents and so cannot be a plain docstring.
ingest.__doc__ = (
    f"Read {titles_with_transcripts('and')} transcripts, and distill them to their end."
)


def backfill(root: Path, transcripts: list[Path]) -> None:
    """Ingest a checkout's git history, and then its past transcripts.

    Turns that move to a repo which is not set up are left out.
    """
    from teamlore_cli.capture.ingest.run import IngestRun, cache_briefings

    client = CommandClient()
    _backfill_git(client, root)
    run = IngestRun(client, transcripts, repo=None, only_set_up=True)
    report = _upload(client, run, wait=False, as_json=False)
    cache_briefings(report.repos)
    if report.errors:
        raise typer.Exit(1)


def _backfill_git(client: Client, root: Path) -> None:
    from teamlore_cli.capture.ingest.git.upload import GitUploader
    from teamlore_cli.capture.ingest.run import IngestRun

    try:
        run = IngestRun(client, [], repo=None, git=GitUploader(client, root, repo=None))
        _upload(client, run, wait=False, as_json=False)
    except Conflict as error:
        # Git failed, or the gateway is too old. The transcripts can be read all the same.
        output.warn(error.message)


def _upload(client: Client, run: "IngestRun", *, wait: bool, as_json: bool) -> "IngestReport":
    report = run.upload(batch_id=None)
    _print_report(report, as_json=as_json)
    if wait and report.repos:
        # The summary must not sit in a pipe's buffer for minutes.
        sys.stdout.flush()
        report.jobs = wait_for_jobs(client, timeout=None)["jobs"]
        if report.jobs["failed"]:
            _note_failed_sessions(client, report)
    return report


def _note_failed_sessions(client: Client, report: "IngestReport") -> None:
    """Report this run's sessions that could not be distilled. Other failures are not its own."""
    failed = 0
    for repo, session_id in report.sessions():
        newest_only = {"operation": "distill", "limit": 1}
        jobs = client.call("list_jobs", session_arguments(repo, session_id) | newest_only)
        if jobs and jobs[0]["status"] == "failed":
            failed += 1
    if failed:
        sessions = counted(failed, "session")
        error = (
            f"Stored {sessions} that could not be distilled. See `teamlore jobs --status failed`."
        )
        report.errors.append(error)
        output.warn(error, label="error")


def _has_failed_batch(report: "IngestReport") -> bool:
    return report.batch is not None and report.batch["state"] == "failed"


def _upload_as_batch(
    client: Client, run: "IngestRun", budget_usd: float, *, wait: bool, as_json: bool
) -> "IngestReport":
    batch_id = run.create_batch(budget_usd)
    report = run.upload(batch_id)
    _print_report(report, as_json=as_json)
    if wait:
        sys.stdout.flush()
        batch_status = wait_for_batch(client, batch_id)
    else:
        batch_status = client.call("get_batch", batchId=batch_id)
    report.batch = dict(batch_status)
    if not as_json:
        batch.report(batch_status)
    return report


def _dry_run(run: "IngestRun", *, as_json: bool) -> "IngestReport":
    report = run.survey()
    _print_report(report, as_json=as_json)
    report.estimate = run.estimate()
    if not as_json:
        _print_estimate(report.estimate)
    return report


def _print_report(report: "IngestReport", *, as_json: bool) -> None:
    """Print what was read. Warnings and errors go to standard error, even with --json."""
    for warning in report.warnings:
        output.warn(warning)
    for error in report.errors:
        output.warn(error, label="error")
    if not as_json:
        for line in report.summary():
            output.say(line)


def _print_estimate(estimate: JsonObject) -> None:
    output.say(
        f"To distill: {counted(estimate['sessions'], 'session')}, "
        f"{counted(estimate['turns'], 'turn')}, "
        f"about {estimate['inputTokens']:,} input tokens, by {estimate['model'] or 'rules'}."
    )
    if judge := estimate.get("judge"):
        output.say(
            f"To judge for lessons: about {judge['inputTokens']:,} input tokens "
            f"in {counted(judge['calls'], 'call')}, by {judge['model']}."
        )
    output.say(
        f"Expected cost {dollars(estimate['expectedUsd'])}, "
        f"worst case {dollars(estimate['worstCaseUsd'])}.\n"
        "This was a dry run: nothing was stored, and no provider was called."
    )
