"""Find jobs with a `JobFilter`, so that callers need no SQL."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Select, select

from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.errors import NotFound
from teamlore.jobs.models import BUSY, UNFINISHED, Job
from teamlore.scopes.models import ScopeIds


@dataclass(frozen=True)
class JobFilter:
    """The jobs that match every field that is given."""

    ids: Collection[str] | None = None
    kind: str | None = None
    statuses: Collection[str] | None = None
    scope_ids: ScopeIds | None = None
    session_ids: Collection[int] | Select[int] | None = None
    checkpoint_id: str | None = None
    batch_id: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.ids is not None:
            conditions.append(Job.id.in_(self.ids))
        if self.kind is not None:
            conditions.append(Job.kind == self.kind)
        if self.statuses is not None:
            conditions.append(Job.status.in_(self.statuses))
        if self.scope_ids is not None:
            conditions.append(Job.scope_id.in_(self.scope_ids))
        if self.session_ids is not None:
            conditions.append(Job.session_id.in_(self.session_ids))
        if self.checkpoint_id is not None:
            conditions.append(Job.checkpoint_id == self.checkpoint_id)
        if self.batch_id is not None:
            conditions.append(Job.batch_id == self.batch_id)
        return conditions


def newest_busy_id(tx: Tx, jobs: JobFilter) -> str | None:
    """Return the id of the newest of these jobs that is queued or running, if there is one."""
    busy = select(Job.id).where(*jobs.conditions(), Job.status.in_(BUSY))
    return tx.scalar(busy.order_by(Job.id.desc()).limit(1))


def busy_among(tx: Tx, job_ids: Collection[str]) -> set[str]:
    """Return those of the ids whose jobs are queued or running."""
    return set(tx.scalars(select(Job.id).where(Job.id.in_(job_ids), Job.status.in_(BUSY))))


def get_job(tx: Tx, job_id: str, scope_ids: ScopeIds) -> Job:
    """Return the job, or raise `NotFound` unless it belongs to one of these scopes."""
    job = tx.scalar(select(Job).where(Job.id == job_id, Job.scope_id.in_(scope_ids)))
    if job is None:
        raise NotFound(f"There is no job {job_id!r}.", code="job_not_found")
    return job


def read_jobs(tx: Tx, jobs: JobFilter) -> Sequence[Job]:
    """Read all of these jobs, oldest first."""
    return tx.scalars(select(Job).where(*jobs.conditions()).order_by(Job.id)).all()


def job_listing(jobs: JobFilter, *, newest_first: bool) -> Listing[Job]:
    return Listing(select(Job).where(*jobs.conditions()), by=Job.id, descending=newest_first)


def next_unfinished_ids(
    tx: Tx, kinds: Collection[str], scope_ids: ScopeIds, limit: int
) -> Sequence[str]:
    """Return the ids of the unfinished jobs that workers take first."""
    return tx.scalars(
        select(Job.id)
        .where(Job.kind.in_(kinds), Job.status.in_(UNFINISHED), Job.scope_id.in_(scope_ids))
        .order_by(Job.priority.desc(), Job.id)
        .limit(limit)
    ).all()
