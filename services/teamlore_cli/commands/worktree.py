"""`teamlore worktree`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from teamlore import NotFound
from teamlore.common.text import counted
from teamlore.local import checkout
from teamlore_cli import output
from teamlore_cli.options import HERE, AsJson, Folder

if TYPE_CHECKING:
    from teamlore_cli.continuity.worktrees import Worktrees, WorktreeState

app = typer.Typer(help="A git worktree of its own for each agent session.", no_args_is_help=True)

_SESSION_VARIABLES = (
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "SESSION_ID",
    "TERM_SESSION_ID",
    "TMUX_PANE",
)
SessionId = Annotated[str | None, typer.Option(help=f"Default: {', '.join(_SESSION_VARIABLES)}.")]


@app.command()
def ensure(session_id: SessionId = None, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Make the session's worktree and branch if need be, and print its path."""
    session = session_id or _session_in_environment() or _random_session_id()
    worktree = _worktrees_of(folder).ensure(session)
    _write_report(folder)
    output.result(worktree, worktree["worktreePath"], as_json)


@app.command()
def path(session_id: SessionId = None, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Print the path of the session's worktree."""
    session = session_id or _session_in_environment()
    for worktree in _worktrees_of(folder).states():
        if worktree["sessionId"] == session and worktree["exists"]:
            output.result(worktree, worktree["worktreePath"], as_json)
            return
    raise NotFound("This session has no worktree. `teamlore worktree ensure` makes one.")


@app.command("list")
def list_(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """List the sessions and their worktrees."""
    worktrees = _worktrees_of(folder).states()
    lines = [_describe(worktree) for worktree in worktrees]
    if not lines:
        lines = ["No session has a worktree. `teamlore worktree ensure` makes one."]
    output.result(worktrees, "\n".join(lines), as_json)


@app.command()
def prune(
    stale_days: Annotated[
        float | None, typer.Option(min=0, help="Also those unused so long.")
    ] = None,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Forget sessions whose worktree is gone. No file is deleted."""
    forgotten = _worktrees_of(folder).prune(stale_days)
    _write_report(folder)
    lines = [f"Forgot {counted(len(forgotten), 'session')}."]
    for worktree in forgotten:
        if worktree["exists"]:
            lines.append(f"`git worktree remove` deletes {worktree['worktreePath']}")
    output.result(forgotten, "\n".join(lines), as_json)


def _write_report(folder: Path) -> None:
    from teamlore_cli.continuity import reports

    sessions = _worktrees_of(folder).by_session()
    reports.WORKTREES.write(checkout.repo_key(str(folder)), {"sessions": sessions})


def _describe(worktree: "WorktreeState") -> str:
    line = f"{worktree['sessionId']}  {worktree['worktreePath']}"
    if not worktree["exists"]:
        line += "  (gone)"
    if worktree["dirty"]:
        line += "  (uncommitted work)"
    return line


def _session_in_environment() -> str | None:
    for variable in _SESSION_VARIABLES:
        if session := os.environ.get(variable):
            return session
    return None


def _random_session_id() -> str:
    return f"session-{os.urandom(4).hex()}"


def _worktrees_of(folder: Path) -> "Worktrees":
    from teamlore_cli.continuity.worktrees import Worktrees

    return Worktrees(folder)
