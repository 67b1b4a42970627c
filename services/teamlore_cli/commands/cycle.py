"""`teamlore cycle`: keep a repo's continuity files up to date, once or in a loop."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from teamlore import TeamloreError
from teamlore.common.home import PREFIX
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.commands.chains import EXIT_BROKEN_CHAIN
from teamlore_cli.options import DEFAULT_BUDGET_TOKENS, HERE, AsJson, Folder
from teamlore_cli.wording import describe_broken_link

if TYPE_CHECKING:
    from teamlore_cli.continuity.cycle import CycleResult


def cycle(
    budget_tokens: Annotated[
        int, typer.Option(min=1, metavar="N", help="The size of the briefing that is written.")
    ] = DEFAULT_BUDGET_TOKENS,
    query: Annotated[str | None, typer.Option(help="What that briefing should favour.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on until stopped.")] = False,
    interval_seconds: Annotated[
        float,
        typer.Option(
            min=0.1, max=86_400, help="The pause between runs, with --watch or --install."
        ),
    ] = 120,
    install: Annotated[bool, typer.Option("--install", help="Watch as a user service.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Remove that service.")] = False,
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """If anything has changed: verify the log, write the files, and now and then a snapshot."""
    if uninstall:
        _uninstall_service(folder)
    elif install:
        _install_service(folder, budget_tokens, query, interval_seconds)
    elif watch:
        _watch(folder, budget_tokens, query, interval_seconds, as_json)
    else:
        _run_once(folder, budget_tokens, query, as_json)


def _run_once(folder: Path, budget_tokens: int, query: str | None, as_json: bool) -> None:
    from teamlore_cli.continuity.cycle import run_once

    result = run_once(CommandClient(), folder, budget_tokens, query)
    _report(result, as_json)
    if result.get("broken"):
        raise typer.Exit(EXIT_BROKEN_CHAIN)


def _watch(
    folder: Path, budget_tokens: int, query: str | None, interval_seconds: float, as_json: bool
) -> NoReturn:
    from teamlore_cli.continuity.cycle import run_once

    client = CommandClient()
    while True:
        try:
            result = run_once(client, folder, budget_tokens, query)
        except TeamloreError as error:
            output.warn(error.message)
        else:
            if result["changed"]:
                _report(result, as_json)
        time.sleep(interval_seconds)


def _report(result: "CycleResult", as_json: bool) -> None:
    for link in result.get("broken", []):
        output.warn(f"The log is broken: {describe_broken_link(link)}")
    for note in result.get("notes", []):
        output.warn(note, "note")
    text = f"Refreshed {result['folder']}" if result["changed"] else "Nothing has changed."
    output.result(result, text, as_json)


def _install_service(
    folder: Path, budget_tokens: int, query: str | None, interval_seconds: float
) -> None:
    from teamlore_cli.continuity.service import service_for

    arguments = [
        "cycle",
        "--watch",
        f"--repo={folder}",
        f"--budget-tokens={budget_tokens}",
        f"--interval-seconds={interval_seconds}",
    ]
    if query:
        arguments.append(f"--query={query}")
    if os.environ.get(PREFIX + "URL"):
        output.warn(f"A service does not see {PREFIX}URL. Run `teamlore login` for that gateway.")
    service = service_for(folder)
    service.write(arguments)
    output.say(f"Wrote {service.file}.")
    if failed_command := service.start():
        output.warn(f"It did not start. Run: {failed_command}")


def _uninstall_service(folder: Path) -> None:
    from teamlore_cli.continuity.service import service_for

    service = service_for(folder)
    service.stop()
    if service.file.exists():
        output.say(f"Removed {service.file}.")
    else:
        output.say("It is not installed.")
    service.file.unlink(missing_ok=True)
