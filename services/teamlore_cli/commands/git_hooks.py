"""`teamlore git-hooks`."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore_cli import output, program
from teamlore_cli.continuity.git_hooks import DEFAULT_HOOKS, KNOWN_HOOKS, GitHooks
from teamlore_cli.options import HERE, AsJson, Folder

app = typer.Typer(help="Record commits and merges in the repo's log.", no_args_is_help=True)


@app.command()
def install(
    hook: Annotated[
        list[str] | None, typer.Option(help=f"Repeatable. Default: {', '.join(DEFAULT_HOOKS)}.")
    ] = None,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Add teamlore to the git hooks. What they do already stays."""
    names = hook or DEFAULT_HOOKS
    if any(name not in KNOWN_HOOKS for name in names):
        raise InvalidRequest(f"A hook is one of {', '.join(KNOWN_HOOKS)}.")
    hooks = GitHooks(folder)
    with _file_errors_as_invalid_request():
        program.install_launcher()
        hooks.install(names)
    _report(hooks, as_json)


@app.command()
def uninstall(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Take teamlore out of the git hooks."""
    hooks = GitHooks(folder)
    with _file_errors_as_invalid_request():
        hooks.uninstall()
    _report(hooks, as_json)


@app.command()
def status(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Say which git hooks call teamlore."""
    _report(GitHooks(folder), as_json)


def _report(hooks: GitHooks, as_json: bool) -> None:
    with _file_errors_as_invalid_request():
        names = hooks.installed()
        lost = hooks.lost()
    text = f"Installed in {hooks.folder}: {', '.join(names) or 'none'}."
    output.result({"folder": str(hooks.folder), "installed": names}, text, as_json)
    if lost:
        output.warn(f"Another program took teamlore out of {', '.join(lost)}. Install it again.")


@contextlib.contextmanager
def _file_errors_as_invalid_request() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidRequest(f"Cannot use {error.filename}: {error.strerror}.") from None
