"""Judge from the ledger whether the work is getting done, and say what holds it up."""

from collections.abc import Sequence
from datetime import datetime

from teamlore.common.text import counted, duration
from teamlore.db.database import Tx
from teamlore.jobs import backlog
from teamlore.jobs.backlog import Tally
from teamlore.jobs.models import JobStatus
from teamlore.scopes.models import ScopeIds

STALLED_SECONDS = 300


def describe_standstill(tallies: Sequence[Tally], workers: int, now: datetime) -> str | None:
    """Say why jobs wait while nothing completes, or return None if the work is healthy."""
    queued = backlog.count_in(tallies, JobStatus.QUEUED)
    running = backlog.count_in(tallies, JobStatus.RUNNING)
    if workers == 0 and queued + running > 0:
        return "Jobs are waiting and no worker is running. Start `teamlore worker`."

    waited_seconds = backlog.longest_wait(tallies, now)
    if waited_seconds is None or waited_seconds <= STALLED_SECONDS:
        return None
    last_success = backlog.last_success(tallies)
    if last_success:
        seconds_without_success = (now - last_success).total_seconds()
    else:
        seconds_without_success = waited_seconds
    if seconds_without_success <= STALLED_SECONDS:
        return None
    return f"Jobs are waiting and none has completed for {duration(seconds_without_success)}."


def describe_lesser_faults(
    tx: Tx, scope_ids: ScopeIds, tallies: Sequence[Tally], vector_problem: str | None
) -> list[str]:
    """Describe the problems short of a standstill: no vector search, parked jobs, failed jobs."""
    faults = []
    if vector_problem:
        faults.append(f"{vector_problem} Search uses keywords alone.")
    if backlog.count_in(tallies, JobStatus.PARKED):
        for reason, count in backlog.parked_reasons(tx, scope_ids):
            # The vector problem is reported above already.
            if reason != vector_problem:
                faults.append(f"{counted(count, 'job')} parked: {reason}")
    if failed := backlog.count_in(tallies, JobStatus.FAILED):
        faults.append(f"{counted(failed, 'job')} failed. See `teamlore jobs --status failed`.")
    return faults
