"""`teamlore status` and `teamlore wait`."""

from typing import Annotated, Any

import typer

from teamlore import Client, Forbidden
from teamlore.common.money import dollars
from teamlore.common.text import counted, duration
from teamlore_cli import output
from teamlore_cli.capture.spool import Spool
from teamlore_cli.options import AsJson
from teamlore_cli.waiting import is_busy, wait_for_jobs


def status(as_json: AsJson = False) -> None:
    """Show health, jobs and embeddings."""
    report = Client().call("status")
    if as_json:
        output.print_json(report)
        return
    vectors = report["embeddings"]
    coverage = "{embedded:,} of {total:,} chunks".format_map(vectors["coverage"])
    waited = report["oldestQueuedSeconds"]
    rows = {
        "Health": "healthy" if report["healthy"] else "UNHEALTHY",
        "Gateway": f"{report['mode']}, version {report['version']}, "
        + counted(report["workers"], "worker"),
        "Jobs": _job_counts(report)
        + (f"; the oldest has waited {duration(waited)}" if waited else ""),
        "Distiller": report["distiller"],
        "Undistilled": counted(report["undistilledSessions"], "session"),
        "Embeddings": f"{coverage}, {vectors['model']}" if vectors["enabled"] else "off",
        "Spend today": dollars(report["spend"]["todayUsd"]),
    }
    for label, value in [*rows.items(), *(("Problem", text) for text in report["problems"])]:
        output.say(f"{label:<13}{value}")


def wait(
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Exit 1 after this long.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send and distill what is left, and wait until no job is queued or running."""
    client, spool = Client(), Spool()
    if not spool.is_empty():
        from teamlore_cli.capture.uploader import Uploader

        try:
            Uploader(spool).work_off()
        except Forbidden as refusal:
            output.warn(f"Some captured turns stay on this machine. {refusal.message}")
    try:
        client.call("process_due_distills", includeActive=True)
    except Forbidden:
        output.warn("This token may not write, so it only waits for the jobs that exist.")
    report = wait_for_jobs(client, timeout)
    if as_json:
        output.print_json(report)
    elif not is_busy(report):
        output.say(f"Jobs: {_job_counts(report)}.")
    if is_busy(report):
        output.warn(f"Timed out with {_job_counts(report)}.", "error")
        raise typer.Exit(1)


def _job_counts(report: dict[str, Any]) -> str:
    return (
        ", ".join(f"{count:,} {name}" for name, count in report["jobs"].items() if count) or "none"
    )
