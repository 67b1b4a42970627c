"""Move everything that one scope holds into another."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, func, select, tuple_, update

from teamlore.admin import git_feeds
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx, in_batches
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import IS_GIT_FEED, Event, Session
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.memories.models import Memory, SleepProgress
from teamlore.schema import tables
from teamlore.scopes import tree
from teamlore.scopes.models import NO_SCOPE_ID
from teamlore.scopes.tree import ScopeName
from teamlore.search import index
from teamlore.transfer.indexing import index_rows

# The tables whose rows move, each with the columns whose values must be unique in a scope.
_MOVED_TABLES: dict[str, tuple[str, ...]] = {
    "sessions": ("external_id",),
    "branch_tips": (),
    "file_edits": (),
    "checkpoints": ("source_ref",),
    "memories": ("key",),
    "proposals": (),
    "jobs": ("kind", "idempotency_key"),
    "replies": (),
    "provider_calls": (),
    "retrievals": (),
    "paragraphs": (),
    "fixes": (),
    "uses": (),
}
# These move too, and are not counted. The digests keep the salt of the old key.
_DIGEST_TABLES = ("line_edits", "line_postings")
_INDEXED_TABLES = ("checkpoints", "memories", "proposals")
_TABLES_REBUILT_BY_SLEEP = ("claim_keys", "relations", "mentions", "entities")
_MAX_SAMPLE_KEYS = 10
_ROWS_INDEXED_AT_ONCE = 500


class Clash(Shape):
    """Some keys that both scopes use in one table."""

    table: str
    sample_keys: list[str]


class Migration(NamedTuple):
    # By table: how many rows the old scope held.
    counts: dict[str, int]
    clashes: list[Clash]
    # None if nothing was moved.
    chunks_moved: int | None = None


def migrate(
    tx: Tx, old_name: ScopeName, new_name: ScopeName, *, dry_run: bool, forward: bool
) -> Migration:
    """Move one scope's rows to another, unless their keys clash.

    If nothing was moved, the caller must roll back, because locking may have requeued running jobs.
    """
    old = tree.find(tx, old_name)
    if old is None:
        return Migration(_count_rows(tx, NO_SCOPE_ID), clashes=[])
    new = tree.find(tx, new_name)
    if new is old:
        raise InvalidRequest("The two keys name one scope.")
    if dry_run:
        clashes = _find_clashes(tx, old.id, new.id) if new else []
        return Migration(_count_rows(tx, old.id), clashes)

    new = new or tree.ensure(tx, new_name)
    _lock(tx, old.id, new.id)
    counts = _count_rows(tx, old.id)
    clashes = _find_clashes(tx, old.id, new.id)
    if clashes:
        return Migration(counts, clashes)
    git_feeds.join(tx, old.id, new.id)
    if forward:
        tree.forward(tx, old, new)
    return Migration(counts, clashes, chunks_moved=_move(tx, old.id, new.id))


def _count_rows(tx: Tx, scope_id: int) -> dict[str, int]:
    counts = {}
    for name in _MOVED_TABLES:
        row_count = select(func.count()).where(_in_scope(name, scope_id))
        counts[name] = tx.execute(row_count).scalar_one()
    # Sequence numbers have no gaps, so a session's last one is its number of events.
    events = select(func.sum(Session.last_seq)).filter_by(scope_id=scope_id)
    counts["events"] = int(tx.scalar(events) or 0)
    return counts


def _find_clashes(tx: Tx, old_id: int, new_id: int) -> list[Clash]:
    clashes = []
    for name, unique_names in _MOVED_TABLES.items():
        if not unique_names:
            continue
        unique_columns = [_table(name).c[column] for column in unique_names]
        # The last column is the one to report: a job's key, and not its kind.
        key = unique_columns[-1]
        # `correlate(None)` keeps the subquery's own FROM, though both read the same table.
        taken = select(*unique_columns).where(_in_scope(name, new_id)).correlate(None)
        in_both = select(key).where(_in_scope(name, old_id), tuple_(*unique_columns).in_(taken))
        if name == Session.__tablename__:
            # These are joined.
            in_both = in_both.where(~IS_GIT_FEED)
        sample_keys = list(tx.scalars(in_both.order_by(key).limit(_MAX_SAMPLE_KEYS)))
        if sample_keys:
            clashes.append(Clash(table=name, sample_keys=sample_keys))
    return clashes


def _lock(tx: Tx, old_id: int, new_id: int) -> None:
    """Keep writers out of both scopes, in the standard lock order: jobs, sessions, scopes."""
    ledger.take_back_running(tx, Job.scope_id == old_id)
    is_new_git_feed = (Session.scope_id == new_id) & IS_GIT_FEED
    is_written = (Session.scope_id == old_id) | is_new_git_feed
    sessions = select(Session.id).where(is_written).order_by(Session.id)
    tx.execute(sessions.with_for_update(key_share=True))
    for scope_id in sorted((old_id, new_id)):
        index.lock_scope(tx, scope_id)


def _move(tx: Tx, old_id: int, new_id: int) -> int:
    """Move the rows, and count the chunks that were indexed again. Their vectors are reused."""
    indexed_ids = _indexed_ids(tx, old_id)
    chunk_count = len(index.clear(tx, old_id))
    for name in _TABLES_REBUILT_BY_SLEEP:
        tx.execute_and_count(_table(name).delete().where(_in_scope(name, old_id)))
    # The next sleep cycle then reads every memory again, and rebuilds those tables.
    tx.execute_and_count(
        update(Memory).filter_by(scope_id=old_id).values(examined=SleepProgress.NOT)
    )
    for name in (*_MOVED_TABLES, *_DIGEST_TABLES):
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
