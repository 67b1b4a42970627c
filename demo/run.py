"""Run the real pipeline on the sample transcripts, in a throw-away home."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

REPO = "github.com/acme/payments"
STEPS = (
    ("ingest", "demo/transcripts", "--repo", REPO, "--wait"),
    ("resume", "--repo", REPO, "--branch", "webhook-retries"),
    ("search", "why not sleep between attempts?", "--repo", REPO, "--limit", "2"),
    ("status",),
)


def run_teamlore(home: str, *arguments: str) -> None:
    """Print a command as a person would type it, and run it."""
    # The user's own settings could point the demo at their real gateway.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("TEAMLORE_")
    }
    environment["TEAMLORE_HOME"] = home
    print(f"\n$ teamlore {shlex.join(arguments)}", flush=True)
    subprocess.run(
        [sys.executable, "-m", "teamlore_cli", *arguments],
        env=environment,
        cwd=Path(__file__).parents[1],
        check=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="teamlore-demo-") as home:
        try:
            for step in STEPS:
                run_teamlore(home, *step)
        finally:
            run_teamlore(home, "stop")


if __name__ == "__main__":
    main()
