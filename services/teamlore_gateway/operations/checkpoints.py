"""Distill sessions, and list the checkpoints that result."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.checkpoints import latest, scheduling, store
from teamlore.checkpoints.scheduling import DEFAULTS, Thresholds
from teamlore.checkpoints.submission import submit_distill
from teamlore.common.inert import no_effect
from teamlore.common.shapes import Shape
from teamlore.erasure import redistilling
from teamlore.erasure.redistilling import Outcome
from teamlore.errors import Conflict, Forbidden
from teamlore.evidence.models import Session
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import UNFINISHED
from teamlore.jobs.payloads import Audit, Distill
from teamlore.review.queries import count_from_checkpoint
from teamlore.review.session_closeout import close_out_session
from teamlore.settings import Settings
from teamlore.spend.catalog import allows_codex_exec
from teamlore_gateway.arguments import RARE, Count, Name, Scoped, Trigger
from teamlore_gateway.call import Call
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.operations.jobs import JobArguments, SubmitResult, reuse_job
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of_views
from teamlore_gateway.registry import FOR_AGENTS, ONLY_IN_ALL, operation
from teamlore_gateway.views import CheckpointView, InScope

# JSON readers keep whole numbers exact only below this.
_JSON_INTEGER_LIMIT = 2**53
_MAX_WINDOW_EVENTS = 10_000
_MAX_ROW_ID = 2**31 - 1
# So that `redistill` answers well before a client gives up.
_SESSIONS_PER_CALL = 50
# ContextForge's name for `agent/codex`.
_CODEX_EXEC = "codex_exec"
CODEX_EXEC_REFUSAL = (
    f"{_CODEX_EXEC} is not allowed here, so the server's own distiller is used. "
    "To allow it, the operator sets TEAMLORE_ALLOW_CODEX_EXEC=true."
)

Milliseconds = Annotated[int, Field(ge=0, lt=_JSON_INTEGER_LIMIT)]


class WindowCaps(Scoped):
    # A window is the run of turns that one checkpoint covers. These arguments limit its size.
    session_id: Name
    max_events: Annotated[int, Field(ge=1, le=_MAX_WINDOW_EVENTS), RARE] = DEFAULTS.max_events
    max_chars: Annotated[Count, RARE] = DEFAULTS.max_chars


class SessionStatusRequest(WindowCaps):
    min_events: Annotated[Count, RARE] = DEFAULTS.min_events
    min_interval_ms: Annotated[Milliseconds, RARE] = DEFAULTS.min_interval_ms
    char_min_interval_ms: Annotated[Milliseconds, RARE] = DEFAULTS.char_min_interval_ms
    char_threshold: Annotated[Count, RARE] = DEFAULTS.char_threshold

    def thresholds(self) -> Thresholds:
        return Thresholds(
            min_events=self.min_events,
            min_interval_ms=self.min_interval_ms,
            char_threshold=self.char_threshold,
            char_min_interval_ms=self.char_min_interval_ms,
            max_events=self.max_events,
            max_chars=self.max_chars,
        )


class ThresholdsView(Shape):
    max_events: int
    max_chars: int
    min_events: int
    min_interval_ms: int
    char_min_interval_ms: int
    char_threshold: int

    @classmethod
    def of(cls, thresholds: Thresholds) -> Self:
        return cls(
            max_events=thresholds.max_events,
            max_chars=thresholds.max_chars,
            min_events=thresholds.min_events,
            min_interval_ms=thresholds.min_interval_ms,
            char_min_interval_ms=thresholds.char_min_interval_ms,
            char_threshold=thresholds.char_threshold,
        )


class WindowView(Shape):
    from_seq: int
    through_seq: int
    event_count: int

    @classmethod
    def of(cls, window: Distill) -> Self | None:
        event_count = window.through_seq - window.after_seq
        if event_count == 0:
            return None
        return cls(
            from_seq=window.after_seq + 1, through_seq=window.through_seq, event_count=event_count
        )


class SessionStatus(InScope):
    session_id: str
    raw_event_count: int = 0
    raw_char_count: int = 0
    latest_checkpoint_id: str | None = None
    latest_checkpoint_memory_candidate_count: int = 0
    events_since_last_checkpoint: int = 0
    chars_since_last_checkpoint: int = 0
    thresholds: ThresholdsView
    distill_window: WindowView | None = None
    should_distill: bool = False
    reasons: list[str]


@operation(Capability.READ, FOR_AGENTS)
def session_status(call: Call, request: SessionStatusRequest) -> SessionStatus:
    """A session's size, and whether to distill it now."""
    scope = call.scope_name(request)
    thresholds = request.thresholds()
    status = SessionStatus(
        scope_type=scope.type,
        scope_key=scope.key,
        session_id=request.session_id,
        thresholds=ThresholdsView.of(thresholds),
        reasons=["no_raw_events"],
    )
    session = call.find_session(request, request.session_id)
    if session is None or session.last_seq == 0:
        return status

    status.raw_event_count = session.event_count
    status.raw_char_count = session.chars
    status.events_since_last_checkpoint = session.undistilled_events
    status.chars_since_last_checkpoint = session.undistilled_chars
    status.reasons = scheduling.due_reasons(session, call.tx.now(), thresholds)
    status.should_distill = bool(status.reasons)
    if checkpoint := store.latest_of_session(call.tx, session.id):
        status.latest_checkpoint_id = checkpoint.uuid
        status.latest_checkpoint_memory_candidate_count = count_from_checkpoint(call.tx, checkpoint)
    next_window = scheduling.next_window(call.tx, session, thresholds)
    status.distill_window = WindowView.of(next_window)
    return status


class DistillCheckpoint(WindowCaps):
    audit_trigger: Trigger | None = None
    level: Annotated[Literal[0], RARE] = 0
    provider: Annotated[Name | None, RARE] = Field(
        None, description="Any but codex_exec means the server's own distiller."
    )
    conversation_id: Annotated[
        Name | None, no_effect("A session keeps the id that append_raw gave it.")
    ] = None

    def thresholds(self, settings: Settings) -> Thresholds:
        return Thresholds(
            max_events=self.max_events,
            max_chars=self.max_chars,
            is_closeout=self.audit_trigger is not None,
            by_codex=self.provider == _CODEX_EXEC and allows_codex_exec(settings),
        )

    def provider_refusal(self, settings: Settings) -> str | None:
        """Say why the provider is not used. That is no error, as earlier releases took the call."""
        if self.provider != _CODEX_EXEC or allows_codex_exec(settings):
            return None
        return CODEX_EXEC_REFUSAL


class SubmitDistillJob(JobArguments, DistillCheckpoint):
    batch_id: Annotated[Name | None, RARE] = Field(
        None, description="Move the session into this batch."
    )


class StillWorking(Shape):
    job_id: str
    status: str
    warning: str | None = None


class CandidateAudit(Shape):
    executed: bool = False
    reason: str = "no_audit_trigger"
    audited: int = 0
    promoted: int = 0


class EmbeddingQueued(Shape):
    queued: bool


class DistillResult(CheckpointView):
    checkpoint_id: str
    candidate_audit: CandidateAudit
    working_summary: HandoffView
    embedding: EmbeddingQueued
    warning: str | None = None


@operation(Capability.WRITE, FOR_AGENTS)
async def distill_checkpoint(
    call: Call, request: DistillCheckpoint
) -> DistillResult | StillWorking:
    """Distill a session now. Returns a checkpoint, or a jobId. At closeout, pass auditTrigger."""
    session = call.session(request, request.session_id)
    job_arguments = JobArguments.model_validate({"retryFailed": True})
    submitted = _submit(call, session, request, job_arguments, resumes_cancelled=True)
    job = await call.wait_for(submitted.job_id)
    if job.status in UNFINISHED:
        return StillWorking(job_id=job.id, status=job.status, warning=submitted.warning)
    checkpoint = store.result_of(call.tx, job)
    if checkpoint is None:
        cause = job.error.get("message", "") if job.error else ""
        raise Conflict(f"Job {job.id} {job.status}. {cause}", code="distill_failed")

    audit = CandidateAudit()
    if request.audit_trigger:
        audit = await _close_out(call, session, request.audit_trigger)
    # Read the session again, because the job has changed it.
    session = call.session(request, request.session_id)
    handoff = latest.of_session(call.tx, session)
    return DistillResult.of(
        call.tx,
        checkpoint,
        checkpoint_id=checkpoint.uuid,
        candidate_audit=audit,
        working_summary=HandoffView.of(call.tx, handoff),
        embedding=EmbeddingQueued(queued=call.settings.embeds),
        warning=submitted.warning,
    )


async def _close_out(call: Call, session: Session, trigger: Trigger) -> CandidateAudit:
    """Wait for the audit that every new candidate gets, and then promote the safe ones."""
    await call.wait_for_jobs(JobFilter(kind=Audit.kind, session_ids=[session.id]))
    call.reopen_for_writing()
    counts = close_out_session(call.tx, session.id)
    if counts.total == 0:
        return CandidateAudit(reason="no_candidates")
    return CandidateAudit(
        executed=True, reason=trigger, audited=counts.audited, promoted=counts.promoted
    )


@operation(Capability.WRITE, FOR_AGENTS)
def submit_distill_job(call: Call, request: SubmitDistillJob) -> SubmitResult:
    """Queue a session to be distilled. Poll the jobId with get_job."""
    batch_id = call.open_batch(request.batch_id)
    session = call.session(request, request.session_id)
    # `ingest` sends `retryFailed` for every session that it reads. That asks for failed work to be
    # tried again, and not for cancelled work.
    resumes_cancelled = not request.retry_failed
    return _submit(call, session, request, request, batch_id, resumes_cancelled=resumes_cancelled)


def _submit(
    call: Call,
    session: Session,
    request: DistillCheckpoint,
    job_arguments: JobArguments,
    batch_id: str | None = None,
    *,
    resumes_cancelled: bool,
) -> SubmitResult:
    options = job_arguments.job_options(call, request)
    limits = request.thresholds(call.settings)
    submission = submit_distill(
        call.tx, session, options, limits, batch_id=batch_id, resumes_cancelled=resumes_cancelled
    )
    if submission.is_new:
        result = SubmitResult.of(call, submission.job)
    else:
        result = reuse_job(call, submission.job, job_arguments)
    result.warning = request.provider_refusal(call.settings)
    return result


class Redistill(Scoped):
    session_id: Name | None = Field(None, description="Default: every session of the scope.")
    cursor: Annotated[int, Field(ge=0, le=_MAX_ROW_ID)] = Field(0, description="A nextCursor.")


class Redistilling(Shape):
    queued: int = Field(description="How many sessions are distilled again.")
    skipped_pruned: int = Field(description="Old turns were erased, so their checkpoints stay.")
    skipped_of_others: int = Field(description="Only an operator can distill these again.")
    next_cursor: int | None = Field(description="Unless null, call again with this as the cursor.")


@operation(Capability.WRITE, ONLY_IN_ALL)
def redistill(call: Call, request: Redistill) -> Redistilling:
    """Replace checkpoints by distilling their turns again, in bulk jobs. Proposals and memories
    stay. Only an operator can do this to the sessions of others."""
    next_cursor = None
    if request.session_id:
        session_ids: Sequence[int] = [call.session(request, request.session_id).id]
    else:
        session_ids = redistilling.distilled_sessions(
            call.tx, call.scope_id(request), request.cursor, _SESSIONS_PER_CALL
        )
        if len(session_ids) == _SESSIONS_PER_CALL:
            next_cursor = session_ids[-1]
    call.commit()
    outcomes = redistilling.redistill(call.backend.database, session_ids, call.principal)
    if request.session_id and outcomes[Outcome.OF_ANOTHER_AUTHOR]:
        raise Forbidden("Only its author or an operator can distill a session again.")
    return Redistilling(
        queued=outcomes[Outcome.QUEUED],
        skipped_pruned=outcomes[Outcome.PRUNED],
        skipped_of_others=outcomes[Outcome.OF_ANOTHER_AUTHOR],
        next_cursor=next_cursor,
    )


class ListCheckpoints(ScopedPageRequest):
    session_id: Name | None = None
    level: Annotated[Literal[0, 1] | None, RARE] = None


@operation(Capability.READ, FOR_AGENTS)
def list_checkpoints(
    call: Call, request: ListCheckpoints
) -> list[CheckpointView] | Page[CheckpointView]:
    """List a scope's or a session's checkpoints, newest first."""
    checkpoints = store.listing(
        call.scope_ids(request), external_session_id=request.session_id, level=request.level
    )
    return page_of_views(call.tx, request, "checkpoints", checkpoints, CheckpointView.of_each)
