"""Auditing, promoting and rejecting candidates."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Select, case, select

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.errors import Conflict, InvalidRequest, NotFound
from teamlore.evidence.models import Session
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Audit
from teamlore.jobs.models import Job, JobStatus
from teamlore.memories import store as memories
from teamlore.review import audit, decisions
from teamlore.review.models import UPDATE, Proposal, ProposalStatus
from teamlore_gateway.arguments import RARE, Count, Name, Names, Scoped, Share, Text, Trigger
from teamlore_gateway.call import Call
from teamlore_gateway.operations.jobs import JobArguments, Submitted, reuse
from teamlore_gateway.operations.memories import WordingArguments
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, REVIEWER, operation
from teamlore_gateway.views import CandidateView, MemoryView

_RECOMMENDATION_ORDER = {"promote": 3, "review": 2, "ignore": 1, "reject": 0}


class FromSource(Scoped):
    session_id: Name | None = None
    checkpoint_id: Name | None = None

    def candidates(self, call: Call) -> Select[Proposal]:
        scope = call.find_scope(self)
        found = select(Proposal).where(Proposal.scope_id.in_([scope.id] if scope else []))
        if self.session_id:
            named = select(Session.id).where(Session.external_id == self.session_id)
            found = found.where(Proposal.session_id.in_(named))
        return found.where(_of_checkpoint(self.checkpoint_id)) if self.checkpoint_id else found


class ListCandidates(Paged, FromSource):
    status: ProposalStatus | None = None
    candidate_type: Annotated[Name | None, RARE] = None
    promotion_recommendation: Literal["promote", "review", "ignore", "reject"] | None = None
    sort: Annotated[Literal["created", "recommendation"], RARE] = "created"


@operation(Capability.READ, AGENT)
def list_memory_candidates(
    call: Call, request: ListCandidates
) -> list[CandidateView] | Page[CandidateView]:
    """List proposed memories with their audit, newest first. They are unreviewed: do not act on
    them."""
    filters = {
        "status": request.status,
        "candidate_type": request.candidate_type,
        "recommendation": request.promotion_recommendation,
    }
    found = request.candidates(call).filter_by(**{k: v for k, v in filters.items() if v})
    if not request.candidate_type:
        found = found.where(Proposal.candidate_type != UPDATE)
    rank = case(_RECOMMENDATION_ORDER, value=Proposal.recommendation)
    return paginate(
        call.tx,
        request,
        "memory_candidates",
        found,
        lambda row: CandidateView.of(call.tx, row),
        first_by=rank if request.sort == "recommendation" else None,
        by=Proposal.id,
        descending=True,
    )


class SubmitAuditJob(JobArguments, FromSource):
    trigger: Trigger = "manual_closeout"
    limit: Count = Field(3, description="At most 10 are taken.")
    scan_limit: Annotated[int, Field(ge=1, le=500)] = 50
    min_confidence: Share = 0
    min_stability: Share = 0
    allowed_categories: Names | None = None
    force: bool = Field(False, description="Audit again what has a verdict already.")


@operation(Capability.WRITE, REVIEWER)
def submit_audit_job(call: Call, request: SubmitAuditJob) -> Submitted:
    """Queue an audit of the pending candidates of a session or checkpoint. New candidates are
    audited by themselves, so this returns that job unless you force another."""
    if not (request.session_id or request.checkpoint_id):
        raise InvalidRequest("Give sessionId or checkpointId.", code="missing_closeout_source")
    scope, job_options = call.writable_scope(request), request.job_options(call, request)
    if repeat := ledger.find_repeat(call.tx, Audit.kind, job_options, scope_id=scope.id):
        return reuse(call, repeat, request)
    chosen = call.tx.scalars(
        request.candidates(call)
        .filter_by(status=ProposalStatus.PENDING)
        .where(Proposal.confidence >= request.min_confidence)
        .where(Proposal.stability >= request.min_stability)
        .order_by(Proposal.audit.is_not(None), Proposal.id.desc())
        .limit(request.scan_limit)
    ).all()
    allowed = request.allowed_categories
    chosen = [each for each in chosen if not allowed or each.category in allowed][
        : min(request.limit, 10)
    ]
    if not chosen:
        raise Conflict("That source has no pending candidate.", code="no_eligible_candidate")
    if not (request.force or request.idempotency_key):
        earlier = call.tx.scalars(
            select(Job)
            .filter_by(kind=Audit.kind, session_id=chosen[0].session_id)
            .where(Job.status != JobStatus.CANCELLED)
            .order_by(Job.id.desc())
        )
        for job in earlier.all():
            if chosen[0].uuid in job.payload["candidateIds"]:
                return reuse(call, job, request)
    job = audit.submit(call.tx, chosen, job_options, checkpoint_id=request.checkpoint_id)
    return Submitted.of(call, job)


class PromoteCandidate(WordingArguments):
    candidate_id: Name | None = None
    checkpoint_id: Annotated[Name | None, RARE] = None
    source_candidate_index: Annotated[int, Field(ge=0, le=1_000), RARE] = 0
    allow_warnings: bool = False
    allow_status_override: Annotated[bool, RARE] = False
    reason: Text | None = None

    @model_validator(mode="after")
    def _names_a_candidate(self) -> Self:
        if not (self.candidate_id or self.checkpoint_id):
            raise ValueError("Give candidateId, or checkpointId and sourceCandidateIndex")
        return self


@operation(Capability.WRITE, AGENT)
def promote_memory_candidate(call: Call, request: PromoteCandidate) -> MemoryView:
    """Turn a pending candidate into a memory, reworded if you like. It counts as reviewed only if
    your token may review. Refused if it has warnings."""
    which = Proposal.uuid == request.candidate_id
    if request.checkpoint_id and not request.candidate_id:
        position = Proposal.position == request.source_candidate_index
        which = _of_checkpoint(request.checkpoint_id) & position
    proposal = locked_proposal(call, request, which)
    memory = decisions.promote(
        call.tx,
        proposal,
        request.over(memories.wording_of(proposal)),
        call.principal,
        reason=request.reason,
        allow_warnings=request.allow_warnings,
        allow_status_override=request.allow_status_override,
    )
    return MemoryView.of(call.tx, memory)


class RejectCandidate(Scoped):
    candidate_id: Name
    reason: Text


@operation(Capability.WRITE, AGENT)
def reject_memory_candidate(call: Call, request: RejectCandidate) -> CandidateView:
    """Reject a wrong or useless candidate. The same text is not proposed again."""
    proposal = locked_proposal(call, request, Proposal.uuid == request.candidate_id)
    decisions.decline(call.tx, proposal, ProposalStatus.REJECTED, call.principal, request.reason)
    return CandidateView.of(call.tx, proposal)


def _of_checkpoint(uuid: str) -> ColumnElement[bool]:
    return Proposal.checkpoint_id.in_(select(Checkpoint.id).where(Checkpoint.uuid == uuid))


def locked_proposal(call: Call, request: Scoped, which: ColumnElement[bool]) -> Proposal:
    reachable = call.in_reach(Proposal.scope_id, request)
    proposal = call.tx.scalar(select(Proposal).where(which, reachable))
    if proposal is None:
        raise NotFound("There is no such candidate here.", code="candidate_not_found")
    memories.lock_scope(call.tx, proposal.scope_id)
    # Another reviewer may have decided while this call waited for the lock.
    call.tx.refresh(proposal)
    return proposal
