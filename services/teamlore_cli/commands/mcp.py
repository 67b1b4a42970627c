"""`teamlore mcp`: serve the operations to an agent as MCP tools."""

import contextlib
import json
from typing import Annotated

import typer

from teamlore import Unavailable
from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore_cli import output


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
    from teamlore_cli.mcp_relay import Relay
    from teamlore_cli.mcp_stdio import Toolset, serve
    from teamlore_cli.notes.tools import NotesTools

    # The Markdown notes live in the checkout. Every other profile's tools are the gateway's.
    toolset: Toolset = NotesTools(tools) if profile is Profile.MARKDOWN else Relay(profile, tools)
    if describe_surface:
        _print_tool_summary(toolset.tools(), profile, has_allowlist=bool(tools))
        return
    if tools:
        # Listing the tools raises if --tools has an unknown name, so a typo fails at startup.
        # An unreachable gateway is no reason to fail: it may be back by the first call.
        with contextlib.suppress(Unavailable):
            toolset.tools()
    serve(toolset, profile)


def _print_tool_summary(tools: list[JsonObject], profile: Profile, *, has_allowlist: bool) -> None:
    # Compact, as an agent receives it. Only its size is printed.
    listing = json.dumps({"tools": tools}, separators=(",", ":"))
    summary = {
        "profile": profile,
        "allowlist": has_allowlist,
        "toolCount": len(tools),
        "toolsListBytes": len(listing),
        "tools": [tool["name"] for tool in tools],
    }
    output.print_json(summary)
