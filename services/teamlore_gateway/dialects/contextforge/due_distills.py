"""List the sessions whose turns wait to be distilled, and have them distilled."""

from typing import Annotated, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.checkpoints import scheduling
from teamlore.checkpoints.due import SessionDue, count_undistilled, find_due
from teamlore.common.shapes import Shape
from teamlore.evidence.filters import SessionFilter
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.payloads import Distill
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation
from teamlore_gateway.views import InScope


class ListDue(Scoped):
    limit: Annotated[int, Field(ge=1, le=500)] = 100


class DueSession(InScope):
    session_id: str
    events_since_last_checkpoint: int
    chars_since_last_checkpoint: int
    reasons: list[str]

    @classmethod
    def of(cls, due: SessionDue) -> Self:
        return cls(
            scope_type=due.scope.type,
            scope_key=due.scope.key,
            session_id=due.session.external_id,
            events_since_last_checkpoint=due.session.undistilled_events,
            chars_since_last_checkpoint=due.session.undistilled_chars,
            reasons=due.reasons,
        )


class Due(Shape):
    count: int
    sessions: list[DueSession]


@operation(Capability.READ, FOR_OPERATORS)
def list_due_distill_sessions(call: Call, request: ListDue) -> Due:
    """The sessions that are past a threshold or idle, and not distilled to their end."""
    session_filter = SessionFilter(scope_ids=call.named_or_visible_scope_ids(request))
    items = [DueSession.of(due) for due in find_due(call.tx, session_filter, request.limit)]
    return Due(count=len(items), sessions=items)


class ProcessDueDistills(ListDue):
    include_active: bool = Field(False, description="Queue every session, and do not wait.")
    dry_run: bool = False


# The sessions that were queued for distilling, and how many are still not fully distilled.
class Released(Shape):
    sessions: int
    items: list[DueSession] = Field(default_factory=list)
    remaining: int = 0


@operation(Capability.WRITE, FOR_OPERATORS)
async def process_due_distills(call: Call, request: ProcessDueDistills) -> Released:
    """Distill due sessions to their end, and wait: your own, or all if you are an operator."""
    author = None if call.principal.can(Capability.OPERATOR) else call.principal.name
    allowed = SessionFilter(scope_ids=call.named_or_visible_scope_ids(request), author=author)
    # End the call's transaction, since `flush_sessions` opens its own.
    call.commit()
    database = call.backend.database
    if request.include_active and not request.dry_run:
        session_count = scheduling.flush_sessions(database, allowed, idle_only=False)
        return Released(sessions=session_count)

    due_sessions = find_due(call.tx, allowed, request.limit)
    session_ids = [due.session.id for due in due_sessions]
    chosen = SessionFilter(ids=session_ids)
    if not request.dry_run:
        scheduling.flush_sessions(database, chosen, idle_only=False)
        await call.wait_for_jobs(JobFilter(kind=Distill.kind, session_ids=session_ids))
    return Released(
        sessions=len(due_sessions),
        items=[DueSession.of(due) for due in due_sessions],
        remaining=count_undistilled(call.tx, chosen),
    )
