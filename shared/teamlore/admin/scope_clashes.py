"""Find the names that two scopes both use, and make room for both before one scope is moved."""

from typing import Any

from sqlalchemy import Column, ColumnElement, delete, select, tuple_, update

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import HOT_SESSION, IS_GIT_FEED, HotRow, OpenRisk, Session
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.schema import tables

# By table: the columns whose values are unique in a scope. The last is the row's name.
_UNIQUE_COLUMNS = {
    "sessions": ("external_id",),
    "checkpoints": ("source_ref",),
    "memories": ("key",),
    "jobs": ("kind", "idempotency_key"),
}
_MAX_SAMPLE_KEYS = 10


class Clash(Shape):
    """Some keys that both scopes use in one table."""

    table: str
    sample_keys: list[str]


def find(tx: Tx, old_id: int, new_id: int) -> list[Clash]:
    clashes = []
    for table_name in _UNIQUE_COLUMNS:
        name = _name_column(table_name)
        in_both = select(name).where(_is_in_both(table_name, old_id, new_id))
        sample_keys = list(tx.scalars(in_both.order_by(name).limit(_MAX_SAMPLE_KEYS)))
        if sample_keys:
            clashes.append(Clash(table=table_name, sample_keys=sample_keys))
    return clashes


def keep_both(tx: Tx, old_id: int, new_id: int) -> None:
    """Add a suffix to the old scope's names that the new one has too. The caller locks both."""
    for feed_name in (LOG_SESSION, HOT_SESSION):
        _retire_shorter_feed(tx, feed_name, old_id, new_id)

    suffix = f"-old{old_id}"
    memory_keys = select(Memory.key).where(_is_in_both("memories", old_id, new_id))
    changes = update(Proposal).where(
        Proposal.scope_id == old_id, Proposal.target_key.in_(memory_keys)
    )
    # A proposed change must go on aiming at its own memory, and keep that memory's key.
    keeping_the_key = changes.where(Proposal.key == Proposal.target_key)
    tx.execute_and_count(keeping_the_key.values(key=Proposal.key + suffix))
    tx.execute_and_count(changes.values(target_key=Proposal.target_key + suffix))

    for table_name in _UNIQUE_COLUMNS:
        name = _name_column(table_name)
        in_both = update(name.table).where(_is_in_both(table_name, old_id, new_id))
        tx.execute_and_count(in_both.values({name: name + suffix}))
    tx.expire_all()


def _retire_shorter_feed(tx: Tx, name: str, old_id: int, new_id: int) -> None:
    """A scope has one feed of each name. The other stays readable as an ordinary session."""
    old = sessions.find(tx, old_id, name)
    new = sessions.find(tx, new_id, name)
    if old is None or new is None:
        return
    shorter = old if old.last_seq < new.last_seq else new
    shorter.external_id = f"{name}-old{shorter.id}"
    shorter.learned_seq = shorter.last_seq
    tx.execute_and_count(delete(HotRow).filter_by(session_id=shorter.id))
    tx.execute_and_count(delete(OpenRisk).filter_by(session_id=shorter.id))


def _name_column(table_name: str) -> Column[Any]:
    return tables.metadata.tables[table_name].c[_UNIQUE_COLUMNS[table_name][-1]]


def _is_in_both(table_name: str, old_id: int, new_id: int) -> ColumnElement[bool]:
    """Match the old scope's rows whose name is taken in the new one."""
    table = tables.metadata.tables[table_name]
    column_names = _UNIQUE_COLUMNS[table_name]
    other = table.alias()
    taken = select(*other.c[column_names]).where(other.c.scope_id == new_id)
    condition = (table.c.scope_id == old_id) & tuple_(*table.c[column_names]).in_(taken)
    if table_name == Session.__tablename__:
        # These are joined.
        return condition & ~IS_GIT_FEED
    return condition
