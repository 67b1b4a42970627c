"""Read the graph. Merged entities count as one, and only active memories count at all."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from string import punctuation
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Integer, Select, case, func, literal_column, or_, select
from sqlalchemy.orm import aliased

from teamlore.db.database import Tx
from teamlore.db.joins import in_order
from teamlore.graph.models import Entity, Mention, Relation
from teamlore.memories.models import ACTIVE, Memory

_MOST_NODES = 200
_MEMORIES_LISTED = 100
_spelling, _source, _target = aliased(Entity), aliased(Entity), aliased(Entity)
_ENDS = _source.canonical, _target.canonical


class Node(NamedTuple):
    id: int
    name: str
    entity_type: str
    mention_count: int
    first_seen: datetime
    last_seen: datetime
    key: str


class Edge(NamedTuple):
    source: str
    target: str
    relation_type: str
    weight: float
    valid_from: datetime
    memory_ids: list[int]


def _mentions(scope_id: int, *columns: Any) -> Select[*tuple[Any, ...]]:
    tables = in_order(
        Entity,
        (_spelling, (_spelling.scope_id == scope_id) & (_spelling.canonical == Entity.key)),
        (Mention, (Mention.scope_id == scope_id) & (Mention.key == _spelling.key)),
        (Memory, (Memory.id == Mention.memory_id) & (Memory.status == ACTIVE)),
    )
    return select(*columns).select_from(tables).where(Entity.scope_id == scope_id)


def nodes(tx: Tx, scope_id: int, *conditions: ColumnElement[bool], limit: int) -> list[Node]:
    """The most mentioned first."""
    count = func.count(Mention.memory_id.distinct())
    seen = func.min(_spelling.first_seen), func.max(_spelling.last_seen)
    found = _mentions(scope_id, Entity.id, Entity.name, Entity.type, count, *seen, Entity.key)
    found = found.where(*conditions).group_by(Entity.id).order_by(count.desc(), Entity.id)
    return [Node(*row) for row in tx.execute(found.limit(limit))]


def named_in(tx: Tx, scope_id: int, text: str) -> set[str]:
    """Every spelling of the entities that the text names in one word."""
    words = {word.strip(punctuation) for word in text.casefold().split()}
    same = (_spelling.scope_id == scope_id) & (_spelling.canonical == Entity.canonical)
    found = select(_spelling.key).select_from(in_order(Entity, (_spelling, same)))
    # "billing" names the billing service.
    keys = [*words, *(f"{word} service" for word in words)]
    found = found.where(Entity.scope_id == scope_id, Entity.key.in_(keys))
    return {key.removesuffix(" service") for key in tx.scalars(found)}


def memory_ids(tx: Tx, scope_id: int, node: Node) -> list[int]:
    found = _mentions(scope_id, Memory.id).where(Entity.id == node.id).distinct()
    return list(tx.scalars(found.order_by(Memory.id.desc()).limit(_MEMORIES_LISTED)))


def _edges(
    scope_id: int, near: Any, ends: Sequence[Any], *columns: Any
) -> Select[*tuple[Any, ...]]:
    """Those with one of these ends at a `_spelling` that `near` selects."""
    touches = ((Relation.scope_id == scope_id) & (end == _spelling.key) for end in ends)
    tables = in_order(
        near,
        (Relation, or_(*touches) & Relation.valid_until.is_(None)),
        (_source, (_source.scope_id == scope_id) & (_source.key == Relation.source)),
        (_target, (_target.scope_id == scope_id) & (_target.key == Relation.target)),
        (Memory, (Memory.id == Relation.memory_id) & (Memory.status == ACTIVE)),
    )
    return (
        select(*columns)
        .select_from(tables)
        .where(_spelling.scope_id == scope_id, _source.canonical != _target.canonical)
    )


def counts(tx: Tx, scope_id: int) -> tuple[int, int]:
    """Of entities and of edges."""
    edges = _edges(scope_id, _spelling, [Relation.source], *_ENDS, Relation.type).distinct()
    return (
        tx.scalar(_mentions(scope_id, func.count(Entity.id.distinct()))) or 0,
        tx.scalar(select(func.count()).select_from(edges.subquery())) or 0,
    )


def neighbourhood(tx: Tx, scope_id: int, name: str, depth: int) -> tuple[list[Node], list[Edge]]:
    """What is within so many edges of an entity, in either direction. The entity comes first."""
    start = select(Entity.canonical.label("key"), literal_column("0", Integer).label("depth"))
    reach = start.where(Entity.scope_id == scope_id, Entity.key == name.casefold()).cte(
        recursive=True
    )
    near = in_order(reach, (_spelling, _spelling.canonical == reach.c.key))
    far = case((Relation.source == _spelling.key, _target.canonical), else_=_source.canonical)
    further = _edges(scope_id, near, [Relation.source, Relation.target], far, reach.c.depth + 1)
    further = further.where(reach.c.depth < depth)
    # Both databases go breadth first, and stop the recursion at the limit.
    walked = tx.scalars(select(reach.union(further).c.key).limit(_MOST_NODES * depth))
    keys = list(dict.fromkeys(walked))[:_MOST_NODES]
    found = nodes(tx, scope_id, Entity.key.in_(keys), limit=_MOST_NODES)
    return sorted(found, key=lambda node: keys.index(node.key)), _between(tx, scope_id, found)


def _between(tx: Tx, scope_id: int, found: Sequence[Node]) -> list[Edge]:
    names = {node.key: node.name for node in found}
    rows = _edges(scope_id, _spelling, [Relation.source], *_ENDS, Relation)
    rows = rows.where(_spelling.canonical.in_(names), _target.canonical.in_(names))
    stated: defaultdict[tuple[str, str, str], list[Relation]] = defaultdict(list)
    for source, target, relation in tx.execute(rows.order_by(Relation.id)):
        stated[names[source], names[target], relation.type].append(relation)
    return [
        Edge(*edge, sum(r.weight for r in rows), rows[0].valid_from, [r.memory_id for r in rows])
        for edge, rows in stated.items()
    ]
