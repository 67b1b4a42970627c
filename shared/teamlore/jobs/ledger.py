"""Put jobs in the ledger, in the transaction of their cause."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import case, insert, select, update

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.ids import new_id
from teamlore.jobs.kinds import Payload
from teamlore.jobs.models import JOINABLE, Job, Lane, Status


@dataclass(frozen=True)
class Terms:
    """How a job is to be run, apart from what it does."""

    lane: str = Lane.LIVE
    priority: int = 0
    max_attempts: int = 5
    submitted_by: str | None = None
    idempotency_key: str | None = None
    request_hash: str | None = None


def submit(
    tx: Tx,
    payload: Payload,
    terms: Terms,
    *,
    scope_id: int,
    session_id: int | None = None,
    checkpoint_id: str | None = None,
) -> Job:
    row = _new_row(payload, terms, scope_id)
    tx.queued_jobs = True
    statement = insert(Job).values(**row, session_id=session_id, checkpoint_id=checkpoint_id)
    return tx.scalars(statement.returning(Job)).one()


def request(tx: Tx, payload: Payload, terms: Terms, *, scope_id: int) -> None:
    """Ask for automatic work on a scope. Requests join a job that has not started yet."""
    row = _new_row(payload, terms, scope_id)
    row |= {"work_key": f"{payload.kind}:{scope_id}", "joinable": True}
    goes_live = terms.lane == Lane.LIVE
    # DO UPDATE locks the row, so the job cannot start before this transaction's data is visible.
    # With DO NOTHING it could, and the request would be lost.
    tx.execute(
        tx.upsert(Job)
        .values(row)
        .on_conflict_do_update(
            index_elements=[Job.work_key],
            index_where=JOINABLE,
            set_={
                "lane": Lane.LIVE if goes_live else Job.lane,
                "republish_at": (
                    case((Job.lane == Lane.LIVE, Job.republish_at))
                    if goes_live
                    else Job.republish_at
                ),
            },
        )
    )
    tx.queued_jobs = True


def find_repeat(tx: Tx, kind: str, terms: Terms, *, scope_id: int) -> Job | None:
    """The job that this idempotency key already made. Call it before taking any row lock."""
    if terms.idempotency_key is None:
        return None
    tx.lock(f"idempotency:{scope_id}:{kind}:{terms.idempotency_key}")
    job = tx.scalar(
        select(Job).filter_by(scope_id=scope_id, kind=kind, idempotency_key=terms.idempotency_key)
    )
    if job is not None and job.request_hash != terms.request_hash:
        raise Conflict(
            f"This idempotencyKey belongs to job {job.id}, which had other arguments.",
            code="idempotency_conflict",
        )
    return job


def cancel(tx: Tx, job: Job, reason: str | None) -> bool:
    """Cancel a job that is waiting. A running one cannot be interrupted."""
    return _move(
        tx,
        job,
        (Status.QUEUED, Status.PARKED),
        status=Status.CANCELLED,
        joinable=False,
        republish_at=None,
        finished_at=db_now(),
        error={"code": "cancelled", "message": reason or "Cancelled.", "retryable": False},
    )


def retry(tx: Tx, job: Job) -> bool:
    """Queue a failed or cancelled job again. Its failures stay counted."""
    tx.queued_jobs = True
    return _move(
        tx,
        job,
        (Status.FAILED, Status.CANCELLED),
        status=Status.QUEUED,
        run_at=db_now(),
        finished_at=None,
    )


def _move(tx: Tx, job: Job, origins: tuple[Status, ...], **values: Any) -> bool:
    moved = tx.rows_changed(
        update(Job).where(Job.id == job.id, Job.status.in_(origins)).values(values)
    )
    tx.refresh(job)
    return bool(moved)


def _new_row(payload: Payload, terms: Terms, scope_id: int) -> dict[str, Any]:
    return {
        **vars(terms),
        "id": new_id(),
        "kind": payload.kind,
        "payload": payload.as_json(),
        "scope_id": scope_id,
        "status": Status.QUEUED,
        "joinable": False,
        "run_at": db_now(),
        "created_at": db_now(),
    }
