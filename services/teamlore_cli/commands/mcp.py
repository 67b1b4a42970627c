"""`teamlore mcp`: serve the operations to an agent as MCP tools.

`entry.py` takes a quicker way to the same code, through `mcp_server/start.py`.
"""

from typing import Annotated

import typer

from teamlore.common.profiles import Profile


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
    from teamlore_cli.mcp_server import start

    start.run(profile, tools, describe_surface=describe_surface)
