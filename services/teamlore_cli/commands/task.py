"""`teamlore task`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from teamlore import Client, InvalidRequest, TeamloreError
from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.text import counted
from teamlore_cli import editor, output
from teamlore_cli.commands.events import Several
from teamlore_cli.options import AsJson, Branch, Repo, on_branch

app = typer.Typer(help="The active task, project facts and decisions.", no_args_is_help=True)
_NONE = "There is no active task. `teamlore task set --objective …` starts one."


class Page(StrEnum):
    TASK = "task"
    CAPSULE = "capsule"
    FACTS = "facts"
    DECISIONS = "decisions"


@app.command()
def show(repo: Repo = None, branch: Branch = None, as_json: AsJson = False) -> None:
    """Print the active task."""
    task = Client().call("get_task", on_branch(repo, branch)[0])
    output.result(task, task["markdown"].rstrip() if task else _NONE, as_json)


@app.command("set")
def set_(
    objective: str | None = None,
    criterion: Several = None,
    constraint: Several = None,
    path: Several = None,
    command: Several = None,
    step: Several = None,
    status: str | None = None,
    capsule: Annotated[str | None, typer.Option(help="The name of its capsule.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the earlier task.")] = False,
    repo: Repo = None,
    branch: Branch = None,
    as_json: AsJson = False,
) -> None:
    """Set parts of the active task. Those left out stay."""
    texts = {"objective": objective, "status": status, "capsule": capsule, "clear": clear}
    lists = {"acceptanceCriteria": criterion, "constraints": constraint, "keyPaths": path}
    lists |= {"verificationCommands": command, "plan": step}
    task = Client().call("set_task", on_branch(repo, branch)[0], **texts, **lists)
    output.result(task, task["markdown"].rstrip() if task else _NONE, as_json)


@app.command()
def edit(
    page: Annotated[Page, typer.Argument()] = Page.TASK,
    file: Annotated[
        Path | None, typer.Option("--from", help="Read this, or -, and open no editor.")
    ] = None,
    repo: Repo = None,
    branch: Branch = None,
) -> None:
    """Change the task, its capsule, the project's facts or its decisions in $EDITOR."""
    before, save = _opened(page, on_branch(repo, branch)[0])
    try:
        after = editor.edited(before) if file is None else _read(file)
    except (OSError, ValueError) as error:
        raise InvalidRequest(
            f"Cannot read {file}: {getattr(error, 'strerror', 'it is not UTF-8')}."
        ) from None
    try:
        output.say("Nothing changed." if after == before or not after.strip() else save(after))
    except TeamloreError:
        if file is None:
            (kept := make_private_directory(home_directory()) / "unsaved.md").write_text(
                after, "utf-8"
            )
            output.warn(f"Your text is in {kept}.")
        raise


def _read(file: Path) -> str:
    return (sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()).decode("utf-8-sig")


def _opened(page: Page, place: dict[str, str | None]) -> tuple[str, Callable[[str], str]]:
    from teamlore.common import task_text
    from teamlore_cli.continuity.documents import Decisions, Facts

    client = Client()
    if page in (Page.FACTS, Page.DECISIONS):
        document = (Facts if page is Page.FACTS else Decisions)(client, place["scopeKey"] or "")
        return document.text(), lambda text: f"Made {counted(document.save(text), 'change')}."
    task = client.call("get_task", place) or {"markdown": "", "version": 0, "capsule": ""}

    def save(text: str) -> str:
        own = (
            {"markdown": text}
            if page is Page.TASK
            else {"capsuleText": text, "capsule": task["capsule"]}
        )
        client.call("set_task", place | own, baseVersion=task["version"])
        return "Saved."

    if page is Page.TASK:
        return task_text.render(task_text.parse(task["markdown"]), with_blanks=True), save
    if not task["capsule"]:
        raise InvalidRequest("Name the capsule first: `teamlore task set --capsule NAME`.")
    held = client.call("get_memory", scopeKey=place["scopeKey"], key=f"capsule:{task['capsule']}")
    return held["content"] if held else "", save


@app.command()
def files(
    folder: Annotated[Path | None, typer.Argument(help="Default: one in TEAMLORE_HOME.")] = None,
    repo: Repo = None,
    branch: Branch = None,
    as_json: AsJson = False,
) -> None:
    """Write it all out as Markdown files, and print their folder."""
    from teamlore_cli.continuity import files as copies

    place = on_branch(repo, branch)[0]
    folder = folder.absolute() if folder else copies.folder_of(place["scopeKey"] or "")
    names = copies.write(Client(), place, folder)
    output.result({"folder": str(folder), "files": names}, str(folder), as_json)
