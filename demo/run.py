"""Show one person's correction and fix reaching another's agent, with no model.

It runs the real pipeline on the sample transcripts, in a throw-away home and checkout.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[1]
REPO = "github.com/acme/payments"
TASK = "Calculate the discount amount of a coupon, as a percentage of the money paid."
COMMAND = "pytest tests/coupons -q"
ERROR = "Exit code 1\nE   sqlalchemy.exc.OperationalError: no such table: refund_fees"
# A hook stays silent if the gateway is slow, as it may be on a busy machine.
HOOK_TRIES = 5


class Laptop:
    """Runs teamlore with a home of its own."""

    def __init__(self, home: Path, **settings: str) -> None:
        # The user's own settings could point the demo at their real gateway.
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("TEAMLORE_")
        }
        self._environment |= {"TEAMLORE_HOME": str(home), **settings}

    def run(self, *arguments: str, given: str = "") -> str:
        command = [sys.executable, "-m", "teamlore_cli", *arguments]
        return subprocess.check_output(
            command, input=given, env=self._environment, cwd=PROJECT, text=True
        )

    def show(self, *arguments: str) -> None:
        """Print a command as a person would type it, and then its output."""
        print(f"\n$ teamlore {shlex.join(arguments)}", flush=True)
        print(self.run(*arguments), end="")

    def show_hook(self, event: str, checkout: Path, **details: object) -> None:
        """Call a hook as Claude Code does, and print what it tells the agent."""
        for attempt in range(HOOK_TRIES):
            given = {"session_id": f"{event}-{attempt}", "cwd": str(checkout), **details}
            if reply := self.run("hook", event, given=json.dumps(given)):
                print(json.loads(reply)["hookSpecificOutput"]["additionalContext"])
                return
            self.run("wait")
        sys.exit(f"The hook {event} said nothing.")


def teammate(name: str, host: Laptop, folder: Path) -> Laptop:
    """Make a laptop that uses the host's gateway, with a token of its own."""
    created = json.loads(host.run("token", "create", name, "--scope", f"repo:{REPO}", "--json"))
    gateway = json.loads((folder / "host" / "gateway.json").read_text(encoding="utf-8"))
    return Laptop(folder / name, TEAMLORE_URL=gateway["url"], TEAMLORE_TOKEN=created["token"])


def new_checkout(folder: Path) -> Path:
    subprocess.run(
        ["git", "init", "--quiet", "--initial-branch=webhook-retries", folder], check=True
    )
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", f"https://{REPO}"], check=True)
    return folder


def tell_story(host: Laptop, folder: Path) -> None:
    first = teammate("first-teammate", host, folder)
    print("The first teammate corrected their agent, and it mended a failing test run.")
    first.show("ingest", "demo/lessons", "demo/transcripts", "--repo", REPO, "--wait")
    first.show("lessons", "--repo", REPO)

    second = teammate("second-teammate", host, folder)
    checkout = new_checkout(folder / "payments")
    print("\nThe second teammate starts a conversation. Their agent is told:\n")
    second.show_hook("SessionStart", checkout, source="startup")
    print(f'\nIn another, they type "{TASK}" Their agent is told:\n')
    second.show_hook("UserPromptSubmit", checkout, prompt=TASK)
    print(f"\nIt runs `{COMMAND}`, which fails. It is told:\n")
    failure = {"tool_name": "Bash", "tool_input": {"command": COMMAND}, "error": ERROR}
    second.show_hook("PostToolUseFailure", checkout, **failure)
    second.run("wait")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="teamlore-demo-", ignore_cleanup_errors=True) as folder:
        host = Laptop(Path(folder, "host"))
        try:
            tell_story(host, Path(folder))
        finally:
            host.run("stop")


if __name__ == "__main__":
    main()
