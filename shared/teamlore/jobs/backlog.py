"""What the ledger says about the state of the work."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Select, func, select

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs.models import IS_PARKED, Job, JobStatus


@dataclass(frozen=True)
class Tally:
    kind: str
    lane: str
    status: str
    count: int
    first_due_at: datetime
    last_finished_at: datetime | None


def tallies(tx: Tx, scope_ids: Select[int]) -> list[Tally]:
    """One statement, so a job that hands over to its follow-up is never missed between two."""
    group = (Job.kind, Job.lane, Job.status)
    rows = tx.execute(
        select(*group, func.count(), func.min(Job.run_at), func.max(Job.finished_at))
        .where(Job.scope_id.in_(scope_ids))
        .group_by(*group)
    )
    return [Tally(*row) for row in rows]


def newest_reason(tx: Tx, scope_ids: Select[int], kind: str, status: JobStatus) -> str | None:
    """Why the newest parked or failed job of a kind is so."""
    error = tx.scalar(
        select(Job.error)
        .filter_by(kind=kind, status=status)
        .where(Job.scope_id.in_(scope_ids))
        .order_by(Job.id.desc())
        .limit(1)
    )
    return str(error["message"]) if error else None


def parked_reasons(tx: Tx, scope_ids: Select[int]) -> list[tuple[str, int]]:
    """The commonest reasons, with how many jobs each holds up."""
    message = Job.error["message"].as_string().label("message")
    rows = tx.execute(
        select(message, func.count())
        .where(IS_PARKED, Job.scope_id.in_(scope_ids))
        .group_by("message")
        .order_by(func.count().desc())
        .limit(3)
    )
    return [(text, count) for text, count in rows]


def has_work(tx: Tx) -> bool:
    """Including jobs that wait for tomorrow's budget or for a provider, but not for a person."""
    resumes = (
        (Job.status == JobStatus.PARKED)
        & Job.waiting_for.is_not(None)
        & (Job.run_at < db_now(86_400))
    )
    busy = select(Job.id).where(Job.status.in_((JobStatus.QUEUED, JobStatus.RUNNING)) | resumes)
    return tx.scalar(busy.limit(1)) is not None
