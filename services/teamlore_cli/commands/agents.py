"""`teamlore call` and `teamlore mcp`: the operations, for scripts and for agents."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from teamlore import Client, InvalidRequest, Unavailable
from teamlore.common.profiles import Profile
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
    print_result(operation, given)


def print_result(operation: str, given: dict[str, Any]) -> None:
    client = Client()
    try:
        result = client.call(operation, given)
    except InvalidRequest as error:
        if error.code != "scope_required":
            raise
        result = client.call(operation, given, cwd=str(Path.cwd()))
    output.print_json(result)


def mcp(
    profile: Annotated[
        Profile,
        typer.Option(
            help="Which tools to list.", envvar=["TEAMLORE_MCP_PROFILE", "CONTEXTFORGE_MCP_PROFILE"]
        ),
    ] = Profile.AGENT_CORE,
    tools: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Offer exactly these, with commas between.",
            envvar=["TEAMLORE_MCP_TOOLS", "CONTEXTFORGE_MCP_TOOLS"],
        ),
    ] = None,
    describe_surface: Annotated[
        bool, typer.Option("--describe-surface", help="Print the chosen tools as JSON, and exit.")
    ] = False,
) -> None:
    """Serve the operations to an agent, as MCP on standard input and output."""
    from teamlore_cli.mcp_stdio import Relay, Tools, serve
    from teamlore_cli.notes.tools import NotesTools

    offered: Tools = NotesTools(tools) if profile is Profile.MARKDOWN else Relay(profile, tools)
    if describe_surface:
        listed = offered.tools()
        size = len(json.dumps({"tools": listed}, separators=(",", ":")))
        names = [tool["name"] for tool in listed]
        about = {"profile": profile, "allowlist": bool(tools), "toolCount": len(names)}
        output.print_json(about | {"toolsListBytes": size, "tools": names})
        return
    # A misspelt name stops the start. A gateway that is away does not.
    with contextlib.suppress(Unavailable):
        if tools:
            offered.tools()
    serve(offered, profile)
