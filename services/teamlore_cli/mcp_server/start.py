"""Read the options of `teamlore mcp`, and run it.

`commands/mcp.py` declares the same options for `--help`. Typer is too slow to import here.
"""

import argparse
import json
import sys

from teamlore import TeamloreError
from teamlore.common.home import settings_in_environment
from teamlore.common.profiles import Profile
from teamlore.local import working_directory
from teamlore_cli import output
from teamlore_cli.mcp_server.markdown import MarkdownTools
from teamlore_cli.mcp_server.relay import Relay
from teamlore_cli.mcp_server.stdio import Server
from teamlore_cli.mcp_server.toolset import NoTools, Toolset
from teamlore_cli.setup.presence import is_set_up


def main(arguments: list[str]) -> None:
    settings = settings_in_environment()
    parser = argparse.ArgumentParser(prog="teamlore mcp", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--profile",
        type=Profile,
        choices=list(Profile),
        default=settings.get("mcp_profile") or Profile.AGENT_CORE,
    )
    parser.add_argument("--tools", metavar="NAMES", default=settings.get("mcp_tools"))
    parser.add_argument("--describe-surface", action="store_true")
    parser.add_argument("--plugin", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    try:
        run(
            options.profile,
            options.tools,
            describe_surface=options.describe_surface,
            plugin=options.plugin,
        )
    except TeamloreError as error:
        output.fail(error)


def run(
    profile: Profile, tools: str | None, *, describe_surface: bool, plugin: bool = False
) -> None:
    allowlist = (tools or "").replace(",", " ").split()
    toolset = _choose_toolset(profile, allowlist, plugin=plugin)
    if describe_surface:
        _print_summary(toolset, profile, allowlist)
    else:
        Server(toolset, sys.stdout.buffer).serve(sys.stdin.buffer)


def _choose_toolset(profile: Profile, allowlist: list[str], *, plugin: bool) -> Toolset:
    # The plugin's server is started in every folder. If it exited, the agent would show an error.
    if plugin and not is_set_up(working_directory.require()):
        return NoTools()
    if profile is Profile.MARKDOWN:
        return MarkdownTools(allowlist)
    return Relay(profile, allowlist)


def _print_summary(toolset: Toolset, profile: Profile, allowlist: list[str]) -> None:
    toolset.refresh()
    tools = toolset.tools()
    # Compact, as an agent receives it. Only its size is printed.
    listing = json.dumps({"tools": tools}, separators=(",", ":"))
    summary = {
        "profile": profile,
        "allowlist": bool(allowlist),
        "toolCount": len(tools),
        "toolsListBytes": len(listing),
        "tools": [tool["name"] for tool in tools],
    }
    output.print_json(summary)
