"""Keep the graph in step with the memories. Callers hold the scope's lock."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import bindparam, delete, exists, select, update

from teamlore.db.database import Tx
from teamlore.graph.extraction import Extraction, Link, NamedEntity, extract
from teamlore.graph.models import Entity, Mention, Relation
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole

# What a relation weighs when it has just been stated.
FULL_WEIGHT = 1

# Both are keyed by the id of a memory.
Extractions = Mapping[int, Extraction]
_Texts = Mapping[int, str]


def refresh(tx: Tx, memories: Sequence[Memory]) -> int:
    """Extract the graph of one scope's memories again, by rule. Count the relations that ended."""
    if not memories:
        return 0
    now = tx.now()
    texts = {memory.id: _text_to_read(memory, now) for memory in memories}
    extractions = {memory_id: extract(text) for memory_id, text in texts.items()}
    folded_texts = {memory_id: text.casefold() for memory_id, text in texts.items()}

    _drop_outdated_mentions(tx, folded_texts)
    ended = _end_outdated_relations(tx, extractions, folded_texts, now)
    add(tx, memories[0].scope_id, extractions, now, by_model=False)
    return ended


def _text_to_read(memory: Memory, now: datetime) -> str:
    """Return the memory's text if it is a current fact. Nothing else adds to the graph."""
    if memory.role != MemoryRole.FACT or not visibility.is_current(memory, now):
        return ""
    if memory.title:
        return f"{memory.title}\n{memory.content}"
    return memory.content


def _drop_outdated_mentions(tx: Tx, folded_texts: _Texts) -> None:
    mentions = select(Mention.memory_id, Mention.key).where(Mention.memory_id.in_(folded_texts))
    # Check the text and not the extraction, since the rules may miss a name that a model found.
    outdated = [
        {"memory": memory_id, "name": key}
        for memory_id, key in tx.execute(mentions)
        if key not in folded_texts[memory_id]
    ]
    if outdated:
        statement = delete(Mention).filter_by(memory_id=bindparam("memory"), key=bindparam("name"))
        tx.connection().execute(statement, outdated)


def _end_outdated_relations(
    tx: Tx, extractions: Extractions, folded_texts: _Texts, now: datetime
) -> int:
    relations = tx.scalars(select(Relation).where(Relation.memory_id.in_(extractions))).all()
    ended = 0
    for relation in relations:
        if relation.by_model:
            text = folded_texts[relation.memory_id]
            still_holds = relation.source in text and relation.target in text
        else:
            link = Link(relation.source, relation.target, relation.type)
            still_holds = link in extractions[relation.memory_id].links
        if not still_holds and relation.valid_until is None:
            relation.valid_until = now
            ended += 1
    tx.flush()
    return ended


def add(tx: Tx, scope_id: int, extractions: Extractions, now: datetime, *, by_model: bool) -> None:
    """Store the extractions. Entities and relations that exist already are marked as seen now."""
    entities: dict[str, NamedEntity] = {}
    for extraction in extractions.values():
        entities.update(extraction.entities)
    if not entities:
        return
    _add_entities(tx, scope_id, entities, now, by_model=by_model)
    _add_mentions(tx, scope_id, extractions)
    _add_relations(tx, scope_id, extractions, now, by_model=by_model)


def _add_entities(
    tx: Tx, scope_id: int, entities: Mapping[str, NamedEntity], now: datetime, *, by_model: bool
) -> None:
    insert = tx.upsert(Entity).values(
        scope_id=scope_id, stays_apart=False, first_seen=now, last_seen=now
    )
    changes: dict[str, object] = {"last_seen": now}
    if by_model:
        # A model can tell a person from a product and the rules cannot, so its type wins.
        changes["type"] = insert.excluded.type
    upsert = insert.on_conflict_do_update(index_elements=["scope_id", "key"], set_=changes)
    rows = [
        {"key": key, "canonical": key, "name": entity.name, "type": entity.type}
        for key, entity in entities.items()
    ]
    tx.connection().execute(upsert, rows)


def _add_mentions(tx: Tx, scope_id: int, extractions: Extractions) -> None:
    rows = []
    for memory_id, extraction in extractions.items():
        for key in extraction.entities:
            rows.append({"memory_id": memory_id, "key": key})
    insert = tx.upsert(Mention).values(scope_id=scope_id).on_conflict_do_nothing()
    tx.connection().execute(insert, rows)


def _add_relations(
    tx: Tx, scope_id: int, extractions: Extractions, now: datetime, *, by_model: bool
) -> None:
    rows = []
    for memory_id, extraction in extractions.items():
        for source, target, link_type in sorted(extraction.links):
            rows.append(
                {"memory_id": memory_id, "source": source, "target": target, "type": link_type}
            )
    if not rows:
        return
    just_stated = {"weight": FULL_WEIGHT, "touched_at": now, "valid_until": None}
    upsert = (
        tx.upsert(Relation)
        .values(scope_id=scope_id, by_model=by_model, valid_from=now, **just_stated)
        .on_conflict_do_update(
            index_elements=["memory_id", "source", "target", "type"], set_=just_stated
        )
    )
    tx.connection().execute(upsert, rows)


def drop_unmentioned(tx: Tx, scope_id: int) -> None:
    """Delete the entities that a purge has left with no mention and no relation."""
    is_mentioned = exists().where(Mention.scope_id == scope_id, Mention.key == Entity.key)
    is_source = exists().where(Relation.scope_id == scope_id, Relation.source == Entity.key)
    is_target = exists().where(Relation.scope_id == scope_id, Relation.target == Entity.key)
    tx.execute_and_count(
        delete(Entity).where(Entity.scope_id == scope_id, ~is_mentioned, ~is_source, ~is_target)
    )

    # Unmerge the entities that were merged into a deleted one.
    # `correlate(None)` makes the subquery read the whole table, not the row being updated.
    remaining_keys = select(Entity.key).filter_by(scope_id=scope_id).correlate(None)
    tx.execute_and_count(
        update(Entity)
        .where(Entity.scope_id == scope_id, Entity.canonical.not_in(remaining_keys))
        .values(canonical=Entity.key)
    )
