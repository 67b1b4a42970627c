"""Entities and their neighbourhoods."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.graph import merging, queries
from teamlore.graph.models import Entity
from teamlore.memories import store as memories
from teamlore_gateway.arguments import Name
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, Data, OfAgent, OwnData
from teamlore_gateway.registry import operation

_MOST_MERGED = 200


class ListEntities(OfAgent):
    q: Name | None = None
    type: Name | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 20


class Node(Data):
    id: int
    name: str
    entity_type: str
    mention_count: int
    first_seen: datetime
    last_seen: datetime


class Mentioned(Node):
    memory_ids: list[int]


@operation(Capability.READ, TOOLS)
def memforge_entities(call: Call, request: ListEntities) -> list[Mentioned]:
    """The people, files, services and other things that memory names, most mentioned first."""
    scope_id = request.scope_id(call)
    conditions = [Entity.key.contains((request.q or "").casefold(), autoescape=True)]
    conditions += [Entity.type == request.type] if request.type else []
    return [
        Mentioned(**node._asdict(), memory_ids=queries.memory_ids(call.tx, scope_id, node))
        for node in queries.nodes(call.tx, scope_id, *conditions, limit=request.limit)
    ]


class Traverse(OfAgent):
    entity: Name
    depth: Annotated[int, Field(ge=1, le=5)] = 2


class Edge(Data):
    source: str
    target: str
    relation_type: str
    weight: float
    valid_from: datetime
    memory_ids: list[int]


class Graph(Data):
    nodes: list[Node]
    edges: list[Edge]


@operation(Capability.READ, TOOLS)
def memforge_graph(call: Call, request: Traverse) -> Graph:
    """What an entity is related to, in both directions."""
    nodes, edges = queries.neighbourhood(
        call.tx, request.scope_id(call), request.entity, request.depth
    )
    return Graph(
        nodes=[Node(**each._asdict()) for each in nodes],
        edges=[Edge(**each._asdict()) for each in edges],
    )


class Deduplicate(OfAgent):
    threshold: Annotated[float, Field(ge=0.3, le=1)] = merging.THRESHOLD


class Deduplicated(OwnData):
    entities_merged: int
    threshold: float


@operation(Capability.WRITE, TOOLS)
def memforge_dedup_entities(call: Call, request: Deduplicate) -> Deduplicated:
    """Merge entities of one type whose names are nearly the same."""
    if scope_id := request.scope_id(call):
        memories.lock_scope(call.tx, scope_id)
    merged = merging.merge_similar(call.tx, scope_id, request.threshold, _MOST_MERGED)
    return Deduplicated(
        agent_id=request.agent_id, entities_merged=len(merged), threshold=request.threshold
    )
