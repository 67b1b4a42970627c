"""An agent's start and closeout, each as one call."""

from typing import Any, Literal, Self, TypeVar

from pydantic import model_validator

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.jobs.models import Job
from teamlore_gateway.arguments import ConsultReason, Name, Request, Trigger
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge import bootstrap, closeout
from teamlore_gateway.operations import checkpoints
from teamlore_gateway.operations.candidates import FromSource
from teamlore_gateway.registry import ALL, operation

Step = TypeVar("Step", bound=Request)


class AgentStart(bootstrap.Bootstrap):
    agent: Name
    consult_reason: ConsultReason = "startup"


class Started(Shape):
    agent: str
    context: bootstrap.Context
    summary: str


@operation(Capability.READ, ALL)
def agent_start(call: Call, request: AgentStart) -> Started:
    """bootstrap_context for a named agent."""
    context = bootstrap.bootstrap_context(call, request)
    return Started(agent=request.agent, context=context, summary=context.summary)


class AgentCloseout(FromSource):
    agent: Name
    trigger: Trigger = "manual_closeout"
    distill: Literal["auto", "always", "never"] = "auto"
    audit: bool = True
    suggest: bool = True
    auto_promote: bool = False
    dry_run: bool = True

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.session_id or self.checkpoint_id):
            raise ValueError("Give sessionId or checkpointId")
        return self

    def step(self, kind: type[Step], **more: Any) -> Step:
        shared = {"scope", "scope_key", "session_id", "checkpoint_id", "trigger"}
        return kind.model_validate(self.model_dump(include=shared & set(kind.model_fields)) | more)


class Distilling(Shape):
    executed: bool
    skipped_reason: str | None


class ClosedOut(Shape):
    agent: str
    dry_run: bool
    distill: Distilling
    status: checkpoints.SessionStatus | None
    checkpoint: checkpoints.Distilled | checkpoints.StillWorking | None = None
    audit: closeout.Audited | None = None
    suggestions: closeout.Suggested | None = None
    auto_promote: closeout.AutoPromoted | None = None


@operation(Capability.WRITE, ALL)
def agent_closeout(call: Call, request: AgentCloseout) -> ClosedOut:
    """Distill what is left of a session, audit its candidates and suggest some. It promotes only
    with autoPromote and dryRun false."""
    status, skipped = None, "no_session_id"
    if request.session_id:
        status = checkpoints.session_status(call, request.step(checkpoints.SessionStatusRequest))
        is_wanted = status.events_since_last_checkpoint or request.distill == "always"
        skipped = "" if is_wanted and status.raw_event_count else "no_new_raw_events"
    skipped = "distill_never" if request.distill == "never" else skipped
    result = ClosedOut(
        agent=request.agent,
        dry_run=request.dry_run,
        distill=Distilling(executed=not skipped, skipped_reason=skipped or None),
        status=status,
    )
    if not skipped:
        asked = request.step(checkpoints.DistillCheckpoint)
        result.checkpoint = checkpoints.distill_checkpoint(call, asked)
        # A long session has more windows than the first.
        session_id = call.session(asked, asked.session_id).id
        call.wait_until_idle(Job.session_id == session_id)
    if request.audit:
        call.reopen()
        result.audit = closeout.audit_memory_candidates(
            call, request.step(closeout.AuditCandidates)
        )
    if request.suggest:
        result.suggestions = closeout.suggest_memory_promotions(
            call, request.step(closeout.Suggest)
        )
    if request.auto_promote:
        promoting = request.step(closeout.AutoPromote, dryRun=request.dry_run)
        result.auto_promote = closeout.auto_promote_memory_candidates(call, promoting)
    return result
