"""Report the progress of a batch, which is a backfill of many sessions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select

from teamlore.common.json_types import JsonObject
from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.evidence.models import EVENT_COUNT, HAS_UNDISTILLED, IS_GIT_FEED, Session
from teamlore.jobs.models import Job, JobStatus
from teamlore.jobs.payloads import Distill
from teamlore.scopes.models import Scope, ScopeIds, ScopeType
from teamlore.spend import meter
from teamlore.spend.models import Batch

State = Literal["running", "parked", "finished", "failed", "incomplete", "cancelled"]

# The reason code of a batch that has reached its own spending cap.
WAITS_FOR_ITS_CAP = "batch_cap"


@dataclass(frozen=True)
class Progress:
    state: State
    # Why it has stopped short of its end, as a message and as a code.
    reason: str | None
    reason_code: str | None
    sessions: int
    sessions_done: int
    turns: int
    turns_done: int
    # The number of its jobs in each status.
    jobs: dict[str, int]


class _Standing(NamedTuple):
    state: State
    reason: str | None = None
    reason_code: str | None = None


class _SessionCounts(NamedTuple):
    sessions: int = 0
    behind: int = 0
    turns: int = 0
    turns_done: int = 0


def of_each(tx: Tx, batches: Sequence[Batch]) -> dict[str, Progress]:
    """Count each batch's jobs, sessions and turns, and say why it has stopped if it has."""
    batch_ids = [batch.id for batch in batches]
    # Count the jobs first. If they have all finished, the session counts read next are final.
    jobs = _count_jobs(tx, batch_ids)
    session_counts = _count_sessions(tx, batch_ids)
    by_batch = {}
    for batch in batches:
        counts = session_counts.get(batch.id, _SessionCounts())
        standing = _standing(tx, batch, jobs[batch.id], counts.behind)
        by_batch[batch.id] = Progress(
            state=standing.state,
            reason=standing.reason,
            reason_code=standing.reason_code,
            sessions=counts.sessions,
            sessions_done=counts.sessions - counts.behind,
            turns=counts.turns,
            turns_done=counts.turns_done,
            jobs=jobs[batch.id],
        )
    return by_batch


def repos_of_each(
    tx: Tx, batches: Sequence[Batch], scope_ids: ScopeIds
) -> dict[str | None, list[str]]:
    """List the keys of the repos, among these scopes, that each batch has sessions in."""
    repos: dict[str | None, list[str]] = {batch.id: [] for batch in batches}
    pairs = (
        select(Session.batch_id, Scope.key)
        .join(Scope, Scope.id == Session.scope_id)
        .where(Session.batch_id.in_(list(repos)))
        .where(Scope.id.in_(scope_ids), Scope.type == ScopeType.REPO)
        .distinct()
        .order_by(Scope.key)
    )
    for batch_id, key in tx.execute(pairs):
        repos[batch_id].append(key)
    return repos


def _count_jobs(tx: Tx, batch_ids: list[str]) -> dict[str | None, dict[str, int]]:
    counts: dict[str | None, dict[str, int]] = {}
    for batch_id in batch_ids:
        counts[batch_id] = {status.value: 0 for status in JobStatus}
    jobs = select(Job.batch_id, Job.status, func.count()).where(Job.batch_id.in_(batch_ids))
    for of_batch, status, count in tx.execute(jobs.group_by(Job.batch_id, Job.status)):
        counts[of_batch][status] = count
    return counts


def _count_sessions(tx: Tx, batch_ids: list[str]) -> dict[str | None, _SessionCounts]:
    totals = select(
        Session.batch_id,
        func.count(),
        func.count().filter(HAS_UNDISTILLED),
        func.sum(EVENT_COUNT),
        func.sum(Session.distilled_seq - Session.replaced_events),
    ).where(Session.batch_id.in_(batch_ids), ~IS_GIT_FEED)
    rows = tx.execute(totals.group_by(Session.batch_id))
    return {
        batch_id: _SessionCounts(sessions, behind, int(turns), int(turns_done))
        for batch_id, sessions, behind, turns, turns_done in rows
    }


def _standing(tx: Tx, batch: Batch, jobs: dict[str, int], sessions_behind: int) -> _Standing:
    if batch.cancelled_at:
        return _Standing("cancelled")
    if jobs[JobStatus.QUEUED] or jobs[JobStatus.RUNNING]:
        return _Standing("running")

    is_ours = Job.batch_id == batch.id
    if jobs[JobStatus.PARKED]:
        error = _newest_error(tx, is_ours & (Job.status == JobStatus.PARKED))
        if error is None:
            # They were released after they were counted.
            return _Standing("running")
        return _Standing("parked", error["message"], _reason_code(error))

    # A failed distill job no longer matters once a later job has taken its window.
    is_current = exists().where(Session.id == Job.session_id, Session.distill_job_id == Job.id)
    still_matters = (Job.kind != Distill.kind) | is_current
    if jobs[JobStatus.FAILED]:
        error = _newest_error(tx, is_ours & (Job.status == JobStatus.FAILED) & still_matters)
        if error:
            return _Standing("failed", error["message"], error["code"])

    if sessions_behind == 0:
        return _Standing("finished")
    left = f"{counted(sessions_behind, 'session')} left to distill"
    if cancelled := jobs[JobStatus.CANCELLED]:
        reason = f"It has {left}, and {counted(cancelled, 'cancelled job')}."
        return _Standing("incomplete", reason, "cancelled")
    reason = f"It has {left}. If the upload was interrupted, run `teamlore ingest` again."
    return _Standing("incomplete", reason, "not_submitted")


def _newest_error(tx: Tx, which_jobs: ColumnElement[bool]) -> JsonObject | None:
    return tx.scalar(select(Job.error).where(which_jobs).order_by(Job.id.desc()).limit(1))


def _reason_code(error: JsonObject) -> str:
    if meter.names_a_batch_cap(error["message"]):
        return WAITS_FOR_ITS_CAP
    return str(error["code"])
