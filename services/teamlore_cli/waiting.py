"""Wait until no job is queued or running."""

import sys
import time
from typing import Any

from teamlore import Client
from teamlore_cli import output


def is_busy(status: dict[str, Any]) -> bool:
    return bool(status["jobs"]["queued"] or status["jobs"]["running"])


def wait_for_jobs(client: Client, timeout: float | None) -> dict[str, Any]:
    """The last status seen, which is still busy if the time ran out."""
    from rich.console import Console
    from rich.status import Status

    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    spinner = Status("Waiting for jobs", console=Console(stderr=True))
    pause, warned = 0.05, False
    if sys.stderr.isatty():
        spinner.start()
    try:
        while is_busy(status := client.call("status")) and time.monotonic() < deadline:
            spinner.update(_progress(status))
            if not status["healthy"] and not warned:
                output.warn(status["problems"][0])
                warned = True
            time.sleep(max(min(pause, deadline - time.monotonic()), 0))
            pause = min(pause * 1.3, 1)
    finally:
        spinner.stop()
    if not is_busy(status):
        for problem in status["problems"]:
            output.warn(problem)
    return dict(status)


def _progress(status: dict[str, Any]) -> str:
    coverage = status["embeddings"]["coverage"]
    return (
        f"Sessions to distill: {status['undistilledSessions']:,}. "
        f"Chunks to embed: {coverage['total'] - coverage['embedded']:,}."
    )
