"""The entry point of the `teamlore` program.

Hooks and the MCP server are dispatched here, before typer is imported, because an agent or git
waits for them.
"""

import gc
import sys


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else None
    arguments = sys.argv[2:]

    if sys.platform == "win32":
        # Hook files are shared through the repo, and must not disturb a teammate on Windows.
        if command not in ("hook", "git-hook"):
            sys.exit("error: teamlore runs on Linux and macOS. On Windows, run it in WSL.")
    elif command == "hook" and "--help" not in arguments:
        # A hook is too short-lived to need the collector, which slows its imports.
        gc.disable()
        from teamlore_cli.capture import hook

        hook.main(arguments)
    elif command == "git-hook":
        from teamlore_cli.capture import git_hook

        git_hook.main(arguments[0] if arguments else "")
    elif command == "mcp" and "--help" not in arguments:
        from teamlore_cli.mcp_server import start

        start.main(arguments)
    else:
        from teamlore_cli import main as command_line

        command_line.main()
