"""`teamlore status` and `teamlore wait`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from teamlore import Forbidden, Unavailable
from teamlore.common import storage_faults
from teamlore.common.money import dollars
from teamlore.common.text import counted, duration
from teamlore_cli import output
from teamlore_cli.capture import conversations
from teamlore_cli.capture.spool import Spool
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson
from teamlore_cli.replies import Embeddings, LessonState, Status
from teamlore_cli.spend_notes import notes_on
from teamlore_cli.waiting import is_busy, wait_for_jobs

_LABEL_WIDTH = 13


def status(as_json: AsJson = False) -> None:
    """Show health, jobs and embeddings."""
    try:
        report: Status = CommandClient().call("status")
    except Unavailable as error:
        if error.code in storage_faults.CODES:
            _show_only_health(error.message, as_json)
        raise
    if as_json:
        output.print_json(report)
        return
    for label, value in _rows(report):
        output.say(label.ljust(_LABEL_WIDTH) + value)


def wait(
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Exit 1 after this long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send and distill what is left, and wait until no job is queued or running."""
    client = CommandClient()
    _send_captured_turns()
    try:
        # This queues a distill job for every session with new turns, even one still in use.
        client.call("process_due_distills", includeActive=True)
    except Forbidden:
        output.warn("This token may not write, so it only waits for the jobs that exist.")
    report = wait_for_jobs(client, timeout)
    if as_json:
        output.print_json(report)
    if is_busy(report):
        output.warn(f"Timed out with {_job_counts(report)}.", label="error")
        raise typer.Exit(1)
    if not as_json:
        output.say(f"Jobs: {_job_counts(report)}.")


def _show_only_health(problem: str, as_json: bool) -> None:
    """Answer for a store so broken that the gateway cannot report on it."""
    if as_json:
        output.print_json({"healthy": False, "problems": [problem]})
    else:
        output.say("Health".ljust(_LABEL_WIDTH) + "UNHEALTHY")


def _send_captured_turns() -> None:
    spool = Spool()
    if spool.is_empty() and not conversations.missed_notes(spool):
        return
    from teamlore_cli.capture.uploader import Uploader

    try:
        Uploader(spool).work_off()
    except Forbidden as refusal:
        output.warn(f"Some captured turns stay on this machine. {refusal.message}")


def _rows(report: Status) -> list[tuple[str, str]]:
    workers = counted(report["workers"], "worker")
    jobs = _job_counts(report)
    if waited := report["oldestQueuedSeconds"]:
        jobs += f"; the oldest has waited {duration(waited)}"
    rows = [
        ("Health", "healthy" if report["healthy"] else "UNHEALTHY"),
        ("Gateway", f"{report['mode']}, version {report['version']}, {workers}"),
        ("Jobs", jobs),
        ("Distiller", report["distiller"]),
        ("Undistilled", counted(report["undistilledSessions"], "session")),
        ("Embeddings", _describe_embeddings(report["embeddings"])),
        ("Spend today", _describe_spend(report["spend"])),
    ]
    if "lessons" in report:
        rows.append(("Judge", _describe_judge(report["lessons"], report["mode"])))
    rows.extend(("Problem", problem) for problem in report["problems"])
    return rows


def _describe_spend(spend: Mapping[str, Any]) -> str:
    amount = dollars(spend["todayUsd"])
    notes = notes_on(spend.get("todayBatchUsd"), spend.get("reservedUsd"), spend.get("isPartial"))
    return f"{amount} ({notes})" if notes else amount


def _describe_judge(lessons: LessonState, mode: str) -> str:
    waiting = counted(lessons["unjudgedParagraphs"], "promising paragraph")
    if lessons["judge"]:
        return f"{lessons['judge']}, with {waiting} to read"
    if lessons["unjudgedParagraphs"] == 0:
        return "none"
    benefit = f"A model would turn {waiting} into lessons that stand alone, and drop the junk."
    if mode == "team":
        return f"none. {benefit} An operator can set TEAMLORE_LESSON_MODEL."
    return f"none. {benefit} `teamlore setup` offers your own agent, or set TEAMLORE_LESSON_MODEL."


def _describe_embeddings(embeddings: Embeddings) -> str:
    if not embeddings["enabled"]:
        return "off"
    coverage = embeddings["coverage"]
    return f"{coverage['embedded']:,} of {coverage['total']:,} chunks, {embeddings['model']}"


def _job_counts(report: Status) -> str:
    counts = [f"{count:,} {state}" for state, count in report["jobs"].items() if count]
    return ", ".join(counts) or "none"
