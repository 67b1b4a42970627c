"""`teamlore context`."""

import textwrap
from typing import Annotated, Any

import typer

from teamlore import Client
from teamlore.common.text import difference, one_line
from teamlore_cli import output
from teamlore_cli.options import AsJson, Repo, chosen_repo

app = typer.Typer(
    help="Commits and branches of the tasks, facts and decisions.", no_args_is_help=True
)
Name = Annotated[str, typer.Option(help="Of the context branch.")]


@app.command()
def status(repo: Repo = None, as_json: AsJson = False) -> None:
    """Show the branches, the last commits, and what is not committed."""
    found = Client().call("get_context", scopeKey=chosen_repo(repo))
    lines = [f"Branches: {', '.join(found['branches'])}"]
    lines += (f"{each['id']}  {one_line(each['message'], 100)}" for each in found["commits"])
    _show(found, as_json, *lines)


@app.command()
def commit(
    message: Annotated[str, typer.Option("--message", "-m")],
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Record them as they are now."""
    _show(Client().call("commit_context", scopeKey=chosen_repo(repo), message=message), as_json)


@app.command()
def branch(
    name: Name,
    start: Annotated[str | None, typer.Option("--from", help="A branch or a commit.")] = None,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Start a branch, without switching to it."""
    found = Client().call("branch_context", scopeKey=chosen_repo(repo), name=name, start=start)
    _show(found, as_json, f"Made the branch {name}.")


@app.command()
def switch(name: Name, repo: Repo = None, as_json: AsJson = False) -> None:
    """Restore what a branch holds, for everyone in the repo."""
    _show(Client().call("switch_context", scopeKey=chosen_repo(repo), name=name), as_json)


@app.command()
def merge(
    source: Name,
    target: Annotated[str | None, typer.Option(help="Default: the active branch.")] = None,
    prefer: Annotated[
        str | None, typer.Option(help="source or target, to settle conflicts.")
    ] = None,
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Merge one branch into another. With conflicts, change nothing and exit 1."""
    found = Client().call(
        "merge_context", scopeKey=chosen_repo(repo), source=source, target=target, prefer=prefer
    )
    lines = [
        f"Conflict in {each['key']}, from target (-) to source (+):\n"
        + textwrap.indent(difference(each["target"] or "", each["source"] or ""), "  ")
        for each in found["conflicts"]
    ]
    is_stuck = bool(lines and not prefer)
    _show(found, as_json, *lines, *["Nothing was merged. --prefer chooses a side."] * is_stuck)
    raise typer.Exit(is_stuck)


def _show(context: dict[str, Any], as_json: bool, *more: str) -> None:
    lines = [
        f"On the context branch {context['activeBranch']}, at {context['head'] or 'no commit'}."
    ]
    for name, label in (("changed", "Changed"), ("uncommitted", "Not committed")):
        lines += [f"{label}: {one_line(', '.join(context[name]), 1_000)}"] * bool(context[name])
    output.result(context, "\n".join([*lines, *more]), as_json)
