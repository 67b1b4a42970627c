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


def teamlore(home: str, *arguments: str) -> None:
    # The user's own settings could point the demo at their real gateway.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TEAMLORE_")}
    print(f"\n$ teamlore {shlex.join(arguments)}", flush=True)
    subprocess.run(
        [sys.executable, "-m", "teamlore_cli", *arguments],
        env=inherited | {"TEAMLORE_HOME": home},
        cwd=Path(__file__).parents[1],
        check=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="teamlore-demo-") as home:
        try:
            for step in STEPS:
                teamlore(home, *step)
        finally:
            teamlore(home, "stop")


if __name__ == "__main__":
    main()
