"""Browse the scopes, their sessions and branches, and the entities that their memory names."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.admin import scope_contents
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import Session
from teamlore.graph import edges, queries
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Count, Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, PageRequest, ScopedPageRequest, page_of, page_of_views
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import InScope

_MAX_BRANCHES = 50
_MAX_COMMON_ENTITIES = 30


class ListScopes(PageRequest):
    # Only the scopes with one of these keys.
    scope_keys: Annotated[list[Name] | None, Field(max_length=100)] = None
    # The console also lists the caller's private parts of repos.
    with_private: SkipJsonSchema[bool] = False
    # The console stops counting a large scope's memories here.
    count_up_to: SkipJsonSchema[Count | None] = None


class ScopeView(InScope):
    memories: int
    pending_proposals: int
    last_event_at: datetime | None


@operation(Capability.READ, FOR_OPERATORS)
def list_scopes(call: Call, request: ListScopes) -> list[ScopeView] | Page[ScopeView]:
    """The repo, shared and local scopes that you may read, by key."""
    scopes = scope_contents.scopes_by_key(
        call.visible_scope_ids, request.scope_keys, with_private=request.with_private
    )
    views_of = partial(_scope_views, max_memories=request.count_up_to)
    return page_of_views(call.tx, request, "scopes", scopes, views_of)


def _scope_views(tx: Tx, scopes: Sequence[Scope], max_memories: int | None) -> list[ScopeView]:
    summaries = scope_contents.summarise(tx, [scope.id for scope in scopes], max_memories)
    return [
        ScopeView(
            scope_type=scope.type,
            scope_key=scope.key,
            memories=summaries[scope.id].memories,
            pending_proposals=summaries[scope.id].pending_proposals,
            last_event_at=summaries[scope.id].last_event_at,
        )
        for scope in scopes
    ]


class SessionView(Shape):
    session_id: str
    author: str
    branch: str | None
    turns: int
    distilled_turns: int
    last_event_at: datetime | None


@operation(Capability.READ, FOR_OPERATORS)
def list_sessions(call: Call, request: ScopedPageRequest) -> list[SessionView] | Page[SessionView]:
    """A scope's sessions, most recently active first."""
    sessions = scope_contents.sessions_by_activity(call.scope_id(request))
    return page_of(call.tx, request, "sessions", sessions, _session_view)


def _session_view(session: Session) -> SessionView:
    return SessionView(
        session_id=session.external_id,
        author=session.author,
        branch=session.branch,
        turns=session.event_count,
        distilled_turns=session.distilled_seq,
        last_event_at=session.last_event_at,
    )


@operation(Capability.READ, FOR_OPERATORS)
def list_branches(call: Call, request: Scoped) -> list[str]:
    """Up to 50 git branches that a scope's sessions were last on, and up to 50 that have a task."""
    return scope_contents.branches(call.tx, call.scope_id(request), _MAX_BRANCHES)


class GetGraph(Scoped):
    entity: Name | None = None


class Link(Shape):
    source: str
    target: str
    type: str
    weight: float


class Graph(Shape):
    common: list[str]
    entity: str | None
    links: list[Link]
    # If no entity has the given name: those whose names hold it. `entity` is the first.
    matches: list[str] = Field(default_factory=list)


@operation(Capability.READ, FOR_OPERATORS)
def get_graph(call: Call, request: GetGraph) -> Graph:
    """The entities that recent memory names most, and the relations of one of them. Part of a
    name, such as that of a file without its folder, also finds it."""
    scope_id = call.scope_id(request)
    now = call.tx.now()
    common = queries.most_named_lately(call.tx, scope_id, now, _MAX_COMMON_ENTITIES)
    if not request.entity and not common:
        return Graph(common=[], entity=None, links=[])

    centre = request.entity or common[0]
    nearby = edges.neighbourhood(call.tx, scope_id, now, centre, depth=1)
    matches = []
    if not nearby.nodes:
        matches = queries.names_holding(call.tx, scope_id, now, centre, _MAX_COMMON_ENTITIES)
    if matches:
        nearby = edges.neighbourhood(call.tx, scope_id, now, matches[0], depth=1)
    links = [
        Link(source=edge.source, target=edge.target, type=edge.relation_type, weight=edge.weight)
        for edge in nearby.edges
    ]
    # The first node is the centre, under its stored name. An unknown entity has no nodes.
    stored_name = nearby.nodes[0].name if nearby.nodes else None
    return Graph(common=common, entity=stored_name, links=links, matches=matches)
