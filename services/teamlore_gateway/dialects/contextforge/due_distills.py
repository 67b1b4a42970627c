"""Sessions whose turns wait to be distilled."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, select

from teamlore.access.principal import Capability
from teamlore.checkpoints import scheduling
from teamlore.common.shapes import Shape
from teamlore.evidence.models import HAS_UNDISTILLED, Session
from teamlore.jobs.kinds import Distill
from teamlore.jobs.models import Job
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation
from teamlore_gateway.views import InScope


class ListDue(Scoped):
    limit: Annotated[int, Field(ge=1, le=500)] = 100


class DueSession(InScope):
    session_id: str
    events_since_last_checkpoint: int
    chars_since_last_checkpoint: int
    reasons: list[str]


class Due(Shape):
    count: int
    sessions: list[DueSession]


@operation(Capability.READ, OPERATOR)
def list_due_distill_sessions(call: Call, request: ListDue) -> Due:
    """The sessions that are past a threshold or idle, and not distilled to their end."""
    due = _due(call, request.limit, call.in_reach(Session.scope_id, request))
    return Due(count=len(due), sessions=list(due.values()))


class ProcessDueDistills(ListDue):
    include_active: bool = Field(False, description="Queue every session, and do not wait.")
    dry_run: bool = False


class Released(Shape):
    sessions: int
    items: list[DueSession] = Field(default_factory=list)
    remaining: int = 0


@operation(Capability.WRITE, OPERATOR)
def process_due_distills(call: Call, request: ProcessDueDistills) -> Released:
    """Distill due sessions to their end, and wait: your own, or all if you are an operator."""
    conditions = [call.in_reach(Session.scope_id, request)]
    if not call.principal.can(Capability.OPERATOR):
        conditions.append(Session.author == call.principal.name)
    call.commit()
    database = call.backend.database
    if request.include_active and not request.dry_run:
        return Released(sessions=scheduling.flush_sessions(database, *conditions, idle_only=False))
    due = _due(call, request.limit, *conditions)
    if not request.dry_run:
        scheduling.flush_sessions(database, Session.id.in_(due), idle_only=False)
        call.wait_until_idle(Job.kind == Distill.kind, Job.session_id.in_(due))
    left = call.tx.scalars(select(Session.id).where(Session.id.in_(due), HAS_UNDISTILLED)).all()
    return Released(sessions=len(due), items=list(due.values()), remaining=len(left))


def _due(call: Call, limit: int, *conditions: ColumnElement[bool]) -> dict[int, DueSession]:
    now, due = call.tx.now(), dict[int, DueSession]()
    waiting = select(Session, Scope).join(Scope).where(HAS_UNDISTILLED, *conditions)
    for session, scope in call.tx.execute(waiting.order_by(Session.appended_at)):
        is_idle = (now - (session.appended_at or now)).total_seconds() > scheduling.IDLE_SECONDS
        reasons = scheduling.due_reasons(session, now) + ["idle"] * is_idle
        if reasons and len(due) < limit:
            due[session.id] = DueSession(
                scope_type=scope.type,
                scope_key=scope.key,
                session_id=session.external_id,
                events_since_last_checkpoint=session.last_seq - session.distilled_seq,
                chars_since_last_checkpoint=session.chars - session.distilled_chars,
                reasons=reasons,
            )
    return due
