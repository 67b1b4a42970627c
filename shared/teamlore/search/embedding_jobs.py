"""List and manage the jobs that embed text. One job embeds the next chunks of a whole scope."""

import contextlib
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Select, delete, func, select, true

from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx
from teamlore.db.listing import Listing
from teamlore.jobs import leases, ledger
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.jobs.payloads import Embed
from teamlore.scopes import epochs
from teamlore.scopes.models import ScopeIds
from teamlore.search import embeddings
from teamlore.search.models import Embedding, EmbeddingProgress
from teamlore.search.semantic import server_store


def of_scopes(scope_ids: ScopeIds) -> JobFilter:
    return JobFilter(kind=Embed.kind, scope_ids=scope_ids)


def newest_first(scope_ids: ScopeIds, statuses: Collection[str]) -> Listing[Job]:
    return Listing(_select(scope_ids, statuses), by=Job.id, descending=True)


def count(tx: Tx, scope_ids: ScopeIds, statuses: Collection[str]) -> int:
    return tx.scalar(_select(scope_ids, statuses).with_only_columns(func.count())) or 0


def finished_since(tx: Tx, scope_ids: ScopeIds, since: datetime) -> Sequence[Job]:
    finished = select(Job).where(*of_scopes(scope_ids).conditions(), Job.finished_at >= since)
    return tx.scalars(finished).all()


def succeeded_long_ago(tx: Tx, scope_ids: ScopeIds, age: timedelta, limit: int) -> list[str]:
    """List the ids of the oldest jobs that succeeded at least `age` ago."""
    old = _select(scope_ids, [JobStatus.SUCCEEDED]).where(
        Job.finished_at <= db_now(-age.total_seconds())
    )
    return list(tx.scalars(old.with_only_columns(Job.id).order_by(Job.id).limit(limit)))


def delete_jobs(tx: Tx, job_ids: Collection[str]) -> int:
    return tx.execute_and_count(delete(Job).where(Job.id.in_(job_ids)))


def retry_failed(tx: Tx, scope_ids: ScopeIds, limit: int) -> None:
    for job in tx.scalars(_select(scope_ids, [JobStatus.FAILED]).limit(limit)).all():
        ledger.retry(tx, job)


def start_now(tx: Tx, scope_ids: ScopeIds) -> int:
    """Queue a job for each scope that lacks vectors, and count the jobs that are now unfinished."""
    leases.release_parked(tx, *of_scopes(scope_ids).conditions())
    embeddings.request_missing(tx, tx.settings.embedding_model, scope_ids)
    return count(tx, scope_ids, UNFINISHED)


def discard_vectors(tx: Tx, database: Database) -> None:
    """Delete the present model's vectors in every scope, from SQL and from a Qdrant server.

    After the commit, call `erasure.copies.drop_local_vectors` for the gateway's own folder.
    """
    model = tx.settings.embedding_model
    # Stop running jobs and late provider replies from storing a vector after the deletion.
    # `true()` selects every scope.
    ledger.take_back_running(tx, Job.kind == Embed.kind)
    epochs.advance(tx, true())
    tx.execute_and_count(delete(EmbeddingProgress).filter_by(model=model))
    tx.execute_and_count(delete(Embedding).filter_by(model=model))
    if tx.settings.qdrant_url:
        with contextlib.closing(server_store(database)) as store:
            store.drop()


def _select(scope_ids: ScopeIds, statuses: Collection[str]) -> Select[Job]:
    return select(Job).where(*of_scopes(scope_ids).conditions(), Job.status.in_(statuses))
