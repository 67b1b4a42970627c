"""Move everything that one scope holds into another."""

from sqlalchemy import ColumnElement, Table, delete, func, select, update
from sqlalchemy.orm import aliased

from teamlore.admin import git_feeds, scope_caps, scope_clashes
from teamlore.db.database import Tx, in_batches
from teamlore.erasure import locks
from teamlore.evidence.models import FEED_SESSIONS, Event, Session
from teamlore.graph.models import Entity
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.jobs.payloads import Sleep
from teamlore.memories.models import Memory, SleepProgress
from teamlore.schema import tables
from teamlore.scopes.models import Scope
from teamlore.search import index
from teamlore.sleep.models import ClaimKey
from teamlore.transfer.indexing import index_rows

# The tables whose rows move, and are counted for the caller.
_COUNTED_TABLES = (
    "sessions",
    "branch_tips",
    "file_edits",
    "checkpoints",
    "memories",
    "proposals",
    "jobs",
    "replies",
    "provider_calls",
    "retrievals",
    "paragraphs",
    "fixes",
    "uses",
)
# The digests of lines keep the salt of the old key.
_DIGEST_TABLES = ("line_edits", "line_postings")
_SLEEP_TABLES = ("cycles", "cycle_changes", "entities", "mentions", "relations")
MOVED_TABLES = (*_COUNTED_TABLES, *_DIGEST_TABLES, *_SLEEP_TABLES)
_INDEXED_TABLES = ("checkpoints", "memories", "proposals")
_ROWS_INDEXED_AT_ONCE = 500


def count_rows(tx: Tx, scope_id: int) -> dict[str, int]:
    """Count, by table, the scope's rows that would move."""
    counts = {}
    for name in _COUNTED_TABLES:
        row_count = select(func.count()).where(_in_scope(name, scope_id))
        counts[name] = tx.execute(row_count).scalar_one()
    # Sequence numbers have no gaps, so a session's last one is its number of events.
    events = select(func.sum(Session.last_seq)).filter_by(scope_id=scope_id)
    counts["events"] = int(tx.scalar(events) or 0)
    return counts


def lock(tx: Tx, old_ids: list[int], new_ids: list[int]) -> None:
    """Keep writers out of the scopes, in the standard lock order: jobs, sessions, scopes.

    This queues the old scopes' running jobs again, so roll back if nothing is moved.
    """
    locks.stop_jobs(tx, old_ids)
    is_new_feed = Session.scope_id.in_(new_ids) & Session.external_id.in_(FEED_SESSIONS)
    is_written = Session.scope_id.in_(old_ids) | is_new_feed
    sessions = select(Session.id).where(is_written).order_by(Session.id)
    tx.execute(sessions.with_for_update(key_share=True))
    for scope_id in sorted({*old_ids, *new_ids}):
        index.lock_scope(tx, scope_id)


def move(tx: Tx, old: Scope, new: Scope) -> int:
    """Move a locked scope's rows, caps and settings, and count the chunks that were indexed again.

    Where both scopes use a name, both rows are kept.
    """
    git_feeds.join(tx, old.id, new.id)
    scope_clashes.keep_both(tx, old.id, new.id)
    _prepare_sleep(tx, old.id, new.id)
    if old.reviewed_only:
        tx.execute_and_count(update(Scope).filter_by(id=new.id).values(reviewed_only=True))
        tx.execute_and_count(update(Scope).filter_by(id=old.id).values(reviewed_only=False))
    chunk_count = _move_rows(tx, old.id, new.id)
    scope_caps.move(tx, old.id, new.id)
    return chunk_count


def _prepare_sleep(tx: Tx, old_id: int, new_id: int) -> None:
    """Stop the old scope's cycle, and have the next one read every memory that moves."""
    is_whole_cycle = (Job.kind == Sleep.kind) & Job.work_key.is_not(None)
    ledger.cancel_waiting(tx, (Job.scope_id == old_id) & is_whole_cycle, reason="Its scope moved.")
    tx.execute_and_count(
        update(Memory).filter_by(scope_id=old_id).values(examined=SleepProgress.NOT)
    )
    tx.execute_and_count(delete(ClaimKey).filter_by(scope_id=old_id))
    # Mentions and relations name an entity by its key, so one row of each key is enough.
    other = aliased(Entity)
    taken_keys = select(other.key).where(other.scope_id == new_id)
    tx.execute_and_count(
        delete(Entity).where(Entity.scope_id == old_id, Entity.key.in_(taken_keys))
    )


def _move_rows(tx: Tx, old_id: int, new_id: int) -> int:
    """Move the rows, and count the chunks that were indexed again. Their vectors are reused."""
    indexed_ids = _indexed_ids(tx, old_id)
    chunk_count = len(index.clear(tx, old_id))
    for name in MOVED_TABLES:
        rows = _table(name).update().where(_in_scope(name, old_id))
        tx.execute_and_count(rows.values(scope_id=new_id))
    # Rows that are loaded already still have the old scope id.
    tx.expire_all()
    for name, row_ids in indexed_ids.items():
        for batch in in_batches(row_ids, _ROWS_INDEXED_AT_ONCE):
            index_rows(tx, name, batch)
    return chunk_count


def _indexed_ids(tx: Tx, scope_id: int) -> dict[str, list[int]]:
    """List, by table, the ids of the scope's rows that search covers."""
    ids = {}
    for name in _INDEXED_TABLES:
        row_ids = select(_table(name).c.id).where(_in_scope(name, scope_id))
        ids[name] = sorted(tx.scalars(row_ids))
    events = select(Event.id).join(Session).where(Session.scope_id == scope_id)
    ids["events"] = sorted(tx.scalars(events))
    return ids


def _table(name: str) -> Table:
    return tables.metadata.tables[name]


def _in_scope(name: str, scope_id: int) -> ColumnElement[bool]:
    """Match the rows of a table that would move with the scope."""
    condition = _table(name).c.scope_id == scope_id
    if name == Job.__tablename__:
        # A job with a work key serves the scope itself, so it stays.
        return condition & Job.work_key.is_(None)
    return condition
