"""Wait for the jobs, or for one batch, and show their progress."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

from teamlore import Client
from teamlore.common.money import dollars
from teamlore_cli import output
from teamlore_cli.job_progress import job_progress
from teamlore_cli.replies import Batch, Status

_FIRST_PAUSE_SECONDS = 0.05
_MAX_PAUSE_SECONDS = 1
_BACKOFF_FACTOR = 1.3


def is_busy(status: Status) -> bool:
    """Tell whether any job is queued or running."""
    return status["jobs"]["queued"] > 0 or status["jobs"]["running"] > 0


def wait_for_jobs(client: Client, timeout: float | None) -> Status:
    """Wait until no job is queued or running, and return the last status.

    After a timeout, that status still has queued or running jobs.
    """
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    pauses = _growing_pauses()
    has_warned = False
    with job_progress() as show_progress:
        while True:
            status: Status = client.call("status")
            if not is_busy(status):
                break
            if not has_warned:
                has_warned = _warn_if_unhealthy(status)
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                return status
            show_progress(status)
            time.sleep(min(next(pauses), seconds_left))
    for problem in status["problems"]:
        output.warn(problem)
    return status


def wait_for_batch(client: Client, batch_id: str) -> Batch:
    """Wait until the batch has no queued or running job, and return it."""
    pauses = _growing_pauses()
    has_warned = False
    with _spinner() as show_progress:
        while True:
            batch: Batch = client.call("get_batch", batchId=batch_id)
            if batch["state"] != "running":
                return batch
            if not has_warned:
                has_warned = _warn_if_unhealthy(client.call("status"))
            show_progress(batch_progress(batch))
            time.sleep(next(pauses))


def batch_progress(batch: Batch) -> str:
    """Say how much of a batch is done, and how much of its budget is spent."""
    return (
        f"{batch['sessionsDone']:,} of {batch['sessions']:,} sessions, "
        f"{batch['turnsDone']:,} of {batch['turns']:,} turns, "
        f"{dollars(batch['spentUsd'])} of {dollars(batch['budgetUsd'])}"
    )


def _warn_if_unhealthy(status: Status) -> bool:
    """Print what holds the work up, and say whether anything does."""
    if status["healthy"]:
        return False
    output.warn(status["problems"][0])
    return True


def _growing_pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE_SECONDS
    while True:
        yield pause
        pause = min(pause * _BACKOFF_FACTOR, _MAX_PAUSE_SECONDS)


@contextlib.contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    """Show a spinner if standard error is a terminal. Yield a function that sets its text."""
    import rich.console
    import rich.status

    spinner = rich.status.Status("Waiting", console=rich.console.Console(stderr=True))
    if sys.stderr.isatty():
        spinner.start()
    try:
        yield spinner.update
    finally:
        spinner.stop()
