"""`teamlore call`: any operation, for scripts."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from teamlore import InvalidRequest
from teamlore.common.json_types import JsonObject
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson


def call(
    operation: Annotated[str, typer.Argument(help="Such as search or get_memory.")],
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="An object, or - for standard input.")
    ] = "{}",
    # Unused: the result is always JSON. It lets a script pass --json to every command.
    as_json: AsJson = True,
) -> None:
    """Run any operation and print its result as JSON.

    An operation that needs a repo and is given none gets this checkout's.
    """
    source = sys.stdin.buffer.read() if arguments == "-" else arguments
    call_and_print(operation, _parse_arguments(source))


def call_and_print(operation: str, arguments: JsonObject) -> None:
    """Print an operation's result. If it needs a repo, retry with the working directory's."""
    client = CommandClient()
    try:
        result = client.call(operation, arguments)
    except InvalidRequest as error:
        if error.code != "scope_required":
            raise
        result = client.call(operation, arguments, cwd=str(Path.cwd()))
    output.print_json(result)


def _parse_arguments(source: str | bytes) -> JsonObject:
    try:
        arguments = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The arguments are not JSON: {error}.", code="invalid_json") from None
    if not isinstance(arguments, dict):
        raise InvalidRequest("The arguments must be a JSON object.")
    return arguments
