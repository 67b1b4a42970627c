"""`teamlore context`: git-like commits and branches of a repo's tasks, facts and decisions."""

import textwrap
from collections.abc import Sequence
from typing import Annotated, TypedDict

import typer

from teamlore.common.text import difference, one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, chosen_repo

app = typer.Typer(
    help="Commits and branches of the tasks, facts and decisions.", no_args_is_help=True
)
BranchName = Annotated[str, typer.Option(help="Of the context branch.")]

_MAX_MESSAGE_CHARS = 100
_MAX_KEY_LIST_CHARS = 1_000


class Commit(TypedDict):
    id: str
    message: str


class MergeConflict(TypedDict):
    key: str
    target: str | None
    source: str | None


class Context(TypedDict):
    activeBranch: str
    # Maps each branch's name to its newest commit, or to None if it has none.
    branches: dict[str, str | None]
    head: str | None
    commits: list[Commit]
    # Both hold the keys of memories.
    changed: list[str]
    uncommitted: list[str]
    conflicts: list[MergeConflict]


@app.command()
def status(repo: Repo = None, as_json: AsJson = False) -> None:
    """Show the branches, the last commits, and what is not committed."""
    context: Context = CommandClient().call("get_context", scopeKey=chosen_repo(repo))
    lines = [f"Branches: {', '.join(context['branches'])}"]
    for past_commit in context["commits"]:
        lines.append(f"{past_commit['id']}  {one_line(past_commit['message'], _MAX_MESSAGE_CHARS)}")
    _show(context, as_json, lines)


@app.command()
def commit(
    message: Annotated[str, typer.Option("--message", "-m", help="What has changed.")],
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Record them as they are now."""
    context: Context = CommandClient().call(
        "commit_context", scopeKey=chosen_repo(repo), message=message
    )
    _show(context, as_json)


@app.command()
def branch(
    name: BranchName,
    start: Annotated[str | None, typer.Option("--from", help="A branch or a commit.")] = None,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Start a branch, without switching to it."""
    context: Context = CommandClient().call(
        "branch_context", scopeKey=chosen_repo(repo), name=name, start=start
    )
    _show(context, as_json, [f"Made the branch {name}."])


@app.command()
def switch(name: BranchName, repo: Repo = None, as_json: AsJson = False) -> None:
    """Restore what a branch holds, for everyone in the repo."""
    context: Context = CommandClient().call("switch_context", scopeKey=chosen_repo(repo), name=name)
    _show(context, as_json)


@app.command()
def merge(
    source: BranchName,
    target: Annotated[str | None, typer.Option(help="Default: the active branch.")] = None,
    prefer: Annotated[
        str | None, typer.Option(help="source or target, to settle conflicts.")
    ] = None,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Merge one branch into another. With conflicts, change nothing and exit 1."""
    context: Context = CommandClient().call(
        "merge_context", scopeKey=chosen_repo(repo), source=source, target=target, prefer=prefer
    )
    lines = [_describe_conflict(conflict) for conflict in context["conflicts"]]
    if context["conflicts"] and not prefer:
        lines.append("Nothing was merged. --prefer chooses a side.")
        _show(context, as_json, lines)
        raise typer.Exit(1)
    _show(context, as_json, lines)


def _describe_conflict(conflict: MergeConflict) -> str:
    heading = f"Conflict in {conflict['key']}, from target (-) to source (+):\n"
    diff = difference(conflict["target"] or "", conflict["source"] or "")
    return heading + textwrap.indent(diff, "  ")


def _show(context: Context, as_json: bool, more_lines: Sequence[str] = ()) -> None:
    head = context["head"] or "no commit"
    lines = [f"On the context branch {context['activeBranch']}, at {head}."]
    if context["changed"]:
        lines.append(f"Changed: {_list_keys(context['changed'])}")
    if context["uncommitted"]:
        lines.append(f"Not committed: {_list_keys(context['uncommitted'])}")
    lines.extend(more_lines)
    output.result(context, "\n".join(lines), as_json)


def _list_keys(keys: list[str]) -> str:
    return one_line(", ".join(keys), _MAX_KEY_LIST_CHARS)
