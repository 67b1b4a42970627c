"""The command line. Commands import slow libraries only when they run, to keep startup fast."""

import io
import sys
from typing import Annotated

import typer
from typer.core import TyperCommand

from teamlore import InvalidRequest, TeamloreError, __version__
from teamlore.common import storage_faults
from teamlore.local import working_directory
from teamlore_cli import output
from teamlore_cli.commands import (
    access,
    activity,
    audit,
    batch,
    blame,
    call,
    capture,
    chains,
    console,
    context,
    contextforge,
    cycle,
    doctor,
    events,
    forget,
    git_hooks,
    ingest,
    jobs,
    lessons,
    mcp,
    notes,
    purge,
    redistill,
    rename,
    resume,
    review,
    search,
    servers,
    sessions,
    setup,
    share,
    sleep,
    spending,
    stale,
    status,
    task,
    tokens,
    transfer,
    whoami,
    why,
    worktree,
)
from teamlore_cli.help_sections import SectionedGroup

app = typer.Typer(
    cls=SectionedGroup,
    help="Shared memory for a team's coding agents. Start with `teamlore setup` in a repo.",
    epilog="`teamlore COMMAND --help` explains a command.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# In the order of the reference. `help_sections.py` orders `--help`.
_COMMANDS = (
    setup.setup,
    ingest.ingest,
    resume.resume,
    search.search,
    blame.blame,
    sessions.sessions,
    sessions.show,
    activity.activity,
    lessons.lessons,
    lessons.remember,
    whoami.whoami,
    capture.pause,
    capture.unpause,
    capture.capture,
    share.share,
    forget.forget,
    review.review,
    console.console,
    why.why,
    stale.stale,
    sleep.sleep,
    events.event,
    events.signals,
    events.snapshot,
    chains.verify,
    chains.repair,
    cycle.cycle,
    redistill.redistill,
    purge.purge,
    rename.rename,
    audit.audit,
    status.status,
    status.wait,
    spending.budget,
    spending.usage,
    call.call,
    mcp.mcp,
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
)
_COMMAND_CLASSES: dict[object, type[TyperCommand]] = {ingest.ingest: ingest.IngestCommand}
for command in _COMMANDS:
    app.command(cls=_COMMAND_CLASSES.get(command))(command)
# `import` is a Python keyword, so the function has another name.
app.command("import")(transfer.import_)
contextforge.register(app)
app.add_typer(tokens.app, name="token")
app.add_typer(batch.app, name="batch")
app.add_typer(notes.app, name="notes")
app.add_typer(task.app, name="task")
app.add_typer(context.app, name="context")
app.add_typer(worktree.app, name="worktree")
app.add_typer(git_hooks.app, name="git-hooks")
app.add_typer(jobs.app, name="jobs")


def _show_version(requested: bool) -> None:
    if requested:
        output.say(f"teamlore {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    # This function only declares --version. Typer handles it by calling `_show_version`.
    pass


def main() -> None:
    """Run a command. A `TeamloreError` becomes one line on standard error, and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Print "?" for a character that the locale cannot encode, instead of crashing.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="teamlore")
    except Exception as error:
        failure = _explain(error)
        if failure is None:
            raise
        output.fail(failure)


def _explain(error: Exception) -> TeamloreError | None:
    """Return the error to print, or None for a bug, which keeps its traceback."""
    # An `InvalidRequest` about a file names that file, which says more than a general fault.
    if isinstance(error, InvalidRequest):
        return error
    if fault := storage_faults.behind(error):
        return fault
    if isinstance(error, TeamloreError):
        return error
    if isinstance(error, FileNotFoundError) and working_directory.find() is None:
        return working_directory.removed()
    if isinstance(error, PermissionError) and error.filename:
        return InvalidRequest(f"Cannot use {error.filename}: {error.strerror}.")
    return None
