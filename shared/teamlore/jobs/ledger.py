"""Put jobs in the ledger, in the transaction of their cause."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Executable, case, insert, select, update

from teamlore.db.clock import db_now
from teamlore.db.database import Tx, upsert
from teamlore.errors import Conflict
from teamlore.ids import new_id
from teamlore.jobs.kinds import Payload
from teamlore.jobs.leases import WAITING_FOR_BUDGET
from teamlore.jobs.models import JOINABLE, Job, JobStatus, Lane

_WAITING = (JobStatus.QUEUED, JobStatus.PARKED)
_NOW = {"run_at": db_now(), "created_at": db_now()}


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
    row = _new_row(payload, options, scope_id) | {"work_key": work_key}
    tx.queued_jobs = True
    statement = insert(Job).values(
        **row, **_NOW, session_id=session_id, checkpoint_id=checkpoint_id
    )
    return tx.scalars(statement.returning(Job)).one()


def request(tx: Tx, payload: Payload, options: JobOptions, *, scope_id: int) -> None:
    """Ask for automatic work on a scope. Requests join a job that has not started yet."""
    row = _new_row(payload, options, scope_id)
    # It serves the whole scope, so it belongs to no batch.
    row |= {"work_key": f"{payload.kind}:{scope_id}", "joinable": True, "batch_id": None}
    tx.flush()
    job_id = tx.connection().scalar(_requesting(tx.on_sqlite, options.lane == Lane.LIVE), row)
    # A job that was there before is the dispatcher's already.
    tx.queued_jobs |= job_id == row["id"]


@cache
def _requesting(on_sqlite: bool, is_live: bool) -> Executable:
    changes = _moved_to(Lane.LIVE) if is_live else {"lane": Job.lane}
    # DO UPDATE locks the row, so the job cannot start before this transaction's data is visible.
    # With DO NOTHING it could, and the request would be lost.
    return (
        upsert(Job, on_sqlite)
        .values(_NOW)
        .on_conflict_do_update(index_elements=[Job.work_key], index_where=JOINABLE, set_=changes)
        .returning(Job.id)
    )


def transfer(tx: Tx, job_id: str, options: JobOptions) -> None:
    """Move a waiting job to another lane or batch, where the budget may well allow it."""
    changes = _moved_to(options.lane, always_wake=True) | {"batch_id": options.batch_id}
    # A failed one too, since a retry revives it.
    movable = Job.status.in_((*_WAITING, JobStatus.FAILED))
    tx.rows_changed(update(Job).where(Job.id == job_id, movable).values(changes))
    tx.queued_jobs = True


def _moved_to(lane: str, *, always_wake: bool = False) -> dict[str, Any]:
    wakes = (Job.status == JobStatus.PARKED) & Job.waiting_for.startswith(WAITING_FOR_BUDGET)
    if not always_wake:
        wakes &= Job.lane != lane
    return {
        "lane": lane,
        "republish_at": case((Job.lane == lane, Job.republish_at)),
        "status": case((wakes, JobStatus.QUEUED.value), else_=Job.status),
        "run_at": case((wakes, db_now()), else_=Job.run_at),
    }


def find_repeat(tx: Tx, kind: str, options: JobOptions, *, scope_id: int) -> Job | None:
    """The job that this idempotency key already made. Call it before taking any row lock."""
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


def cancel_waiting(tx: Tx, which: ColumnElement[bool], *, reason: str | None) -> int:
    """A running job cannot be interrupted."""
    return tx.rows_changed(
        update(Job)
        .where(which, Job.status.in_(_WAITING))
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
    stopped = Job.status.in_((JobStatus.FAILED, JobStatus.CANCELLED, JobStatus.PARKED))
    moved = tx.rows_changed(
        update(Job)
        .where(Job.id == job.id, stopped)
        .values(status=JobStatus.QUEUED, run_at=db_now(), finished_at=None)
    )
    tx.refresh(job)
    tx.queued_jobs = True
    return bool(moved)


def _new_row(payload: Payload, options: JobOptions, scope_id: int) -> dict[str, Any]:
    return {
        **vars(options),
        "id": new_id(),
        "kind": payload.kind,
        "payload": payload.as_json(),
        "scope_id": scope_id,
        "status": JobStatus.QUEUED,
        "joinable": False,
    }


def take_back_running(tx: Tx, which: ColumnElement[bool]) -> None:
    """What they have read is out of date. Their fences now fail, and they start again."""
    running = update(Job).where(which, Job.status == JobStatus.RUNNING)
    tx.rows_changed(running.values(status=JobStatus.QUEUED, run_at=db_now(), lease_expires_at=None))
    tx.queued_jobs = True
