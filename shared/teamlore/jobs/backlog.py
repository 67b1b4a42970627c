"""Statistics on the jobs in the ledger, for status reports and metrics."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs.kinds import Queue
from teamlore.jobs.models import BUSY, IS_PARKED, LEASE_LOSSES, Job, JobStatus, Total
from teamlore.scopes.models import ScopeIds

_RECENT_JOBS = 200
_MAX_REASONS = 3
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Tally:
    """The jobs of one queue that are in one status."""

    kind: str
    lane: str
    status: str
    count: int
    first_due_at: datetime
    last_finished_at: datetime | None


def tallies(tx: Tx, scope_ids: ScopeIds | None = None) -> list[Tally]:
    """Count the jobs of these scopes, or of all, by queue and status.

    It is one statement. With two, a job could finish and submit its follow-up in between, and
    neither would be counted as unfinished.
    """
    group = (Job.kind, Job.lane, Job.status)
    query = select(*group, func.count(), func.min(Job.run_at), func.max(Job.finished_at))
    if scope_ids is not None:
        query = query.where(Job.scope_id.in_(scope_ids))
    return [Tally(*row) for row in tx.execute(query.group_by(*group))]


def count_in(tallies: Iterable[Tally], status: JobStatus) -> int:
    """Count the jobs that are in this status."""
    return sum(tally.count for tally in tallies if tally.status == status)


def in_queue(tallies: Iterable[Tally], queue: Queue) -> list[Tally]:
    """Pick the tallies of one queue."""
    return [tally for tally in tallies if Queue(tally.kind, tally.lane) == queue]


def longest_wait(tallies: Iterable[Tally], now: datetime) -> float | None:
    """Return the seconds for which the oldest queued job has been due. None if none is queued."""
    due_times = [tally.first_due_at for tally in tallies if tally.status == JobStatus.QUEUED]
    if not due_times:
        return None
    return max((now - min(due_times)).total_seconds(), 0)


def last_success(tallies: Iterable[Tally]) -> datetime | None:
    """Return when a job last succeeded."""
    finish_times = [
        tally.last_finished_at
        for tally in tallies
        if tally.status == JobStatus.SUCCEEDED and tally.last_finished_at
    ]
    return max(finish_times, default=None)


def newest_reason(tx: Tx, scope_ids: ScopeIds, kind: str, status: JobStatus) -> str | None:
    """Say why the newest parked or failed job of a kind is in that status."""
    error = tx.scalar(
        select(Job.error)
        .filter_by(kind=kind, status=status)
        .where(Job.scope_id.in_(scope_ids))
        .order_by(Job.id.desc())
        .limit(1)
    )
    return str(error["message"]) if error else None


def parked_reasons(tx: Tx, scope_ids: ScopeIds) -> list[tuple[str, int]]:
    """List the commonest reasons why jobs are parked, with how many jobs each holds up."""
    message = Job.error["message"].as_string().label("message")
    rows = tx.execute(
        select(message, func.count())
        .where(IS_PARKED, Job.scope_id.in_(scope_ids))
        .group_by("message")
        .order_by(func.count().desc())
        .limit(_MAX_REASONS)
    )
    return [(reason, count) for reason, count in rows]


def has_work(tx: Tx) -> bool:
    """Say whether any job will run without a person's help.

    That includes jobs that wait for tomorrow's budget or for a provider.
    """
    resumes_within_a_day = (
        (Job.status == JobStatus.PARKED)
        & Job.waiting_for.is_not(None)
        & (Job.run_at < db_now(_DAY_SECONDS))
    )
    will_run = select(Job.id).where(Job.status.in_(BUSY) | resumes_within_a_day)
    return tx.scalar(will_run.limit(1)) is not None


def lease_losses(tx: Tx) -> int:
    """Count the jobs that were ever requeued or failed because their lease expired."""
    return tx.scalar(select(Total.count).filter_by(name=LEASE_LOSSES)) or 0


def recent_refusals(tx: Tx, scope_ids: ScopeIds) -> list[str]:
    """List why the model refused each window among the day's newest jobs, newest first."""
    newest = (
        select(Job.result["byRuleBecause"].as_string())
        .where(Job.status == JobStatus.SUCCEEDED, Job.scope_id.in_(scope_ids))
        .where(Job.finished_at > db_now(-_DAY_SECONDS))
        .order_by(Job.finished_at.desc())
        .limit(_RECENT_JOBS)
    )
    return [reason for reason in tx.scalars(newest) if reason]
