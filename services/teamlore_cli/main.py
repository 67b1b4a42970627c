"""The command line. Commands import what is heavy only when they run."""

import io
import sys
from typing import Annotated

import typer

from teamlore import TeamloreError, __version__
from teamlore_cli import output
from teamlore_cli.commands import (
    access,
    agents,
    automation,
    batch,
    console,
    context,
    contextforge,
    doctor,
    events,
    ingest,
    jobs,
    notes,
    purge,
    queue,
    recall,
    review,
    servers,
    setup,
    sleep,
    spending,
    stale,
    task,
    transfer,
    why,
    worktree,
)

app = typer.Typer(
    help="Shared memory for a team's coding agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    setup.setup,
    ingest.ingest,
    recall.resume,
    recall.search,
    review.review,
    console.console,
    why.why,
    stale.stale,
    sleep.sleep,
    events.event,
    events.signals,
    events.snapshot,
    events.verify,
    events.repair,
    automation.cycle,
    purge.purge,
    queue.status,
    queue.wait,
    spending.budget,
    spending.usage,
    agents.call,
    agents.mcp,
    setup.hook,
    access.login,
    access.logout,
    servers.serve,
    servers.worker,
    servers.flower,
    servers.migrate,
    servers.stop,
    doctor.doctor,
    transfer.export,
):
    app.command()(command)
app.command("import")(transfer.import_)
contextforge.register(app)
app.add_typer(access.tokens, name="token")
app.add_typer(batch.app, name="batch")
app.add_typer(notes.app, name="notes")
app.add_typer(task.app, name="task")
app.add_typer(context.app, name="context")
app.add_typer(worktree.app, name="worktree")
app.add_typer(automation.hooks, name="git-hooks")
app.add_typer(jobs.app, name="jobs")


def _show_version(asked: bool) -> None:
    if asked:
        output.say(f"teamlore {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A narrow locale must not turn a briefing into a crash.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="teamlore")
    except TeamloreError as error:
        output.warn(f"{error.message} [{error.code}]", "error")
        sys.exit(1)
