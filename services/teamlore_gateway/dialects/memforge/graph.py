"""MemForge's operations on the graph: entities, their neighbourhoods, and merging them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.graph import edges, merging, queries
from teamlore.sleep import entity_merges
from teamlore.sleep.models import ChangeKind
from teamlore_gateway.arguments import Name
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import TOOLS, AgentRequest, AgentResult, Result
from teamlore_gateway.registry import operation

_MAX_MERGES_PER_CALL = 200


class ListEntities(AgentRequest):
    q: Name | None = None
    type: Name | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 20


class Node(Result):
    id: int
    name: str
    entity_type: str
    mention_count: int
    first_seen: datetime
    last_seen: datetime


class NodeWithMemories(Node):
    memory_ids: list[int]


@operation(Capability.READ, TOOLS)
def memforge_entities(call: Call, request: ListEntities) -> list[NodeWithMemories]:
    """The people, files, services and other things that memory names, most mentioned first."""
    scope_id = request.scope_id(call)
    now = call.tx.now()
    nodes = queries.find_nodes(
        call.tx, scope_id, now, name_part=request.q, entity_type=request.type, limit=request.limit
    )
    return [
        NodeWithMemories(
            id=node.id,
            name=node.name,
            entity_type=node.entity_type,
            mention_count=node.mention_count,
            first_seen=node.first_seen,
            last_seen=node.last_seen,
            memory_ids=queries.ids_of_memories_naming(call.tx, scope_id, now, node),
        )
        for node in nodes
    ]


class Traverse(AgentRequest):
    entity: Name
    depth: Annotated[int, Field(ge=1, le=5)] = 2


class Edge(Result):
    source: str
    target: str
    relation_type: str
    weight: float
    valid_from: datetime
    memory_ids: list[int]


class Graph(Result):
    nodes: list[Node]
    edges: list[Edge]


@operation(Capability.READ, TOOLS)
def memforge_graph(call: Call, request: Traverse) -> Graph:
    """What an entity is related to, in both directions."""
    scope_id = request.scope_id(call)
    nearby = edges.neighbourhood(call.tx, scope_id, call.tx.now(), request.entity, request.depth)
    return Graph(
        nodes=[_node_result(node) for node in nearby.nodes],
        edges=[_edge_result(edge) for edge in nearby.edges],
    )


def _node_result(node: queries.Node) -> Node:
    return Node(
        id=node.id,
        name=node.name,
        entity_type=node.entity_type,
        mention_count=node.mention_count,
        first_seen=node.first_seen,
        last_seen=node.last_seen,
    )


def _edge_result(edge: edges.Edge) -> Edge:
    return Edge(
        source=edge.source,
        target=edge.target,
        relation_type=edge.relation_type,
        weight=edge.weight,
        valid_from=edge.valid_from,
        memory_ids=edge.memory_ids,
    )


class Deduplicate(AgentRequest):
    threshold: Annotated[float, Field(ge=0.3, le=1)] = merging.DEFAULT_THRESHOLD


class Deduplicated(AgentResult):
    entities_merged: int
    threshold: float
    # `undo_sleep` takes it.
    cycle_id: int | None = Field(None, exclude_if=lambda value: value is None)


@operation(Capability.WRITE, TOOLS)
def memforge_dedup_entities(call: Call, request: Deduplicate) -> Deduplicated:
    """Merge entities of one type whose names are nearly the same."""
    scope_id = request.lock_scope(call)
    cycle = entity_merges.merge(call.tx, scope_id, request.threshold, _MAX_MERGES_PER_CALL)
    return Deduplicated(
        agent_id=request.agent_id,
        entities_merged=cycle.count_of(ChangeKind.MERGED_ENTITY) if cycle else 0,
        threshold=request.threshold,
        cycle_id=cycle.id if cycle else None,
    )
