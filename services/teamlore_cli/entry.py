"""The `teamlore` program. A hook must not wait for the command line's libraries to load."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from teamlore_cli.capture import hook

        hook.main(sys.argv[2:])
    elif sys.argv[1:2] == ["git-hook"]:
        from teamlore_cli.capture import git_hook

        git_hook.main("".join(sys.argv[2:3]))
    else:
        from teamlore_cli import main as command_line

        command_line.main()
