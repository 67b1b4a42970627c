"""Claim a job, renew its lease and end it.

Each claim increments the job's fence number. Every later write checks that number, so a worker
that has lost the job can write nothing.
"""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Executable,
    Float,
    Update,
    and_,
    bindparam,
    exists,
    literal_column,
    null,
    select,
    tuple_,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import aliased

from teamlore.common.json_types import JsonObject
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.errors import TeamloreError
from teamlore.jobs import scope_gates
from teamlore.jobs.models import IS_PARKED, IS_RUNNING, LEASE_LOSSES, Job, JobStatus, Total

# The prefix of `Job.waiting_for` for a job that is parked at a spending cap.
WAITING_FOR_BUDGET = "budget"
_MAX_BACKOFF_SECONDS = 300
# Keeps `2.0**doublings` from overflowing. The maximum backoff is reached much earlier.
_MAX_DOUBLINGS = 20
_JITTER_FRACTION = 0.25


class LeaseLost(TeamloreError):
    """Another worker may have the job now, so this one must write nothing."""

    code = "lease_lost"


class Park(TeamloreError):
    """Raised by a handler that must wait for something. It does not count as a failure."""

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
    """A worker's hold on a job, which is good for as long as `fence` is the job's newest."""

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
    # False if the scope's gate was closed at the claim. The job must then read nothing.
    passed_gate: bool = True


# In the order of the fields of `Lease`.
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
# A twin is another job with the same work key. The status is a literal, so that a prepared
# statement can still use the partial index.
TWIN_IS_RUNNING = exists().where(
    _twin.work_key == Job.work_key, _twin.status == literal_column("'running'")
)


# Every job runs these statements. They are built once, since building costs more than running.
_LEASE_IS_CURRENT = and_(
    Job.id == bindparam("job_id"),
    Job.fence == bindparam("lease_fence"),
    Job.status == JobStatus.RUNNING,
)
_CLAIM = (
    update(Job)
    .where(
        Job.id == bindparam("job_id"),
        Job.status == JobStatus.QUEUED,
        Job.run_at <= db_now(),
        ~TWIN_IS_RUNNING,
    )
    .values(
        status=JobStatus.RUNNING,
        fence=Job.fence + 1,
        worker=bindparam("worker_name"),
        lease_expires_at=db_now(bindparam("lease_seconds", type_=Float)),
        started_at=db_now(),
        joinable=False,
        republish_at=None,
        publishes=0,
    )
)
_END = update(Job).where(_LEASE_IS_CURRENT).values(lease_expires_at=None)
_SUCCEED = _END.values(status=JobStatus.SUCCEEDED, finished_at=db_now(), error=null())
_UPDATE_BY_ID = update(Job).where(Job.id == bindparam("job_id"))
_HELD_JOB = select(Job.id).where(_LEASE_IS_CURRENT)


def claim(database: Database, job_id: str, worker: str) -> Lease | None:
    """Take the job, unless the message that named it was late or a duplicate."""
    lease_seconds = database.settings.lease_seconds
    try:
        rows = database.execute_autocommit(
            _claim_statement(database.on_sqlite),
            job_id=job_id,
            worker_name=worker,
            lease_seconds=lease_seconds,
        )
    except IntegrityError:
        # The unique index refused it: a job with the same work key was claimed just now.
        return None
    return Lease(*rows[0]) if rows else None


def renew(tx: Tx, held: Sequence[Lease]) -> int:
    """Extend these leases from a heartbeat, and count those that were still current."""
    fences = [(lease.job_id, lease.fence) for lease in held]
    current = select(Job.id).where(IS_RUNNING, tuple_(Job.id, Job.fence).in_(fences))
    # A locked row is being finished, and waiting for it would hold up the other leases.
    unlocked = current.with_for_update(skip_locked=True, key_share=True)
    expiry = db_now(tx.settings.lease_seconds)
    return tx.execute_and_count(
        update(Job).where(Job.id.in_(unlocked)).values(lease_expires_at=expiry)
    )


def succeed(tx: Tx, lease: Lease) -> None:
    """Mark the job as succeeded. It must be the first statement of the finishing transaction."""
    _run_fenced(tx, lease, _SUCCEED)


def hold(tx: Tx, lease: Lease) -> None:
    """Extend the lease. It must be the first statement of a transaction that commits one step."""
    expiry = db_now(tx.settings.lease_seconds)
    _run_fenced(tx, lease, update(Job).where(_LEASE_IS_CURRENT).values(lease_expires_at=expiry))


def record_result(tx: Tx, lease: Lease, result: JsonObject) -> None:
    """Store the result with the job, after `succeed` in the same transaction."""
    columns: dict[str, Any] = {"result": result}
    if "checkpointId" in result:
        columns["checkpoint_id"] = result["checkpointId"]
    tx.execute_and_count(_UPDATE_BY_ID, job_id=lease.job_id, **columns)


def fail(tx: Tx, lease: Lease, error: TeamloreError, *, backoff: bool = True) -> JobStatus:
    """Count a failure, and queue the job again if it has attempts left. Returns its new status."""
    failures = lease.failures + 1
    retryable = not isinstance(error, GiveUp)
    ending = _END.values(failures=failures, error=_stored_error(error, retryable=retryable))

    if retryable and failures < lease.max_attempts:
        delay = retry_delay(failures) if backoff else 0
        _run_fenced(tx, lease, ending.values(status=JobStatus.QUEUED, run_at=db_now(delay)))
        return JobStatus.QUEUED

    _run_fenced(tx, lease, ending.values(status=JobStatus.FAILED, finished_at=db_now()))
    return JobStatus.FAILED


def park(tx: Tx, lease: Lease, reason: Park) -> None:
    """Set the job aside until its time is up, or until what it waits for releases it."""
    parking = _END.values(
        status=JobStatus.PARKED,
        run_at=db_now(reason.seconds),
        waiting_for=reason.waiting_for,
        error=_stored_error(reason, retryable=True),
    )
    _run_fenced(tx, lease, parking)
    # Later requests for the same work join this job, and do not pile up behind the outage.
    if lease.work_key:
        # The unique index refuses this if another job with the work key is joinable already.
        with contextlib.suppress(IntegrityError), tx.begin_nested():
            tx.execute_and_count(update(Job).where(Job.id == lease.job_id).values(joinable=True))


def snooze(tx: Tx, lease: Lease, reason: Snooze) -> None:
    """Put the job back in its queue, to be due again shortly."""
    snoozing = _END.values(
        status=JobStatus.QUEUED,
        run_at=db_now(reason.seconds),
        error=_stored_error(reason, retryable=True),
    )
    _run_fenced(tx, lease, snoozing)


def cancel(tx: Tx, lease: Lease, reason: str) -> None:
    """End a claimed job without running it."""
    error = _stored_error(TeamloreError(reason, code="cancelled"), retryable=False)
    cancelling = _END.values(status=JobStatus.CANCELLED, finished_at=db_now(), error=error)
    _run_fenced(tx, lease, cancelling)


def require_held(tx: Tx, job_id: str, fence: int) -> None:
    """Raise `LeaseLost` unless the fence is current. A worker must not spend on a job it lost."""
    if not tx.connection().scalar(_HELD_JOB, {"job_id": job_id, "lease_fence": fence}):
        raise _lease_lost(job_id, fence)


def release_parked(tx: Tx, *conditions: ColumnElement[bool]) -> int:
    """Queue the parked jobs that meet the conditions, and return how many there were."""
    parked = select(Job.id).where(IS_PARKED, *conditions)
    released = tx.execute_and_count(
        update(Job)
        .where(Job.id.in_(parked.with_for_update(skip_locked=True, key_share=True)))
        .values(status=JobStatus.QUEUED, run_at=db_now(), error=null())
    )
    if released:
        tx.queued_jobs = True
    return released


def reclaim_expired(tx: Tx) -> list[Lease]:
    """Count a failure for each job whose lease expired, since it may have crashed its worker."""
    rows = tx.execute(
        select(*_LEASE_COLUMNS)
        .where(IS_RUNNING, Job.lease_expires_at < db_now())
        .with_for_update(skip_locked=True, key_share=True)
    )
    expired = [Lease(*row) for row in rows]
    error = TeamloreError("The worker stopped renewing its lease.", code="lease_expired")
    for lease in expired:
        fail(tx, lease, error, backoff=False)
    if expired:
        _count_lease_losses(tx, len(expired))
    return expired


def retry_delay(failures: int) -> float:
    """Return the seconds until the next attempt: about 1, 2, 4 and so on.

    The jitter spreads out jobs that failed together.
    """
    doublings = min(failures - 1, _MAX_DOUBLINGS)
    delay = min(2.0**doublings, _MAX_BACKOFF_SECONDS)
    return delay * random.uniform(1 - _JITTER_FRACTION, 1 + _JITTER_FRACTION)


@cache
def _claim_statement(on_sqlite: bool) -> Executable:
    # Trying the gate once is enough, since an erasure that closes it later ends the lease.
    return _CLAIM.returning(*_LEASE_COLUMNS, scope_gates.is_open(on_sqlite))


def _count_lease_losses(tx: Tx, losses: int) -> None:
    tx.execute(
        tx.upsert(Total)
        .values(name=LEASE_LOSSES, count=losses)
        .on_conflict_do_update(index_elements=["name"], set_={"count": Total.count + losses})
    )


def _run_fenced(tx: Tx, lease: Lease, statement: Update) -> None:
    """Run an update of the job's row, or raise `LeaseLost` if the lease is no longer current."""
    if not tx.execute_and_count(statement, job_id=lease.job_id, lease_fence=lease.fence):
        raise _lease_lost(lease.job_id, lease.fence)
    # A slot is free, so the dispatcher can refill.
    tx.queued_jobs = True


def _lease_lost(job_id: str, fence: int) -> LeaseLost:
    return LeaseLost(f"Job {job_id} is no longer held under fence {fence}.")


def _stored_error(error: TeamloreError, *, retryable: bool) -> JsonObject:
    return {"code": error.code, "message": error.message, "retryable": retryable}
