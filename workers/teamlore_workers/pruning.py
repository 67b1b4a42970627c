"""Delete old jobs, journalled model replies and retrievals, and expired turns and cold memories.

A job's token counter is deleted with the job. Provider calls and money counters are kept.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, exists, select

from teamlore.access.models import AuditEntry
from teamlore.db.clock import db_now
from teamlore.db.database import Database
from teamlore.erasure import purge, retention, vectors
from teamlore.evidence.models import Session
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.jobs.payloads import Judge
from teamlore.memories.models import COLD, Memory
from teamlore.providers.models import JournalledReply
from teamlore.spend.budgets import job_counter
from teamlore.spend.models import Counter
from teamlore.tiers.models import Retrieval
from teamlore_workers.registry import periodic

JOB_DAYS = 30
REPLY_DAYS = 7
RETRIEVAL_DAYS = 90
# Small transactions, so that other writers are not held up.
_ROWS_AT_ONCE = 500
_OTHER_ERASURES = ("forget_session", "share_session", "import")


@periodic(seconds=3_600)
def prune(database: Database) -> None:
    settings = database.settings
    if settings.raw_ttl_days:
        retention.prune(database, timedelta(days=settings.raw_ttl_days))
    if settings.cold_retention_days:
        _purge_cold_memories(database, settings.cold_retention_days)
    # A gateway may have died between an erasure's commit and its deletion of vectors.
    if settings.cold_retention_days or _has_erased_lately(database):
        vectors.delete_unused(database)
    with database.write() as tx:
        tx.execute_and_count(
            delete(Retrieval).where(Retrieval.created_at < _days_ago(RETRIEVAL_DAYS))
        )
    _repeat_until_done(_prune_some_jobs, database)
    _repeat_until_done(_prune_some_replies, database)


def _has_erased_lately(database: Database) -> bool:
    is_erasure = AuditEntry.action.startswith("purge_") | AuditEntry.action.in_(_OTHER_ERASURES)
    with database.read() as tx:
        return bool(tx.scalar(select(exists().where(is_erasure, AuditEntry.at > _days_ago(1)))))


def _repeat_until_done(delete_some: Callable[[Database], int], database: Database) -> None:
    while True:
        deleted = delete_some(database)
        if deleted < _ROWS_AT_ONCE:
            return


def _days_ago(days: float) -> ColumnElement[datetime]:
    return db_now(-timedelta(days=days).total_seconds())


def _purge_cold_memories(database: Database, days: float) -> None:
    """Purge up to `_ROWS_AT_ONCE` expired cold memories a scope. Later runs purge the rest."""
    is_expired = (Memory.status == COLD) & (Memory.updated_at < _days_ago(days))
    with database.read() as tx:
        scope_ids = tx.scalars(select(Memory.scope_id).where(is_expired).distinct()).all()
    for scope_id in scope_ids:
        with database.write() as tx:
            purge.run_on_expired(tx, scope_id, is_expired, _ROWS_AT_ONCE)


def _prune_some_jobs(database: Database) -> int:
    """Delete old jobs, and return how many. Failed jobs stay until someone retries them."""
    is_current = exists().where(Session.id == Job.session_id, Session.distill_job_id == Job.id)
    # Without its row, the cancelled work would be submitted again.
    holds_work_back = (Job.status == JobStatus.CANCELLED) & (is_current | (Job.kind == Judge.kind))
    old_jobs = select(Job.id).where(
        Job.status.in_((JobStatus.SUCCEEDED, JobStatus.CANCELLED)),
        Job.finished_at < _days_ago(JOB_DAYS),
        ~holds_work_back,
    )
    next_batch = old_jobs.limit(_ROWS_AT_ONCE)
    with database.write() as tx:
        job_ids = tx.scalars(next_batch.with_for_update(skip_locked=True)).all()
        counters = [job_counter(job_id) for job_id in job_ids]
        tx.execute_and_count(delete(Counter).where(Counter.name.in_(counters)))
        return tx.execute_and_count(delete(Job).where(Job.id.in_(job_ids)))


def _prune_some_replies(database: Database) -> int:
    """Delete old replies, and return how many. One stays while its session has unfinished jobs."""
    may_be_needed = exists().where(
        Job.session_id == JournalledReply.session_id, Job.status.in_(UNFINISHED)
    )
    old_replies = select(JournalledReply.request_hash).where(
        JournalledReply.created_at < _days_ago(REPLY_DAYS), ~may_be_needed
    )
    with database.write() as tx:
        hashes = tx.scalars(old_replies.limit(_ROWS_AT_ONCE)).all()
        return tx.execute_and_count(
            delete(JournalledReply).where(JournalledReply.request_hash.in_(hashes))
        )
