"""Delete old jobs, replies and retrievals, and what has expired. The record of spending is kept."""

from datetime import timedelta

from sqlalchemy import delete, exists, select

from teamlore.db.clock import db_now
from teamlore.db.database import Database
from teamlore.erasure import retention
from teamlore.erasure.purge import Purge
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.memories.models import COLD, Memory
from teamlore.providers.models import JournalledReply
from teamlore.spend.budgets import job_counter
from teamlore.spend.models import Counter
from teamlore.tiers.models import Retrieval

JOB_DAYS = 30
REPLY_DAYS = 7
RETRIEVAL_DAYS = 90
# Small transactions, so that other writers are not held up.
_ROWS_AT_ONCE = 500


def prune(database: Database) -> None:
    if days := database.settings.raw_ttl_days:
        retention.prune(database, timedelta(days=days))
    if days := database.settings.cold_retention_days:
        _purge_cold(database, days)
    with database.write() as tx:
        tx.rows_changed(
            delete(Retrieval).where(Retrieval.created_at < db_now(-RETRIEVAL_DAYS * 86_400))
        )
    while _prune_jobs(database) == _ROWS_AT_ONCE:
        pass
    while _prune_replies(database) == _ROWS_AT_ONCE:
        pass


def _purge_cold(database: Database, days: float) -> None:
    expired = select(Memory.id).where(
        Memory.status == COLD, Memory.updated_at < db_now(-days * 86_400)
    )
    with database.read() as tx:
        scope_ids = tx.scalars(expired.with_only_columns(Memory.scope_id).distinct()).all()
    for scope_id in scope_ids:
        with database.write() as tx:
            memory_ids = tx.scalars(expired.filter_by(scope_id=scope_id).limit(_ROWS_AT_ONCE)).all()
            Purge(tx, scope_id, "retention").run(memory_ids=memory_ids)


def _prune_jobs(database: Database) -> int:
    """Failed jobs stay until someone retries them."""
    ended = Job.status.in_((JobStatus.SUCCEEDED, JobStatus.CANCELLED))
    old = select(Job.id).where(ended, Job.finished_at < db_now(-JOB_DAYS * 86_400))
    with database.write() as tx:
        job_ids = tx.scalars(old.limit(_ROWS_AT_ONCE).with_for_update(skip_locked=True)).all()
        tx.rows_changed(delete(Counter).where(Counter.name.in_([*map(job_counter, job_ids)])))
        return tx.rows_changed(delete(Job).where(Job.id.in_(job_ids)))


def _prune_replies(database: Database) -> int:
    """A reply stays while a job of its session might still need it."""
    needed = exists().where(
        Job.session_id == JournalledReply.session_id, Job.status.in_(UNFINISHED)
    )
    old = select(JournalledReply.request_hash).where(
        JournalledReply.created_at < db_now(-REPLY_DAYS * 86_400), ~needed
    )
    with database.write() as tx:
        hashes = tx.scalars(old.limit(_ROWS_AT_ONCE)).all()
        return tx.rows_changed(
            delete(JournalledReply).where(JournalledReply.request_hash.in_(hashes))
        )
