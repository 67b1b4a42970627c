"""An agent's start and closeout, each as one call."""

from typing import Literal, Self, TypeVar

from pydantic import model_validator

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.jobs.filters import JobFilter
from teamlore_gateway.arguments import ConsultReason, Name, Request, UnusedTrigger
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge import bootstrap, closeout
from teamlore_gateway.dialects.contextforge.bootstrap_views import Context
from teamlore_gateway.operations import checkpoints
from teamlore_gateway.operations.candidates import FromSource
from teamlore_gateway.registry import ONLY_IN_ALL, operation

StepRequest = TypeVar("StepRequest", bound=Request)

# A closeout passes these arguments on to each step that accepts them.
_SHARED_ARGUMENTS = {"scope", "scope_key", "session_id", "checkpoint_id", "trigger"}


class AgentStart(bootstrap.Bootstrap):
    agent: Name
    consult_reason: ConsultReason = "startup"


class Started(Shape):
    agent: str
    context: Context
    summary: str


@operation(Capability.READ, ONLY_IN_ALL)
def agent_start(call: Call, request: AgentStart) -> Started:
    """bootstrap_context for a named agent."""
    context = bootstrap.bootstrap_context(call, request)
    return Started(agent=request.agent, context=context, summary=context.summary)


class AgentCloseout(FromSource):
    agent: Name
    trigger: UnusedTrigger = "manual_closeout"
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

    def for_step(
        self, request_type: type[StepRequest], extra: JsonObject | None = None
    ) -> StepRequest:
        """Build the request for one of the operations that a closeout calls."""
        accepted_names = _SHARED_ARGUMENTS.intersection(request_type.model_fields)
        arguments = self.model_dump(include=accepted_names)
        if extra:
            arguments.update(extra)
        return request_type.model_validate(arguments)


class Distilling(Shape):
    executed: bool
    skipped_reason: str | None


class ClosedOut(Shape):
    agent: str
    dry_run: bool
    distill: Distilling
    status: checkpoints.SessionStatus | None
    checkpoint: checkpoints.DistillResult | checkpoints.StillWorking | None = None
    audit: closeout.Audited | None = None
    suggestions: closeout.Suggested | None = None
    auto_promote: closeout.AutoPromoted | None = None


@operation(Capability.WRITE, ONLY_IN_ALL)
async def agent_closeout(call: Call, request: AgentCloseout) -> ClosedOut:
    """Distill what is left of a session, audit its candidates and suggest some. It promotes only
    with autoPromote and dryRun false."""
    if request.auto_promote and not request.dry_run:
        # The earlier steps commit, so refuse before them.
        closeout.require_auto_promotion(call)
    status = None
    if request.session_id:
        status_request = request.for_step(checkpoints.SessionStatusRequest)
        status = checkpoints.session_status(call, status_request)
    skipped_reason = _why_not_distill(request, status)
    should_distill = skipped_reason is None
    result = ClosedOut(
        agent=request.agent,
        dry_run=request.dry_run,
        distill=Distilling(executed=should_distill, skipped_reason=skipped_reason),
        status=status,
    )

    if should_distill:
        distill_request = request.for_step(checkpoints.DistillCheckpoint)
        result.checkpoint = await checkpoints.distill_checkpoint(call, distill_request)
        # That waited for one job only. A long session needs several, so wait for the rest.
        session = call.session(request, distill_request.session_id)
        await call.wait_for_jobs(JobFilter(session_ids=[session.id]))
    if request.audit:
        call.reopen_for_writing()
        audit_request = request.for_step(closeout.AuditCandidates)
        result.audit = await closeout.audit_memory_candidates(call, audit_request)
    if request.suggest:
        suggest_request = request.for_step(closeout.Suggest)
        result.suggestions = closeout.suggest_memory_promotions(call, suggest_request)
    if request.auto_promote:
        promote_request = request.for_step(closeout.AutoPromote, {"dryRun": request.dry_run})
        result.auto_promote = await closeout.auto_promote_memory_candidates(call, promote_request)
    return result


def _why_not_distill(
    request: AgentCloseout, status: checkpoints.SessionStatus | None
) -> str | None:
    """Return the reason to skip distilling, or None if the closeout should distill."""
    if request.distill == "never":
        return "distill_never"
    if status is None:
        return "no_session_id"
    if status.raw_event_count == 0:
        return "no_new_raw_events"
    if status.events_since_last_checkpoint == 0 and request.distill != "always":
        return "no_new_raw_events"
    return None
