"""Move everything that one scope holds into another."""

from sqlalchemy import ColumnElement, Table, func, select, tuple_, update

from teamlore.common.shapes import Shape
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import Event, Session
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.memories.models import Memory, SleepProgress
from teamlore.schema import tables
from teamlore.search import index
from teamlore.transfer.indexing import index_rows

# By table: the columns whose values must be unique in a scope.
_MOVED: dict[str, tuple[str, ...]] = {
    "sessions": ("external_id",),
    "branch_tips": (),
    "checkpoints": ("source_ref",),
    "memories": ("key",),
    "proposals": (),
    "jobs": ("kind", "idempotency_key"),
    "replies": (),
    "provider_calls": (),
    "retrievals": (),
}
_INDEXED = ("checkpoints", "memories", "proposals")
_SAMPLES = 10


class Clash(Shape):
    table: str
    sample_keys: list[str]


def counts(tx: Tx, scope_id: int) -> dict[str, int]:
    found = {name: select(func.count()).where(*_held(name, scope_id)) for name in _MOVED}
    found["events"] = select(func.sum(Session.last_seq)).filter_by(scope_id=scope_id)
    return {name: int(tx.scalar(count) or 0) for name, count in found.items()}


def clashes(tx: Tx, old_id: int, new_id: int) -> list[Clash]:
    found = []
    for name in filter(_MOVED.get, _MOVED):
        unique = [_table(name).c[column] for column in _MOVED[name]]
        taken = select(*unique).where(*_held(name, new_id)).correlate(None)
        both = select(unique[-1]).where(*_held(name, old_id), tuple_(*unique).in_(taken))
        if keys := tx.scalars(both.order_by(unique[-1]).limit(_SAMPLES)).all():
            found.append(Clash(table=name, sample_keys=list(keys)))
    return found


def lock(tx: Tx, old_id: int, new_id: int) -> None:
    ledger.take_back_running(tx, Job.scope_id == old_id)
    held = select(Session.id).filter_by(scope_id=old_id).order_by(Session.id)
    tx.execute(held.with_for_update(key_share=True))
    for scope_id in sorted((old_id, new_id)):
        index.lock_scope(tx, scope_id)


def move(tx: Tx, old_id: int, new_id: int) -> int:
    """Under `lock`. Returns how many chunks were indexed again. Their vectors are reused."""
    searched = {name: select(_table(name).c.id).where(*_held(name, old_id)) for name in _INDEXED}
    searched["events"] = select(Event.id).join(Session).where(Session.scope_id == old_id)
    ids = {name: sorted(tx.scalars(found)) for name, found in searched.items()}
    chunk_count = len(index.clear(tx, old_id))
    # The next sleep builds these again.
    for name in ("claim_keys", "relations", "mentions", "entities"):
        tx.rows_changed(_table(name).delete().where(*_held(name, old_id)))
    tx.rows_changed(update(Memory).filter_by(scope_id=old_id).values(examined=SleepProgress.NOT))
    for name in _MOVED:
        tx.rows_changed(_table(name).update().where(*_held(name, old_id)).values(scope_id=new_id))
    tx.expire_all()
    for name, moved in ids.items():
        for batch in in_batches(moved, 500):
            index_rows(tx, name, [{"id": row_id} for row_id in batch])
    return chunk_count


def _table(name: str) -> Table:
    return tables.metadata.tables[name]


def _held(name: str, scope_id: int) -> list[ColumnElement[bool]]:
    # A job with a work key serves the scope itself.
    own = [Job.work_key.is_(None)] if name == Job.__tablename__ else []
    return [_table(name).c.scope_id == scope_id, *own]
