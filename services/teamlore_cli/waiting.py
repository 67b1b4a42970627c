"""Wait for the jobs, or for one batch, and show how far they are."""

import sys
import time
from collections.abc import Callable
from typing import Any

from teamlore import Client
from teamlore.common.money import dollars
from teamlore_cli import output

Report = dict[str, Any]


def is_busy(status: Report) -> bool:
    return bool(status["jobs"]["queued"] or status["jobs"]["running"])


def wait_for_jobs(client: Client, timeout: float | None) -> Report:
    """The last status seen, which is still busy if the time ran out."""
    warned = False

    def look() -> Report:
        nonlocal warned
        status: Report = client.call("status")
        if is_busy(status) and not status["healthy"] and not warned:
            output.warn(status["problems"][0])
            warned = True
        return status

    status = _poll(look, is_busy, _progress, timeout)
    for problem in [] if is_busy(status) else status["problems"]:
        output.warn(problem)
    return status


def wait_for_batch(client: Client, batch_id: str) -> Report:
    """Until it is finished, parked or cancelled."""
    return _poll(
        lambda: client.call("get_batch", batchId=batch_id),
        lambda batch: batch["state"] == "running",
        batch_progress,
        timeout=None,
    )


def batch_progress(batch: Report) -> str:
    return (
        f"{batch['sessionsDone']:,} of {batch['sessions']:,} sessions, "
        f"{batch['turnsDone']:,} of {batch['turns']:,} turns, "
        f"{dollars(batch['spentUsd'])} of {dollars(batch['budgetUsd'])}"
    )


def _poll(
    look: Callable[[], Report],
    goes_on: Callable[[Report], bool],
    describe: Callable[[Report], str],
    timeout: float | None,
) -> Report:
    from rich.console import Console
    from rich.status import Status

    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    spinner, pause = Status("Waiting", console=Console(stderr=True)), 0.05
    if sys.stderr.isatty():
        spinner.start()
    try:
        while goes_on(report := look()) and time.monotonic() < deadline:
            spinner.update(describe(report))
            time.sleep(max(min(pause, deadline - time.monotonic()), 0))
            pause = min(pause * 1.3, 1)
    finally:
        spinner.stop()
    return report


def _progress(status: Report) -> str:
    coverage = status["embeddings"]["coverage"]
    return (
        f"Sessions to distill: {status['undistilledSessions']:,}. "
        f"Chunks to embed: {coverage['total'] - coverage['embedded']:,}."
    )
