"""`teamlore git-hooks` and `teamlore cycle`."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from teamlore import Client, InvalidRequest, TeamloreError
from teamlore.common.home import PREFIX
from teamlore_cli import output
from teamlore_cli.commands.events import described
from teamlore_cli.continuity.git_hooks import KNOWN, USUAL, GitHooks
from teamlore_cli.options import HERE, AsJson, Folder

hooks = typer.Typer(help="Record commits and merges in the repo's log.", no_args_is_help=True)


@hooks.command()
def install(
    hook: Annotated[
        list[str] | None, typer.Option(help=f"Repeatable. Default: {', '.join(USUAL)}.")
    ] = None,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Add teamlore to the git hooks. What they do already stays."""
    if set(hook or []) - set(KNOWN):
        raise InvalidRequest(f"A hook is one of {', '.join(KNOWN)}.")
    _change(folder, lambda own: own.install(hook or list(USUAL)), as_json)


@hooks.command()
def uninstall(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Take teamlore out of the git hooks."""
    _change(folder, GitHooks.uninstall, as_json)


@hooks.command()
def status(folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Say which git hooks call teamlore."""
    _change(folder, lambda _: None, as_json)


def _change(folder: Path, change: Callable[[GitHooks], None], as_json: bool) -> None:
    try:
        change(own := GitHooks(folder))
        names = own.installed()
    except OSError as error:
        raise InvalidRequest(f"Cannot use {error.filename}: {error.strerror}.") from None
    text = f"Installed in {own.folder}: {', '.join(names) or 'none'}."
    output.result({"folder": str(own.folder), "installed": names}, text, as_json)


def cycle(
    budget_tokens: Annotated[int, typer.Option(min=1, metavar="N")] = 1_800,
    query: str | None = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on until stopped.")] = False,
    interval_seconds: Annotated[float, typer.Option(min=0.1, max=86_400)] = 120,
    install: Annotated[bool, typer.Option("--install", help="Watch as a user service.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Remove that service.")] = False,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """If anything has changed: verify the log, write the files, and now and then a snapshot."""
    from teamlore_cli.continuity.cycle import run_once

    if install or uninstall:
        settings = {
            "repo": folder,
            "budget-tokens": budget_tokens,
            "interval-seconds": interval_seconds,
            "query": query,
        }
        arguments = [
            "cycle",
            "--watch",
            *(f"--{name}={value}" for name, value in settings.items() if value),
        ]
        _set_service(folder, None if uninstall else arguments)
        return
    client = Client()
    while True:
        try:
            done = run_once(client, folder, budget_tokens, query)
        except TeamloreError as error:
            if not watch:
                raise
            output.warn(error.message)
        else:
            for link in done.get("broken", []):
                output.warn(f"The log is broken: {described(link)}")
            if done["changed"] or not watch:
                output.result(
                    done,
                    f"Refreshed {done['folder']}" if done["changed"] else "Nothing has changed.",
                    as_json,
                )
            if not watch:
                raise typer.Exit(2 if done.get("broken") else 0)
        time.sleep(interval_seconds)


def _set_service(folder: Path, arguments: list[str] | None) -> None:
    from teamlore_cli.continuity.service import Service

    service = Service(folder)
    if arguments is None:
        service.stop()
        output.say(f"Removed {service.file}." if service.file.exists() else "It is not installed.")
        service.file.unlink(missing_ok=True)
        return
    if os.environ.get(PREFIX + "URL"):
        output.warn(f"A service does not see {PREFIX}URL. Run `teamlore login` for that gateway.")
    service.write(arguments)
    output.say(f"Wrote {service.file}.")
    if failed := service.start():
        output.warn(f"It did not start. Run: {failed}")
