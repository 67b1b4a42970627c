"""`teamlore batch`."""

from typing import Annotated

import typer

from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, parse_usd
from teamlore_cli.replies import Batch
from teamlore_cli.waiting import batch_progress

app = typer.Typer(help="List, show, cancel and top up backfills.", rich_markup_mode=None)
BatchId = Annotated[str, typer.Argument(metavar="ID", help="As `batch list` shows it.")]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_batches(as_json)


@app.command("list")
def list_batches(as_json: AsJson = False) -> None:
    """List batches, newest first."""
    batches: list[Batch] = CommandClient().call("list_batches")
    if as_json:
        output.print_json(batches)
    elif batches:
        rows = [(batch["id"], batch["state"], _progress_and_jobs(batch)) for batch in batches]
        output.table(("Batch", "State", "Progress"), rows)
    else:
        output.say("No batches. `teamlore ingest DIR --budget USD` starts one.")


@app.command()
def show(batch_id: BatchId, as_json: AsJson = False) -> None:
    """Show a batch's progress and spend."""
    report(CommandClient().call("get_batch", batchId=batch_id), as_json)


@app.command()
def cancel(batch_id: BatchId, as_json: AsJson = False) -> None:
    """Stop distilling a batch. Its turns stay stored and searchable."""
    report(CommandClient().call("cancel_batch", batchId=batch_id), as_json)


@app.command("top-up")
def top_up(
    batch_id: BatchId,
    usd: Annotated[str, typer.Argument(metavar="USD", help="How much to add.")],
    as_json: AsJson = False,
) -> None:
    """Add to a batch's budget."""
    batch: Batch = CommandClient().call("top_up_batch", batchId=batch_id, addUsd=parse_usd(usd))
    report(batch, as_json)


def _progress_and_jobs(batch: Batch) -> str:
    parts = [batch_progress(batch)]
    for status in ("queued", "parked", "failed"):
        if count := batch["jobs"][status]:
            parts.append(counted(count, f"{status} job"))
    return ", ".join(parts)


def report(batch: Batch, as_json: bool = False) -> None:
    """Print a batch's state and progress, and what to do if it is parked or jobs failed."""
    if as_json:
        output.print_json(batch)
        return
    verb = "has" if batch["state"] == "failed" else "is"
    output.say(f"Batch {batch['id']} {verb} {batch['state']}: {batch_progress(batch)}.")
    if batch["reason"]:
        output.say(batch["reason"])
    # An older gateway sends no `reasonCode`. "batch_cap" means that the budget is spent.
    if batch.get("reasonCode") == "batch_cap":
        output.say(f"Add to it with `teamlore batch top-up {batch['id']} USD`.")
    if failed := batch["jobs"]["failed"]:
        output.say(f"Failed jobs: {failed:,}. See `teamlore jobs --status failed`.")
    if batch.get("reasonCode") == "cancelled":
        output.say(
            "`teamlore jobs --status cancelled` lists them, and `jobs retry ID` resumes one."
        )
