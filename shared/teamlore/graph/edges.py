"""Follow the graph's edges. Merged entities count as one, and only recallable memories count."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Integer, Select, case, func, literal_column, select
from sqlalchemy.orm import aliased

from teamlore.db.database import Tx
from teamlore.db.joins import join_in_order
from teamlore.graph.extraction import Link
from teamlore.graph.models import Entity, Relation
from teamlore.graph.queries import Node, nodes_with_keys
from teamlore.memories import visibility
from teamlore.memories.models import Memory

_MAX_NODES = 200
# The entity from which a query looks for relations.
_origin = aliased(Entity)
# The two ends of a relation.
_source = aliased(Entity)
_target = aliased(Entity)


class Edge(NamedTuple):
    """All the relations of one type from one entity to another. The ends are names."""

    source: str
    target: str
    relation_type: str
    weight: float
    valid_from: datetime
    memory_ids: list[int]


class Neighbourhood(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]


def count_edges(tx: Tx, scope_id: int, now: datetime) -> int:
    edges = _select_from_all_relations(
        scope_id, now, _source.canonical, _target.canonical, Relation.type
    ).distinct()
    return tx.execute(select(func.count()).select_from(edges.subquery())).scalar_one()


def neighbourhood(tx: Tx, scope_id: int, now: datetime, name: str, depth: int) -> Neighbourhood:
    """Find what is within `depth` edges of an entity, in either direction.

    The nodes are sorted by distance, so the entity itself is first.
    """
    keys = _walk(tx, scope_id, now, name.casefold(), depth)
    nodes = nodes_with_keys(tx, scope_id, now, keys)
    nodes.sort(key=lambda node: keys.index(node.key))
    return Neighbourhood(nodes, _edges_between(tx, scope_id, now, nodes))


def _walk(tx: Tx, scope_id: int, now: datetime, start_key: str, depth: int) -> list[str]:
    """List the keys of the entities within `depth` edges of the start, nearest first."""
    # A recursive query. Its first row is the start entity, at depth 0.
    reached = (
        select(Entity.canonical.label("key"), literal_column("0", Integer).label("depth"))
        .where(Entity.scope_id == scope_id, Entity.key == start_key)
        .cte(recursive=True)
    )
    # A relation may name any spelling of a merged entity, so each spelling is an origin.
    spellings_reached = join_in_order(reached, (_origin, _origin.canonical == reached.c.key))
    # Each side of the OR names the scope, so that each can use its index.
    touches_origin = _starts_at_origin(scope_id) | _ends_at_origin(scope_id)
    # The relation's other end: its target if it starts at the origin, otherwise its source.
    far_end = case((Relation.source == _origin.key, _target.canonical), else_=_source.canonical)
    one_step_further = (
        select(far_end, reached.c.depth + 1)
        .select_from(_join_relations(scope_id, now, spellings_reached, touches_origin))
        .where(_is_edge_in_scope(scope_id), reached.c.depth < depth)
    )

    all_reached = reached.union(one_step_further)
    # An entity can be reached once at each depth.
    max_rows = _MAX_NODES * depth
    # Both databases go breadth first, and stop the recursion at the limit.
    walk = select(all_reached.c.key).limit(max_rows)
    distinct_keys = list(dict.fromkeys(tx.scalars(walk)))
    return distinct_keys[:_MAX_NODES]


def _edges_between(tx: Tx, scope_id: int, now: datetime, nodes: Sequence[Node]) -> list[Edge]:
    """List the edges that have both ends among these nodes."""
    name_by_key = {node.key: node.name for node in nodes}
    statement = (
        _select_from_all_relations(scope_id, now, _source.canonical, _target.canonical, Relation)
        # `_origin` is the same entity as `_source`, but is joined first, so it narrows the search.
        .where(_origin.canonical.in_(name_by_key), _target.canonical.in_(name_by_key))
        .order_by(Relation.id)
    )
    relations_by_link: defaultdict[Link, list[Relation]] = defaultdict(list)
    for source_key, target_key, relation in tx.execute(statement):
        relations_by_link[Link(source_key, target_key, relation.type)].append(relation)

    return [
        Edge(
            source=name_by_key[link.source],
            target=name_by_key[link.target],
            relation_type=link.type,
            weight=sum(relation.weight for relation in relations),
            valid_from=relations[0].valid_from,
            memory_ids=[relation.memory_id for relation in relations],
        )
        for link, relations in relations_by_link.items()
    ]


def _select_from_all_relations(
    scope_id: int, now: datetime, *columns: Any
) -> Select[*tuple[Any, ...]]:
    """Select from the scope's valid relations. `_origin` is the source of each."""
    tables = _join_relations(scope_id, now, _origin, _starts_at_origin(scope_id))
    return select(*columns).select_from(tables).where(_is_edge_in_scope(scope_id))


def _join_relations(
    scope_id: int, now: datetime, origin_tables: Any, touches_origin: ColumnElement[bool]
) -> Any:
    """Join tables that hold `_origin` to its valid relations, their ends and their memories."""
    return join_in_order(
        origin_tables,
        (Relation, touches_origin & Relation.valid_until.is_(None)),
        (_source, (_source.scope_id == scope_id) & (_source.key == Relation.source)),
        (_target, (_target.scope_id == scope_id) & (_target.key == Relation.target)),
        (Memory, (Memory.id == Relation.memory_id) & visibility.recallable(now)),
    )


def _starts_at_origin(scope_id: int) -> ColumnElement[bool]:
    return (Relation.scope_id == scope_id) & (Relation.source == _origin.key)


def _ends_at_origin(scope_id: int) -> ColumnElement[bool]:
    return (Relation.scope_id == scope_id) & (Relation.target == _origin.key)


def _is_edge_in_scope(scope_id: int) -> ColumnElement[bool]:
    """Match the scope's relations, except those between two spellings of one entity."""
    return (_origin.scope_id == scope_id) & (_source.canonical != _target.canonical)
