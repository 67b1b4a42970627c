"""A session's working summary, made by teamlore, and working context, set by its agent."""

from datetime import datetime
from typing import Annotated, Self

from teamlore.access.principal import Capability
from teamlore.checkpoints import latest
from teamlore.common.shapes import Shape
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore_gateway.arguments import RARE, Metadata, Name, Names, Scoped, Share, Text
from teamlore_gateway.call import Call
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.registry import FOR_AGENTS, operation
from teamlore_gateway.session_routing import lock_session


class InSession(Scoped):
    session_id: Name


@operation(Capability.READ, FOR_AGENTS)
def get_working_summary(call: Call, request: InSession) -> HandoffView | None:
    """Where one session's work stands, up to its last turn."""
    session = call.find_session(request, request.session_id)
    if session is None or not session.has_turns:
        return None
    return HandoffView.of(call.tx, latest.of_session(call.tx, session))


class Notes(Shape):
    current_task: Text | None = None
    current_user_intent: Text | None = None
    last_user_correction: Text | None = None
    open_question: Text | None = None
    non_goals: Names | None = None
    mode: Annotated[Name | None, RARE] = None
    target_subject: Annotated[Text | None, RARE] = None
    source_subject: Annotated[Text | None, RARE] = None
    avoid_misreadings: Annotated[Names | None, RARE] = None
    confidence: Annotated[Share | None, RARE] = None
    metadata: Annotated[Metadata | None, RARE] = None


class WorkingContext(Notes):
    session_id: str
    updated_at: datetime

    @classmethod
    def of(cls, session: Session | None) -> Self | None:
        if session is None or not session.working_context:
            return None
        return cls.model_validate(session.working_context | {"sessionId": session.external_id})


@operation(Capability.READ, FOR_AGENTS)
def get_session_working_context(call: Call, request: InSession) -> WorkingContext | None:
    """Read the notes on a session's task, as after a compaction."""
    return WorkingContext.of(call.find_session(request, request.session_id))


class UpsertWorkingContext(Notes, InSession):
    pass


@operation(Capability.WRITE, FOR_AGENTS)
def upsert_session_working_context(
    call: Call, request: UpsertWorkingContext
) -> WorkingContext | None:
    """Note the task at hand when it changes. Fields left out stay."""
    session = lock_session(call, request, request.session_id)
    notes = request.model_dump(include=set(Notes.model_fields), exclude_none=True)
    sessions.update_working_context(call.tx, session, notes)
    return WorkingContext.of(session)
