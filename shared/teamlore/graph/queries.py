"""Read the graph's entities. Merged ones count as one, and only recallable memories count."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from string import punctuation
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import aliased

from teamlore.db.database import Tx
from teamlore.db.joins import join_in_order
from teamlore.graph.models import Entity, Mention
from teamlore.memories import visibility
from teamlore.memories.models import Memory

_MAX_MEMORIES_LISTED = 100
_RECENT_MEMORIES = 500
# An entity, or any of those that were merged into it.
_spelling = aliased(Entity)


class Node(NamedTuple):
    """An entity, together with those that were merged into it."""

    id: int
    key: str
    name: str
    entity_type: str
    mention_count: int
    first_seen: datetime
    last_seen: datetime


def find_nodes(
    tx: Tx,
    scope_id: int,
    now: datetime,
    *,
    name_part: str | None,
    entity_type: str | None,
    limit: int,
) -> list[Node]:
    """List the entities that match the filters that are given, the most mentioned first."""
    conditions: list[ColumnElement[bool]] = []
    if name_part:
        conditions.append(Entity.key.contains(name_part.casefold(), autoescape=True))
    if entity_type:
        conditions.append(Entity.type == entity_type)
    statement = _select_nodes(scope_id, now).where(*conditions).limit(limit)
    return [Node(*row) for row in tx.execute(statement)]


def names_holding(tx: Tx, scope_id: int, now: datetime, part: str, limit: int) -> list[str]:
    """List the names that hold this text. Paths that end in it, as a whole part, come first."""
    key_part = part.casefold()
    holding = _select_nodes(scope_id, now).where(Entity.key.contains(key_part, autoescape=True))
    ends_in_it = Entity.key.endswith(f"/{key_part}", autoescape=True)
    best_first = holding.order_by(None).order_by(ends_in_it.desc(), Entity.key)
    return [Node(*row).name for row in tx.execute(best_first.limit(limit))]


def nodes_with_keys(tx: Tx, scope_id: int, now: datetime, keys: Collection[str]) -> list[Node]:
    statement = _select_nodes(scope_id, now).where(Entity.key.in_(keys))
    return [Node(*row) for row in tx.execute(statement)]


def count_nodes(tx: Tx, scope_id: int, now: datetime) -> int:
    count = _select_from_mentions(scope_id, now, func.count(Entity.id.distinct()))
    return int(tx.execute(count).scalar_one())


def ids_of_memories_naming(tx: Tx, scope_id: int, now: datetime, node: Node) -> list[int]:
    """List the ids of the newest memories that name the entity, in any spelling."""
    statement = (
        _select_from_mentions(scope_id, now, Memory.id)
        .where(Entity.id == node.id)
        .distinct()
        .order_by(Memory.id.desc())
        .limit(_MAX_MEMORIES_LISTED)
    )
    return list(tx.scalars(statement))


def most_named_lately(tx: Tx, scope_id: int, now: datetime, limit: int) -> list[str]:
    """List the names that the newest memories mention most often. Merges are ignored."""
    recent_memory_ids = (
        select(Memory.id)
        .where(Memory.scope_id == scope_id, visibility.recallable(now))
        .order_by(Memory.id.desc())
        .limit(_RECENT_MEMORIES)
    )
    mentioned_keys = tx.scalars(
        select(Mention.key).where(Mention.memory_id.in_(recent_memory_ids)).order_by(Mention.key)
    )
    top_keys = [key for key, _ in Counter(mentioned_keys).most_common(limit)]

    entities = select(Entity.key, Entity.name).where(
        Entity.scope_id == scope_id, Entity.key.in_(top_keys)
    )
    name_by_key = dict(tx.execute(entities).all())
    return [name_by_key[key] for key in top_keys if key in name_by_key]


def spellings_named_in(tx: Tx, scope_id: int, text: str) -> set[str]:
    """Find the entities that a word of the text names, and return their case-folded spellings."""
    words = {word.strip(punctuation) for word in text.casefold().split()}
    is_same_entity = (_spelling.scope_id == scope_id) & (_spelling.canonical == Entity.canonical)
    spellings = tx.scalars(
        select(_spelling.key)
        .select_from(join_in_order(Entity, (_spelling, is_same_entity)))
        .where(Entity.scope_id == scope_id, Entity.key.in_(words))
    )
    return set(spellings)


def _select_nodes(scope_id: int, now: datetime) -> Select[*tuple[Any, ...]]:
    """Select the fields of `Node`, the most mentioned entity first."""
    mention_count = func.count(Mention.memory_id.distinct())
    statement = _select_from_mentions(
        scope_id,
        now,
        Entity.id,
        Entity.key,
        Entity.name,
        Entity.type,
        mention_count,
        func.min(_spelling.first_seen),
        func.max(_spelling.last_seen),
    )
    return statement.group_by(Entity.id).order_by(mention_count.desc(), Entity.id)


def _select_from_mentions(scope_id: int, now: datetime, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select from each entity, joined to the memories that mention any spelling of it."""
    tables = join_in_order(
        Entity,
        (_spelling, (_spelling.scope_id == scope_id) & (_spelling.canonical == Entity.key)),
        (Mention, (Mention.scope_id == scope_id) & (Mention.key == _spelling.key)),
        (Memory, (Memory.id == Mention.memory_id) & visibility.recallable(now)),
    )
    return select(*columns).select_from(tables).where(Entity.scope_id == scope_id)
