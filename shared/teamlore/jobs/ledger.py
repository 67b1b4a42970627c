"""Submit, cancel and retry jobs, in the caller's transaction."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Executable, case, insert, null, select, update

from teamlore.db.clock import db_now
from teamlore.db.database import Tx, upsert
from teamlore.errors import Conflict
from teamlore.ids import new_id
from teamlore.jobs import leases
from teamlore.jobs.models import JOINABLE, Job, JobStatus, Lane
from teamlore.jobs.payloads import Payload

_WAITING = (JobStatus.QUEUED, JobStatus.PARKED)
_STOPPED = (JobStatus.FAILED, JobStatus.CANCELLED, JobStatus.PARKED)
_NEW_JOB_TIMESTAMPS = {"run_at": db_now(), "created_at": db_now()}
# Built once, since building costs more than running. The option skips the bulk insert's machinery.
_INSERT = (
    insert(Job).values(_NEW_JOB_TIMESTAMPS).returning(Job).execution_options(dml_strategy="orm")
)


@dataclass(frozen=True)
class JobOptions:
    """How a job is to be run, apart from what it does."""

    lane: str = Lane.LIVE
    batch_id: str | None = None
    priority: int = 0
    max_attempts: int = 5
    submitted_by: str | None = None
    idempotency_key: str | None = None
    request_hash: str | None = None


def submit(
    tx: Tx,
    payload: Payload,
    options: JobOptions,
    *,
    scope_id: int,
    session_id: int | None = None,
    checkpoint_id: str | None = None,
    work_key: str | None = None,
) -> Job:
    """Insert a queued job. It is published once the transaction commits."""
    row = _new_row(payload, options, scope_id)
    row["session_id"] = session_id
    row["checkpoint_id"] = checkpoint_id
    row["work_key"] = work_key
    tx.queued_jobs = True
    return tx.scalars(_INSERT, row).one()


def request(tx: Tx, payload: Payload, options: JobOptions, *, scope_id: int) -> None:
    """Ask for automatic work on a scope. Requests join a job that has not started yet."""
    row = _new_row(payload, options, scope_id)
    row["work_key"] = f"{payload.kind}:{scope_id}"
    row["joinable"] = True
    # It serves the whole scope, so it belongs to no batch.
    row["batch_id"] = None

    tx.flush()
    statement = _insert_or_join(tx.on_sqlite, is_live=options.lane == Lane.LIVE)
    job_id = tx.connection().scalar(statement, row)
    # Wake the dispatcher only for a new job. It knows of a joined one already.
    if job_id == row["id"]:
        tx.queued_jobs = True


def transfer(tx: Tx, job_id: str, options: JobOptions) -> None:
    """Move a waiting job to another lane or batch. If a cap had parked it, queue it again."""
    # A failed job moves too, since it may be retried later.
    is_movable = Job.status.in_((*_WAITING, JobStatus.FAILED))
    tx.execute_and_count(
        update(Job)
        .where(Job.id == job_id, is_movable)
        .values(_lane_change(options.lane, wake_if=_waits_for_budget()))
        .values(batch_id=options.batch_id)
    )
    tx.queued_jobs = True


def find_repeat(tx: Tx, kind: str, options: JobOptions, *, scope_id: int) -> Job | None:
    """Find the job that this idempotency key already made. Call it before taking any row lock."""
    if options.idempotency_key is None:
        return None
    tx.lock(f"idempotency:{scope_id}:{kind}:{options.idempotency_key}")
    job = tx.scalar(
        select(Job).filter_by(scope_id=scope_id, kind=kind, idempotency_key=options.idempotency_key)
    )
    if job is not None and job.request_hash != options.request_hash:
        raise Conflict(
            f"This idempotencyKey belongs to job {job.id}, which had other arguments.",
            code="idempotency_conflict",
        )
    return job


def cancel(tx: Tx, job: Job, *, reason: str | None) -> bool:
    """Cancel the job if it is queued or parked, and say whether it was."""
    cancelled = cancel_waiting(tx, Job.id == job.id, reason=reason)
    tx.refresh(job)
    return cancelled > 0


def cancel_waiting(tx: Tx, condition: ColumnElement[bool], *, reason: str | None) -> int:
    """Cancel the matching queued and parked jobs. A running job cannot be interrupted."""
    return tx.execute_and_count(
        update(Job)
        .where(condition, Job.status.in_(_WAITING))
        .values(
            status=JobStatus.CANCELLED,
            joinable=False,
            republish_at=None,
            finished_at=db_now(),
            error={"code": "cancelled", "message": reason or "Cancelled.", "retryable": False},
        )
    )


def retry(tx: Tx, job: Job) -> bool:
    """Queue a failed, cancelled or parked job now. Its failures and its tokens stay counted."""
    requeued = tx.execute_and_count(
        update(Job)
        .where(Job.id == job.id, Job.status.in_(_STOPPED))
        .values(status=JobStatus.QUEUED, run_at=db_now(), finished_at=None, error=null())
    )
    tx.refresh(job)
    tx.queued_jobs = True
    return requeued > 0


def wake_parked(tx: Tx, job_ids: Collection[str]) -> None:
    """Queue those of these jobs that are parked, whatever they wait for."""
    leases.release_parked(tx, Job.id.in_(job_ids))


def take_back_running(tx: Tx, condition: ColumnElement[bool]) -> None:
    """Queue the matching running jobs again, because the data that they read has changed.

    Their leases are no longer current, so the attempts under way commit nothing.
    """
    tx.execute_and_count(
        update(Job)
        .where(condition, Job.status == JobStatus.RUNNING)
        .values(status=JobStatus.QUEUED, run_at=db_now(), lease_expires_at=None)
    )
    tx.queued_jobs = True


def _new_row(payload: Payload, options: JobOptions, scope_id: int) -> dict[str, Any]:
    return {
        "id": new_id(),
        "kind": payload.kind,
        "payload": payload.as_json(),
        "scope_id": scope_id,
        "status": JobStatus.QUEUED,
        "joinable": False,
        "lane": options.lane,
        "batch_id": options.batch_id,
        "priority": options.priority,
        "max_attempts": options.max_attempts,
        "submitted_by": options.submitted_by,
        "idempotency_key": options.idempotency_key,
        "request_hash": options.request_hash,
    }


@cache
def _insert_or_join(on_sqlite: bool, *, is_live: bool) -> Executable:
    """Build the statement of `request`. A live request moves the job it joins to the live lane."""
    if is_live:
        # Live work may use more of a cap than bulk work, so such a job can try again.
        is_bulk_and_over_budget = _waits_for_budget() & (Job.lane != Lane.LIVE)
        changes = _lane_change(Lane.LIVE, wake_if=is_bulk_and_over_budget)
    else:
        # This changes nothing, but DO UPDATE needs a column to set.
        changes = {"lane": Job.lane}
    # DO UPDATE locks the row, so the job cannot start before this transaction's data is visible.
    # With DO NOTHING it could, and the request would be lost.
    return (
        upsert(Job, on_sqlite)
        .values(_NEW_JOB_TIMESTAMPS)
        .on_conflict_do_update(index_elements=[Job.work_key], index_where=JOINABLE, set_=changes)
        .returning(Job.id)
    )


def _waits_for_budget() -> ColumnElement[bool]:
    return (Job.status == JobStatus.PARKED) & Job.waiting_for.startswith(leases.WAITING_FOR_BUDGET)


def _lane_change(lane: str, *, wake_if: ColumnElement[bool]) -> dict[str, Any]:
    """Return the column values that move a job to a lane, and queue it now if `wake_if` holds."""
    return {
        "lane": lane,
        # NULL if the lane changes, so that the job is published again on its new queue.
        "republish_at": case((Job.lane == lane, Job.republish_at)),
        "status": case((wake_if, JobStatus.QUEUED.value), else_=Job.status),
        "run_at": case((wake_if, db_now()), else_=Job.run_at),
        "error": case((wake_if, null()), else_=Job.error),
    }
