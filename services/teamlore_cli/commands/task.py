"""`teamlore task`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from teamlore import InvalidRequest, TeamloreError
from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.text import counted
from teamlore_cli import editor, output
from teamlore_cli.client import CommandClient
from teamlore_cli.continuity import notices
from teamlore_cli.options import AsJson, Branch, Repeatable, Repo, RepoBranch, chosen_branch
from teamlore_cli.replies import Task

if TYPE_CHECKING:
    from teamlore_cli.continuity.documents import Document

app = typer.Typer(help="The active task, project facts and decisions.", no_args_is_help=True)

_NO_TASK = "There is no active task. `teamlore task set --objective …` starts one."


class Page(StrEnum):
    TASK = "task"
    CAPSULE = "capsule"
    FACTS = "facts"
    DECISIONS = "decisions"


@app.command()
def show(repo: Repo = None, branch: Branch = None, as_json: AsJson = False) -> None:
    """Print the active task."""
    task = CommandClient().call("get_task", chosen_branch(repo, branch).as_arguments())
    _show_task(task, as_json)


@app.command("set")
def set_(
    objective: Annotated[str | None, typer.Option(help="What the task is to achieve.")] = None,
    criterion: Repeatable = None,
    constraint: Repeatable = None,
    path: Repeatable = None,
    command: Repeatable = None,
    step: Repeatable = None,
    status: Annotated[str | None, typer.Option(help="Where the task stands.")] = None,
    capsule: Annotated[str | None, typer.Option(help="The name of its capsule.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the earlier task.")] = False,
    repo: Repo = None,
    branch: Branch = None,
    as_json: AsJson = False,
) -> None:
    """Set parts of the active task. Those left out stay."""
    task = CommandClient().call(
        "set_task",
        chosen_branch(repo, branch).as_arguments(),
        objective=objective,
        status=status,
        capsule=capsule,
        clear=clear,
        acceptanceCriteria=criterion,
        constraints=constraint,
        keyPaths=path,
        verificationCommands=command,
        plan=step,
    )
    _show_task(task, as_json)


@app.command()
def edit(
    page: Annotated[Page, typer.Argument(help="Which page to edit.")] = Page.TASK,
    file: Annotated[
        Path | None, typer.Option("--from", help="Read this, or -, and open no editor.")
    ] = None,
    repo: Repo = None,
    branch: Branch = None,
) -> None:
    """Change the task, its capsule, the project's facts or its decisions in $EDITOR."""
    document = _open_document(page, chosen_branch(repo, branch))
    old_text = document.text()
    new_text = _read_new_text(old_text, file)
    if new_text == old_text or not new_text.strip():
        output.say("Nothing changed.")
        return
    try:
        change_count = document.save(new_text)
    except TeamloreError:
        came_from_editor = file is None
        if came_from_editor:
            _keep_unsaved(new_text)
        raise
    if page in (Page.FACTS, Page.DECISIONS):
        output.say(f"Made {counted(change_count, 'change')}.")
    else:
        output.say("Saved.")


@app.command()
def files(
    folder: Annotated[Path | None, typer.Argument(help="Default: one in TEAMLORE_HOME.")] = None,
    repo: Repo = None,
    branch: Branch = None,
    as_json: AsJson = False,
) -> None:
    """Write the task, facts, decisions and log as files, after reading back edits to them."""
    from teamlore_cli.continuity.files import write_files
    from teamlore_cli.continuity.folder import default_folder

    repo_branch = chosen_branch(repo, branch)
    folder = folder.absolute() if folder else default_folder(repo_branch.repo)
    written = write_files(CommandClient(), repo_branch, folder)
    for note in written.notes:
        output.warn(note, "note")
    output.result({"folder": str(folder), "files": written.names}, str(folder), as_json)


def _show_task(task: Task | None, as_json: bool) -> None:
    text = task["markdown"].rstrip() if task else _NO_TASK
    output.result(task, text, as_json)


def _open_document(page: Page, repo_branch: RepoBranch) -> "Document":
    from teamlore_cli.continuity.documents import Decisions, Facts
    from teamlore_cli.continuity.task_documents import ActiveTask, Capsule

    client = CommandClient()
    match page:
        case Page.TASK:
            return ActiveTask(client, repo_branch)
        case Page.CAPSULE:
            return Capsule(client, repo_branch)
        case Page.FACTS:
            return Facts(client, repo_branch.repo)
        case Page.DECISIONS:
            return Decisions(client, repo_branch.repo)


def _read_new_text(old_text: str, file: Path | None) -> str:
    """Read the file, or open the old text in an editor if no file is named."""
    try:
        if file is None:
            return editor.edit(old_text)
        is_stdin = str(file) == "-"
        data = sys.stdin.buffer.read() if is_stdin else file.read_bytes()
        return notices.remove(data.decode("utf-8-sig"))
    except OSError as error:
        raise InvalidRequest(f"Cannot read {file}: {error.strerror}.") from None
    except ValueError:
        raise InvalidRequest(f"Cannot read {file}: it is not UTF-8.") from None


def _keep_unsaved(text: str) -> None:
    """Keep an edit that could not be saved. The editor's temporary file is already deleted."""
    file = make_private_directory(home_directory()) / "unsaved.md"
    file.write_text(text, encoding="utf-8")
    output.warn(f"Your text is in {file}.")
