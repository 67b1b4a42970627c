"""Claim a job, keep it and end it. Every step after the claim is fenced."""

import contextlib
import random
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Float,
    Update,
    and_,
    bindparam,
    exists,
    literal_column,
    null,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import aliased

from teamlore.common.json_types import JsonObject
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.errors import TeamloreError
from teamlore.jobs.models import IS_PARKED, IS_RUNNING, LEASE_LOSSES, Job, JobStatus, Total

WAITING_FOR_BUDGET = "budget"
_LONGEST_BACKOFF_SECONDS = 300


class LeaseLost(TeamloreError):
    """Another worker may have the job now, so this one must write nothing."""

    code = "lease_lost"


class Park(TeamloreError):
    """Raised by a handler that must wait for something. It uses no retry."""

    def __init__(
        self, message: str, *, code: str, seconds: float, waiting_for: str | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.seconds = seconds
        self.waiting_for = waiting_for


class Snooze(TeamloreError):
    """Like `Park`, but for so short a time that the job still counts as queued."""

    code = "snoozed"

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class GiveUp(TeamloreError):
    """Raised by a handler when another attempt could not do better."""


@dataclass(frozen=True)
class Lease:
    job_id: str
    fence: int
    kind: str
    lane: str
    scope_id: int
    session_id: int | None
    payload: JsonObject
    priority: int
    failures: int
    max_attempts: int
    work_key: str | None
    batch_id: str | None


_LEASE_COLUMNS: tuple[Any, ...] = (
    Job.id,
    Job.fence,
    Job.kind,
    Job.lane,
    Job.scope_id,
    Job.session_id,
    Job.payload,
    Job.priority,
    Job.failures,
    Job.max_attempts,
    Job.work_key,
    Job.batch_id,
)
_twin = aliased(Job)
# A literal, so that a prepared statement can still use the partial index.
TWIN_IS_RUNNING = exists().where(
    _twin.work_key == Job.work_key, _twin.status == literal_column("'running'")
)


# What every job runs is built once: building a statement costs more than running it.
_HELD = and_(
    Job.id == bindparam("job"), Job.fence == bindparam("held"), Job.status == JobStatus.RUNNING
)
_CLAIM = (
    update(Job)
    .where(
        Job.id == bindparam("job"),
        Job.status == JobStatus.QUEUED,
        Job.run_at <= db_now(),
        ~TWIN_IS_RUNNING,
    )
    .values(
        status=JobStatus.RUNNING,
        fence=Job.fence + 1,
        worker=bindparam("name"),
        lease_expires_at=db_now(bindparam("seconds", type_=Float)),
        started_at=db_now(),
        joinable=False,
        republish_at=None,
        publishes=0,
    )
    .returning(*_LEASE_COLUMNS)
)
_END = update(Job).where(_HELD).values(lease_expires_at=None)
_SUCCEED = _END.values(status=JobStatus.SUCCEEDED, finished_at=db_now(), error=null())
_UPDATE = update(Job).where(Job.id == bindparam("job"))
_IS_HELD = select(Job.id).where(_HELD)


def claim(database: Database, job_id: str, worker: str) -> Lease | None:
    """Take the job, unless the message that named it was late or a duplicate."""
    try:
        seconds = database.settings.lease_seconds
        rows = database.write_alone(_CLAIM, job=job_id, name=worker, seconds=seconds)
    except IntegrityError:
        # A job with the same work key was claimed in the same moment.
        return None
    return Lease(*rows[0]) if rows else None


def renew(tx: Tx, lease: Lease) -> bool:
    expiry = db_now(tx.settings.lease_seconds)
    # A locked row is being finished, and waiting for it would hold up the other heartbeats.
    unlocked = _IS_HELD.with_for_update(skip_locked=True, key_share=True)
    statement = update(Job).where(Job.id.in_(unlocked)).values(lease_expires_at=expiry)
    return bool(tx.rows_changed(statement, job=lease.job_id, held=lease.fence))


def succeed(tx: Tx, lease: Lease) -> None:
    """The first statement of a finishing transaction."""
    _fenced(tx, lease, _SUCCEED)


def hold(tx: Tx, lease: Lease) -> None:
    """The first statement of a transaction that commits one step of a job."""
    expiry = db_now(tx.settings.lease_seconds)
    _fenced(tx, lease, update(Job).where(_HELD).values(lease_expires_at=expiry))


def record_result(tx: Tx, lease: Lease, result: JsonObject) -> None:
    values: dict[str, Any] = {"result": result}
    if "checkpointId" in result:
        values["checkpoint_id"] = result["checkpointId"]
    tx.rows_changed(_UPDATE, job=lease.job_id, **values)


def fail(tx: Tx, lease: Lease, error: TeamloreError, *, backoff: bool = True) -> JobStatus:
    """Count a failure, and queue the job again if it has attempts left."""
    failures = lease.failures + 1
    retryable = not isinstance(error, GiveUp)
    outcome: dict[str, Any] = {"status": JobStatus.FAILED, "finished_at": db_now()}
    if retryable and failures < lease.max_attempts:
        delay = retry_delay(failures) if backoff else 0
        outcome = {"status": JobStatus.QUEUED, "run_at": db_now(delay)}
    _end(tx, lease, failures=failures, error=_described(error, retryable), **outcome)
    return JobStatus(outcome["status"])


def park(tx: Tx, lease: Lease, reason: Park) -> None:
    _end(
        tx,
        lease,
        status=JobStatus.PARKED,
        run_at=db_now(reason.seconds),
        waiting_for=reason.waiting_for,
        error=_described(reason, retryable=True),
    )
    # Later requests for the same work join this job, and do not pile up behind the outage.
    if lease.work_key:
        # Unless another job, perhaps not yet committed, has that place already.
        with contextlib.suppress(IntegrityError), tx.begin_nested():
            tx.rows_changed(update(Job).where(Job.id == lease.job_id).values(joinable=True))


def snooze(tx: Tx, lease: Lease, reason: Snooze) -> None:
    error = _described(reason, retryable=True)
    _end(tx, lease, status=JobStatus.QUEUED, run_at=db_now(reason.seconds), error=error)
    tx.queued_jobs |= not reason.seconds


def cancel(tx: Tx, lease: Lease, reason: str) -> None:
    error = _described(TeamloreError(reason, code="cancelled"), retryable=False)
    _end(tx, lease, status=JobStatus.CANCELLED, finished_at=db_now(), error=error)


def require_held(tx: Tx, job_id: str, fence: int) -> None:
    """A worker that lost its job must not spend on it."""
    if not tx.connection().scalar(_IS_HELD, {"job": job_id, "held": fence}):
        raise LeaseLost(f"Job {job_id} is no longer held under fence {fence}.")


def release_parked(tx: Tx, *conditions: ColumnElement[bool]) -> int:
    parked = select(Job.id).where(IS_PARKED, *conditions)
    released = tx.rows_changed(
        update(Job)
        .where(Job.id.in_(parked.with_for_update(skip_locked=True, key_share=True)))
        .values(status=JobStatus.QUEUED, run_at=db_now())
    )
    tx.queued_jobs |= bool(released)
    return released


def reclaim_expired(tx: Tx) -> list[Lease]:
    """Take jobs back from silent workers. It counts as a failure: the job may have killed them."""
    rows = tx.execute(
        select(*_LEASE_COLUMNS)
        .where(IS_RUNNING, Job.lease_expires_at < db_now())
        .with_for_update(skip_locked=True, key_share=True)
    )
    expired = [Lease(*row) for row in rows]
    silence = TeamloreError("The worker stopped renewing its lease.", code="lease_expired")
    for lease in expired:
        fail(tx, lease, silence, backoff=False)
    if expired:
        tx.execute(
            tx.upsert(Total)
            .values(name=LEASE_LOSSES, count=len(expired))
            .on_conflict_do_update(
                index_elements=["name"], set_={"count": Total.count + len(expired)}
            )
        )
    return expired


def retry_delay(failures: int) -> float:
    """Doubles from about a second, with jitter so that jobs that failed together spread out."""
    return min(2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1.25)


def _end(tx: Tx, lease: Lease, **values: Any) -> None:
    _fenced(tx, lease, _END.values(values))


def _fenced(tx: Tx, lease: Lease, statement: Update) -> None:
    if not tx.rows_changed(statement, job=lease.job_id, held=lease.fence):
        raise LeaseLost(f"Job {lease.job_id} is no longer held under fence {lease.fence}.")
    # A slot is free, so the dispatcher can refill.
    tx.queued_jobs = True


def _described(error: TeamloreError, retryable: bool) -> JsonObject:
    return {"code": error.code, "message": error.message, "retryable": retryable}
