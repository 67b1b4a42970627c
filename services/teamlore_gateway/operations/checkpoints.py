"""Distilling sessions, and the checkpoints that result."""

from dataclasses import fields, replace
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.checkpoints import latest, scheduling, store
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.scheduling import DEFAULTS, Thresholds
from teamlore.common.shapes import Shape
from teamlore.continuity import records
from teamlore.errors import Conflict
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Audit, Distill
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.review import closeout
from teamlore.review.models import Proposal
from teamlore.spend import batches
from teamlore_gateway.arguments import RARE, Count, Name, Scoped, Trigger
from teamlore_gateway.call import Call
from teamlore_gateway.handoffs import HandoffView
from teamlore_gateway.operations.jobs import JobArguments, Submitted, reuse
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, operation
from teamlore_gateway.views import CheckpointView, InScope, candidate_count

Milliseconds = Annotated[int, Field(ge=0, lt=2**53)]


class WindowCaps(Scoped):
    session_id: Name
    max_events: Annotated[int, Field(ge=1, le=10_000), RARE] = DEFAULTS.max_events
    max_chars: Annotated[Count, RARE] = DEFAULTS.max_chars

    def thresholds(self) -> Thresholds:
        given = {field.name for field in fields(Thresholds)} & type(self).model_fields.keys()
        return replace(DEFAULTS, **{name: getattr(self, name) for name in given})


class SessionStatusRequest(WindowCaps):
    min_events: Annotated[Count, RARE] = DEFAULTS.min_events
    min_interval_ms: Annotated[Milliseconds, RARE] = DEFAULTS.min_interval_ms
    char_min_interval_ms: Annotated[Milliseconds, RARE] = DEFAULTS.char_min_interval_ms
    char_threshold: Annotated[Count, RARE] = DEFAULTS.char_threshold


class WindowView(Shape):
    from_seq: int
    through_seq: int
    event_count: int


class SessionStatus(InScope):
    session_id: str
    raw_event_count: int = 0
    raw_char_count: int = 0
    latest_checkpoint_id: str | None = None
    latest_checkpoint_memory_candidate_count: int = 0
    events_since_last_checkpoint: int = 0
    chars_since_last_checkpoint: int = 0
    thresholds: dict[str, int]
    distill_window: WindowView | None = None
    should_distill: bool = False
    reasons: list[str]


@operation(Capability.READ, AGENT)
def session_status(call: Call, request: SessionStatusRequest) -> SessionStatus:
    """How much evidence a session holds, and whether distilling it now is worthwhile."""
    scope, limits = call.scope_name(request), request.thresholds()
    status = SessionStatus(
        scope_type=scope.type,
        scope_key=scope.key,
        session_id=request.session_id,
        thresholds=request.model_dump(include={field.name for field in fields(Thresholds)}),
        reasons=["no_raw_events"],
    )
    session = call.find_session(request, request.session_id)
    if session is None or session.last_seq == 0:
        return status
    status.raw_event_count, status.raw_char_count = session.last_seq, session.chars
    status.events_since_last_checkpoint = session.last_seq - session.distilled_seq
    status.chars_since_last_checkpoint = session.chars - session.distilled_chars
    status.reasons = scheduling.due_reasons(session, call.tx.now(), limits)
    status.should_distill = bool(status.reasons)
    if checkpoint := store.latest_of_session(call.tx, session.id):
        status.latest_checkpoint_id = checkpoint.uuid
        status.latest_checkpoint_memory_candidate_count = candidate_count(call.tx, checkpoint)
    window = scheduling.next_window(call.tx, session, limits)
    if count := window.through_seq - window.after_seq:
        status.distill_window = WindowView(
            from_seq=window.after_seq + 1, through_seq=window.through_seq, event_count=count
        )
    return status


class DistillCheckpoint(WindowCaps):
    audit_trigger: Trigger | None = None
    # Accepted for ContextForge's callers. The server's settings choose the provider.
    level: Annotated[Literal[0], RARE] = 0
    provider: Annotated[Name | None, RARE] = None
    conversation_id: Annotated[Name | None, RARE] = None


class SubmitDistillJob(JobArguments, DistillCheckpoint):
    batch_id: Annotated[Name | None, RARE] = Field(
        None, description="Move the session into this batch."
    )


class StillWorking(Shape):
    job_id: str
    status: str


class CandidateAudit(Shape):
    executed: bool = False
    reason: str = "no_audit_trigger"
    audited: int = 0
    promoted: int = 0


class Distilled(CheckpointView):
    checkpoint_id: str
    candidate_audit: CandidateAudit
    working_summary: HandoffView
    embedding: dict[str, bool]


@operation(Capability.WRITE, AGENT)
def distill_checkpoint(call: Call, request: DistillCheckpoint) -> Distilled | StillWorking:
    """Distill a session now, at a milestone or before handing over. Returns the checkpoint of its
    oldest undistilled turns, or a jobId if that takes long. At closeout, pass auditTrigger."""
    submitted = _submit(call, request, JobArguments.model_validate({"retryFailed": True}))
    job = call.wait_for(submitted.job_id)
    if job.status in UNFINISHED:
        return StillWorking(job_id=job.id, status=job.status)
    checkpoint = call.tx.scalar(select(Checkpoint).where(Checkpoint.uuid == job.checkpoint_id))
    if checkpoint is None:
        cause = (job.error or {}).get("message", "")
        raise Conflict(f"Job {job.id} {job.status}. {cause}", code="distill_failed")
    audited = _audit(call, checkpoint, request.audit_trigger)
    session = call.session(request, request.session_id)
    return Distilled.of(
        call.tx,
        checkpoint,
        checkpoint_id=checkpoint.uuid,
        candidate_audit=audited,
        working_summary=HandoffView.of(call.tx, latest.of_session(call.tx, session)),
        embedding={"queued": call.settings.embeds},
    )


def _audit(call: Call, checkpoint: Checkpoint, trigger: str | None) -> CandidateAudit:
    """Every new candidate is audited anyway. A closeout waits for that, and may promote."""
    if trigger is None:
        return CandidateAudit()
    call.wait_until_idle(Job.kind == Audit.kind, Job.session_id == checkpoint.session_id)
    call.reopen()
    found = select(Proposal).filter_by(session_id=checkpoint.session_id).order_by(Proposal.id)
    candidates = call.tx.scalars(found).all()
    if all(each.reviewer != closeout.PROMOTER.name for each in candidates):
        closeout.promote_the_safe(call.tx, candidates)
    return CandidateAudit(
        executed=bool(candidates),
        reason=trigger if candidates else "no_candidates",
        audited=sum(each.audit is not None for each in candidates),
        promoted=sum(each.reviewer == closeout.PROMOTER.name for each in candidates),
    )


@operation(Capability.WRITE, AGENT)
def submit_distill_job(call: Call, request: SubmitDistillJob) -> Submitted:
    """Queue a session to be distilled to its end, without waiting. Poll the jobId with get_job."""
    return _submit(call, request, request, call.open_batch(request.batch_id))


def _submit(
    call: Call, request: DistillCheckpoint, options: JobArguments, batch_id: str | None = None
) -> Submitted:
    session = call.session(request, request.session_id)
    job_options = options.job_options(call, request)
    if repeat := ledger.find_repeat(call.tx, Distill.kind, job_options, scope_id=session.scope_id):
        return reuse(call, repeat, options)
    session = sessions.lock(call.tx, session.id)
    if session.last_seq == 0 or session.purged_at:
        raise sessions.unknown_session(request.session_id)
    session.flush_seq = session.last_seq
    if batch_id and session.distilled_seq < session.last_seq:
        scheduling.assign(call.tx, session, Lane.BULK, batch_id)
    elif batches.is_cancelled(call.tx, session.batch_id):
        scheduling.assign(call.tx, session, session.lane, None)
    current = scheduling.current_job(call.tx, session)
    if current and options.idempotency_key is None and _stands_for_it(current, session):
        return reuse(call, current, options)
    usual = session.job_options
    job_options = replace(
        job_options,
        lane=usual.lane,
        batch_id=usual.batch_id,
        priority=job_options.priority or usual.priority,
    )
    limits = replace(request.thresholds(), is_closeout=request.audit_trigger is not None)
    job = scheduling.submit(call.tx, session, job_options, limits)
    return Submitted.of(call, job)


def _stands_for_it(job: Job, session: Session) -> bool:
    if job.status in UNFINISHED:
        return True
    if job.status == JobStatus.FAILED:
        return bool(job.payload["afterSeq"] == session.distilled_seq)
    return job.status == JobStatus.SUCCEEDED and session.distilled_seq == session.last_seq


class ListCheckpoints(Paged):
    session_id: Name | None = None
    level: Annotated[Literal[0, 1] | None, RARE] = None


@operation(Capability.READ, AGENT)
def list_checkpoints(
    call: Call, request: ListCheckpoints
) -> list[CheckpointView] | Page[CheckpointView]:
    """List the checkpoints of a scope or of one session, newest first."""
    scope = call.find_scope(request)
    found = select(Checkpoint).where(Checkpoint.scope_id.in_([scope.id] if scope else []))
    found = found.where(Checkpoint.source.not_in((records.SNAPSHOT, records.COMMIT)))
    if request.session_id:
        found = found.join(Session).where(Session.external_id == request.session_id)
    if request.level is not None:
        found = found.where(Checkpoint.session_id.is_(None) == bool(request.level))
    return paginate(
        call.tx,
        request,
        "checkpoints",
        found,
        lambda row: CheckpointView.of(call.tx, row),
        first_by=Checkpoint.covers_to,
        by=Checkpoint.id,
        descending=True,
    )
