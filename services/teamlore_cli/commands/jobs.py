"""`teamlore jobs`."""

from typing import Annotated, Any

import typer

from teamlore import Client, Conflict, InvalidRequest
from teamlore.common.text import counted, one_line
from teamlore_cli import output
from teamlore_cli.options import AsJson, OneRepo, optional_repo

app = typer.Typer(help="List, show, retry and cancel jobs.", rich_markup_mode=None)
JobId = Annotated[str, typer.Argument(metavar="ID")]
_PAGE = 500


@app.callback(invoke_without_command=True)
@app.command("list")
def list_jobs(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="Such as failed, parked or queued.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as distill or embed.")] = None,
    repo: OneRepo = None,
    limit: Annotated[int, typer.Option(min=1, max=_PAGE)] = 20,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    if context.invoked_subcommand:
        return
    jobs = Client().call(
        "list_jobs", status=status, operation=kind, scopeKey=optional_repo(repo), limit=limit
    )
    if as_json:
        output.print_json(jobs)
    elif jobs:
        rows = [
            (j["id"], j["queue"], j["status"], j["scopeKey"], one_line(_reason(j), 100))
            for j in jobs
        ]
        output.table(("Job", "Queue", "Status", "Repo", "Reason"), rows)
    else:
        output.say("No such jobs.")


@app.command()
def show(job_id: JobId, as_json: AsJson = False) -> None:
    """Show a job."""
    job = Client().call("get_job", jobId=job_id)
    if as_json:
        output.print_json(job)
        return
    shown = job | {"error": _reason(job)}
    output.table(
        ("Job", shown.pop("id")), [(k, str(v)) for k, v in shown.items() if v not in (None, "")]
    )


@app.command()
def retry(
    job_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help=f"The oldest {_PAGE} failed jobs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Queue a failed, cancelled or parked job again."""
    if bool(job_id) == failed:
        raise InvalidRequest("Give a job's id, or --failed.")
    client = Client()
    if job_id:
        retried = [client.call("retry_job", jobId=job_id)]
    else:
        retried = []
        for job in client.call("list_jobs", status="failed", order="asc", limit=_PAGE):
            try:
                retried.append(client.call("retry_job", jobId=job["id"]))
            except Conflict as refusal:
                output.warn(f"{job['id']}: {refusal.message}")
    if as_json:
        output.print_json(retried)
    else:
        output.say(f"Queued {counted(len(retried), 'job')} again.")


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False) -> None:
    """Cancel a job that is queued or parked."""
    result = Client().call("cancel_job", jobId=job_id)
    if not result["cancelled"]:
        raise Conflict(f"The job is {result['job']['status']}.", code=result["reason"])
    if as_json:
        output.print_json(result)
    else:
        output.say("Cancelled.")


def _reason(job: dict[str, Any]) -> str:
    return str(job["error"]["message"]) if job["error"] and job["status"] != "running" else ""
