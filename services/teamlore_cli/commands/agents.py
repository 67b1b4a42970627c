"""`teamlore call` and `teamlore mcp`: the operations, for scripts and for agents."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from teamlore import Client, InvalidRequest
from teamlore.profiles import Profile
from teamlore_cli import output
from teamlore_cli.options import AsJson


def call(
    operation: Annotated[str, typer.Argument(help="Such as search or get_memory.")],
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="An object, or - for standard input.")
    ] = "{}",
    as_json: AsJson = True,
) -> None:
    """Run any operation and print its result as JSON.

    An operation that needs a repo and is given none gets this checkout's.
    """
    try:
        given = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The arguments are not JSON: {error}.", code="invalid_json") from None
    if not isinstance(given, dict):
        raise InvalidRequest("The arguments must be a JSON object.")
    client = Client()
    try:
        result = client.call(operation, given)
    except InvalidRequest as error:
        if error.code != "scope_required":
            raise
        result = client.call(operation, given, cwd=str(Path.cwd()))
    output.print_json(result)


def mcp(
    profile: Annotated[Profile, typer.Option(help="Which tools to list.")] = Profile.AGENT_CORE,
) -> None:
    """Serve the operations to an agent, as MCP on standard input and output."""
    from teamlore_cli.mcp_stdio import serve

    serve(profile)
