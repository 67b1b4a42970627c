"""`teamlore jobs`."""

from typing import Annotated, TypedDict

import typer

from teamlore import Client, Conflict, InvalidRequest
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, OneRepo, optional_repo
from teamlore_cli.paging import MAX_PAGE_SIZE
from teamlore_cli.replies import Job

app = typer.Typer(help="List, show, retry and cancel jobs.", rich_markup_mode=None)
JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]

_MAX_REASON_CHARS = 100


class Cancellation(TypedDict):
    cancelled: bool
    # An error code, if the job was not cancelled.
    reason: str | None
    job: Job


# Registered twice, so that plain `teamlore jobs` does the same as `teamlore jobs list`.
@app.callback(invoke_without_command=True)
@app.command("list")
def list_jobs(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="Such as failed, parked or queued.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as distill or embed.")] = None,
    repo: OneRepo = None,
    limit: Annotated[
        int, typer.Option(min=1, max=MAX_PAGE_SIZE, help="List at most this many.")
    ] = 20,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    # As the group's callback, this also runs before every other `jobs` command.
    if context.invoked_subcommand:
        return
    # The API calls a job's kind its operation.
    jobs: list[Job] = CommandClient().call(
        "list_jobs", status=status, operation=kind, scopeKey=optional_repo(repo), limit=limit
    )
    if as_json:
        output.print_json(jobs)
    elif jobs:
        output.table(("Job", "Queue", "Status", "Repo", "Reason"), [_row(job) for job in jobs])
    else:
        output.say("No job matches. `teamlore status` counts the jobs in each state.")


@app.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job."""
    job: Job = CommandClient().call("get_job", jobId=job_id)
    if as_json:
        output.print_json(job)
        return
    fields = dict(job)
    # The id goes in the table's header.
    del fields["id"]
    fields["error"] = _reason(job)
    rows = [(name, str(value)) for name, value in fields.items() if value not in (None, "")]
    output.table(("Job", job["id"]), rows)


@app.command()
def retry(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The job's id.")] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help=f"The oldest {MAX_PAGE_SIZE} failed jobs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Queue a failed, cancelled or parked job again."""
    if job_id and not failed:
        retried: list[Job] = [CommandClient().call("retry_job", jobId=job_id)]
    elif failed and not job_id:
        retried = _retry_failed(CommandClient())
    else:
        raise InvalidRequest("Give a job's id, or --failed.")
    output.result(retried, f"Queued {counted(len(retried), 'job')} again.", as_json)


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Cancel a job that is queued or parked."""
    result: Cancellation = CommandClient().call("cancel_job", jobId=job_id)
    if not result["cancelled"]:
        raise Conflict(f"The job is {result['job']['status']}.", code=result["reason"])
    message = "Cancelled."
    if result["job"]["queue"].startswith("distill."):
        message += f" Its conversation is not distilled until `teamlore jobs retry {job_id}`."
    output.result(result, message, as_json)


def _retry_failed(client: Client) -> list[Job]:
    failed: list[Job] = client.call("list_jobs", status="failed", order="asc", limit=MAX_PAGE_SIZE)
    retried = []
    for job in failed:
        try:
            retried.append(client.call("retry_job", jobId=job["id"]))
        except Conflict as refusal:
            output.warn(f"{job['id']}: {refusal.message}")
    return retried


def _row(job: Job) -> list[str]:
    reason = one_line(_reason(job), _MAX_REASON_CHARS)
    return [job["id"], job["queue"], job["status"], job["scopeKey"], reason]


def _reason(job: Job) -> str:
    """Say why the job waits or failed. A running job's error is from an earlier attempt."""
    if not job["error"] or job["status"] == "running":
        return ""
    return job["error"]["message"]
