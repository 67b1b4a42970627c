"""Keep the graph in step with the memories. Callers hold the scope's lock."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import bindparam, delete, exists, select, update

from teamlore.db.database import Tx
from teamlore.graph.extraction import Found, extract
from teamlore.graph.models import Entity, Mention, Relation
from teamlore.memories.models import ACTIVE, Memory, MemoryRole


def refresh(tx: Tx, memories: Sequence[Memory]) -> int:
    """Read these memories again by rule. Returns how many relations ended."""
    now, texts = tx.now(), {each.id: _text(each) for each in memories}
    found = {memory_id: extract(text) for memory_id, text in texts.items()}
    folded = {memory_id: text.casefold() for memory_id, text in texts.items()}
    mentioned = select(Mention.memory_id, Mention.key).where(Mention.memory_id.in_(texts))
    # What a model found stays for as long as the text names it.
    gone = [{"memory": m, "name": key} for m, key in tx.execute(mentioned) if key not in folded[m]]
    if gone:
        one = delete(Mention).filter_by(memory_id=bindparam("memory"), key=bindparam("name"))
        tx.connection().execute(one, gone)
    ended = 0
    for row in tx.scalars(select(Relation).where(Relation.memory_id.in_(texts))).all():
        holds = (row.source, row.target, row.type) in found[row.memory_id].links
        if row.by_model:
            holds = all(end in folded[row.memory_id] for end in (row.source, row.target))
        if not holds and row.valid_until is None:
            row.valid_until, ended = now, ended + 1
    tx.flush()
    if memories:
        add(tx, memories[0].scope_id, found, now, by_model=False)
    return ended


def add(
    tx: Tx, scope_id: int, found: Mapping[int, Found], now: datetime, *, by_model: bool
) -> None:
    """`found` is by memory id."""
    named = {key: entity for each in found.values() for key, entity in each.entities.items()}
    if not named:
        return
    entity = tx.upsert(Entity).values(
        scope_id=scope_id, stays_apart=False, first_seen=now, last_seen=now
    )
    # A model knows a person from a product, which no rule does.
    seen = {"last_seen": now} | ({"type": entity.excluded.type} if by_model else {})
    tx.connection().execute(
        entity.on_conflict_do_update(index_elements=["scope_id", "key"], set_=seen),
        [{"key": key, "canonical": key, **each._asdict()} for key, each in named.items()],
    )
    tx.connection().execute(
        tx.upsert(Mention).values(scope_id=scope_id).on_conflict_do_nothing(),
        [{"memory_id": m, "key": key} for m, each in found.items() for key in each.entities],
    )
    links = [{"memory_id": m, **link._asdict()} for m in found for link in sorted(found[m].links)]
    fresh = {"weight": 1, "touched_at": now, "valid_until": None}
    relation = tx.upsert(Relation).values(
        scope_id=scope_id, by_model=by_model, valid_from=now, **fresh
    )
    identity = ["memory_id", "source", "target", "type"]
    if links:
        tx.connection().execute(
            relation.on_conflict_do_update(index_elements=identity, set_=fresh), links
        )


def drop_unmentioned(tx: Tx, scope_id: int) -> None:
    """After a purge: entities that no memory names, and never related."""
    uses = (
        exists().where(column.class_.scope_id == scope_id, column == Entity.key)
        for column in (Mention.key, Relation.source, Relation.target)
    )
    tx.rows_changed(delete(Entity).where(Entity.scope_id == scope_id, *(~use for use in uses)))
    keys = select(Entity.key).filter_by(scope_id=scope_id).correlate(None)
    orphaned = update(Entity).where(Entity.scope_id == scope_id, Entity.canonical.not_in(keys))
    tx.rows_changed(orphaned.values(canonical=Entity.key))


def _text(memory: Memory) -> str:
    if memory.status != ACTIVE or memory.role != MemoryRole.FACT:
        return ""
    return "\n".join(filter(None, (memory.title, memory.content)))
