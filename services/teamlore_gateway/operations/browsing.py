"""What there is: scopes, their sessions and branches, and the entities that their memory names."""

from collections import Counter
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.continuity import tasks
from teamlore.evidence.models import BranchTip, Session
from teamlore.graph import queries
from teamlore.graph.models import Entity, Mention
from teamlore.memories.models import ACTIVE, Memory
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.scopes.models import Scope, ScopeType
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, Paging, paginate
from teamlore_gateway.registry import OPERATOR, operation
from teamlore_gateway.views import InScope

_BRANCHES, _ENTITIES, _MEMORIES_READ = 50, 30, 500


class ScopeView(InScope):
    memories: int
    pending_proposals: int
    last_event_at: datetime | None


@operation(Capability.READ, OPERATOR)
def list_scopes(call: Call, request: Paging) -> list[ScopeView] | Page[ScopeView]:
    """The repo, shared and local scopes that you may read, by key."""

    def view(scope: Scope) -> ScopeView:
        def count(model: Any, status: str) -> int:
            return (
                call.tx.scalar(
                    select(func.count())
                    .select_from(model)
                    .filter_by(scope_id=scope.id, status=status)
                )
                or 0
            )

        return ScopeView(
            scope_type=scope.type,
            scope_key=scope.key,
            memories=count(Memory, ACTIVE),
            pending_proposals=count(Proposal, ProposalStatus.PENDING),
            last_event_at=call.tx.scalar(
                select(func.max(Session.last_event_at)).filter_by(scope_id=scope.id)
            ),
        )

    named = Scope.type.in_((ScopeType.REPO, ScopeType.SHARED, ScopeType.LOCAL))
    found = select(Scope).where(named, Scope.id.in_(call.reach))
    return paginate(call.tx, request, "scopes", found, view, first_by=Scope.key, by=Scope.id)


class SessionView(Shape):
    session_id: str
    author: str
    branch: str | None
    turns: int
    distilled_turns: int
    last_event_at: datetime | None


@operation(Capability.READ, OPERATOR)
def list_sessions(call: Call, request: Paged) -> list[SessionView] | Page[SessionView]:
    """A scope's sessions, the last to be active first."""

    def view(session: Session) -> SessionView:
        return SessionView(
            session_id=session.external_id,
            author=session.author,
            branch=session.branch,
            turns=session.last_seq,
            distilled_turns=session.distilled_seq,
            last_event_at=session.last_event_at,
        )

    found = (
        select(Session)
        .filter_by(scope_id=call.scope_id(request), purged_at=None)
        .where(Session.last_seq > 0)
    )
    return paginate(
        call.tx,
        request,
        "sessions",
        found,
        view,
        first_by=Session.last_event_at,
        by=Session.id,
        descending=True,
    )


@operation(Capability.READ, OPERATOR)
def list_branches(call: Call, request: Scoped) -> list[str]:
    """The git branches that a scope's sessions were last on, and those with a task: 50 of each."""
    scope_id = call.scope_id(request)
    tips = select(BranchTip.branch).filter_by(scope_id=scope_id).group_by(BranchTip.branch)
    worked_on = call.tx.scalars(tips.order_by(func.max(BranchTip.at).desc()).limit(_BRANCHES)).all()
    planned = (
        tasks.of_kind(scope_id, tasks.TASK).filter_by(status=ACTIVE).order_by(Memory.id.desc())
    )
    names = map(tasks.name_of, call.tx.scalars(planned.limit(_BRANCHES)))
    return list(filter(None, dict.fromkeys([*worked_on, *names])))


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


@operation(Capability.READ, OPERATOR)
def get_graph(call: Call, request: GetGraph) -> Graph:
    """The entities that recent memory names most, and the relations of one of them."""
    scope_id = call.scope_id(request)
    recent = (
        select(Memory.id).filter_by(scope_id=scope_id, status=ACTIVE).order_by(Memory.id.desc())
    )
    mentioned = select(Mention.key).where(Mention.memory_id.in_(recent.limit(_MEMORIES_READ)))
    counts = Counter(call.tx.scalars(mentioned.order_by(Mention.key)))
    keys = [key for key, _ in counts.most_common(_ENTITIES)]
    own = select(Entity.key, Entity.name).filter_by(scope_id=scope_id)
    names = dict(call.tx.execute(own.where(Entity.key.in_(keys))).all())
    common = [names[key] for key in keys if key in names]
    nodes, edges = queries.neighbourhood(
        call.tx, scope_id, request.entity or "".join(common[:1]), 1
    )
    links = [
        Link(source=e.source, target=e.target, type=e.relation_type, weight=e.weight) for e in edges
    ]
    return Graph(common=common, entity=nodes[0].name if nodes else None, links=links)
