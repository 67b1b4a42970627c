"""`teamlore worktree`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from teamlore import NotFound
from teamlore.common.text import counted
from teamlore_cli import output
from teamlore_cli.options import HERE, AsJson, Folder

if TYPE_CHECKING:
    from teamlore_cli.continuity.worktrees import Worktrees

app = typer.Typer(help="A git worktree of its own for each agent session.", no_args_is_help=True)
_VARIABLES = ["CODEX_THREAD_ID", "CODEX_SESSION_ID", "SESSION_ID", "TERM_SESSION_ID", "TMUX_PANE"]
SessionId = Annotated[str | None, typer.Option(help=f"Default: {', '.join(_VARIABLES)}.")]


@app.command()
def ensure(session_id: SessionId = None, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Make the session's worktree and branch if need be, and print its path."""
    mapping = _of(folder).ensure(_session(session_id) or f"session-{os.urandom(4).hex()}")
    output.result(mapping, mapping["worktreePath"], as_json)


@app.command()
def path(session_id: SessionId = None, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Print the path of the session's worktree."""
    for mapping in _of(folder).listed():
        if mapping["sessionId"] == _session(session_id) and mapping["exists"]:
            output.result(mapping, mapping["worktreePath"], as_json)
            return
    raise NotFound("This session has no worktree. `teamlore worktree ensure` makes one.")


@app.command("list")
def list_(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """List the sessions and their worktrees."""
    found = _of(folder).listed()
    lines = (
        f"{each['sessionId']}  {each['worktreePath']}"
        + "  (gone)" * (not each["exists"])
        + "  (uncommitted work)" * each["dirty"]
        for each in found
    )
    output.result(found, "\n".join(lines) or "No session has a worktree.", as_json)


@app.command()
def prune(
    stale_days: Annotated[
        float | None, typer.Option(min=0, help="Also those unused so long.")
    ] = None,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Forget sessions whose worktree is gone. No file is deleted."""
    gone = _of(folder).prune(stale_days)
    left = (
        f"`git worktree remove` deletes {each['worktreePath']}" for each in gone if each["exists"]
    )
    output.result(gone, "\n".join([f"Forgot {counted(len(gone), 'session')}.", *left]), as_json)


def _session(given: str | None) -> str | None:
    return given or next(filter(None, map(os.environ.get, _VARIABLES)), None)


def _of(folder: Path) -> "Worktrees":
    from teamlore_cli.continuity.worktrees import Worktrees

    return Worktrees(folder)
