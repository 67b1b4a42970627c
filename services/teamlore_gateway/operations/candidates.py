"""Operations that list, audit, promote and reject candidates."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from teamlore.access.principal import Capability
from teamlore.errors import Conflict, InvalidRequest
from teamlore.jobs import ledger
from teamlore.jobs.payloads import Audit
from teamlore.memories import store as memories
from teamlore.review import audit, audit_jobs, decisions, queries
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.review.queries import CandidateSource
from teamlore_gateway.arguments import RARE, Count, Name, Names, Scoped, Share, Text, UnusedTrigger
from teamlore_gateway.call import Call
from teamlore_gateway.operations.jobs import JobArguments, SubmitResult, reuse_job
from teamlore_gateway.operations.memories import WordingArguments
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of_views
from teamlore_gateway.registry import FOR_AGENTS, FOR_REVIEWERS, operation
from teamlore_gateway.views import CandidateView, MemoryView

# These are ContextForge's values. teamlore never stores "stale", "snoozed", "ignore" or "reject",
# so filtering by them matches nothing.
CandidateStatus = Literal["pending", "promoted", "rejected", "stale", "snoozed", "skipped"]
PromotionRecommendation = Literal["promote", "review", "ignore", "reject"]
ScanLimit = Annotated[int, Field(ge=1, le=500)]


class FromSource(Scoped):
    # Narrows a request to the candidates of one session or checkpoint.
    session_id: Name | None = None
    checkpoint_id: Name | None = None

    def candidate_source(self, call: Call) -> CandidateSource:
        return CandidateSource(call.scope_ids(self), self.session_id, self.checkpoint_id)


class ListCandidates(ScopedPageRequest, FromSource):
    status: CandidateStatus | None = None
    candidate_type: Annotated[Name | None, RARE] = None
    promotion_recommendation: PromotionRecommendation | None = None
    sort: Annotated[Literal["created", "recommendation"], RARE] = "created"


@operation(Capability.READ, FOR_AGENTS)
def list_memory_candidates(
    call: Call, request: ListCandidates
) -> list[CandidateView] | Page[CandidateView]:
    """List proposed memories. They are unreviewed: do not act on them."""
    listing = queries.candidates(
        request.candidate_source(call),
        status=request.status,
        candidate_type=request.candidate_type,
        recommendation=request.promotion_recommendation,
        recommended_first=request.sort == "recommendation",
    )
    return page_of_views(call.tx, request, "memory_candidates", listing, CandidateView.of_each)


class SubmitAuditJob(JobArguments, FromSource):
    trigger: UnusedTrigger = "manual_closeout"
    limit: Count = Field(3, description=f"At most {audit_jobs.MAX_AUDITED} are taken.")
    scan_limit: ScanLimit = 50
    min_confidence: Share = 0
    min_stability: Share = 0
    allowed_categories: Names | None = None
    force: bool = Field(False, description="Audit again what has a verdict already.")


@operation(Capability.WRITE, FOR_REVIEWERS)
def submit_audit_job(call: Call, request: SubmitAuditJob) -> SubmitResult:
    """Queue an audit of the pending candidates of a session or checkpoint. New candidates are
    audited by themselves, so this returns that job unless you force another."""
    if not request.session_id and not request.checkpoint_id:
        raise InvalidRequest("Give sessionId or checkpointId.", code="missing_closeout_source")
    scope = call.writable_scope(request)
    job_options = request.job_options(call, request)
    job_with_same_key = ledger.find_repeat(call.tx, Audit.kind, job_options, scope_id=scope.id)
    if job_with_same_key:
        return reuse_job(call, job_with_same_key, request)

    candidates = audit_jobs.choose_candidates(
        call.tx,
        request.candidate_source(call),
        min_confidence=request.min_confidence,
        min_stability=request.min_stability,
        categories=request.allowed_categories,
        scan_limit=request.scan_limit,
        limit=request.limit,
    )
    if not candidates:
        raise Conflict("That source has no pending candidate.", code="no_eligible_candidate")
    if not request.force and not request.idempotency_key:
        earlier_job = audit_jobs.find_covering(call.tx, candidates[0])
        if earlier_job:
            return reuse_job(call, earlier_job, request)
    job = audit.submit(call.tx, candidates, job_options, checkpoint_id=request.checkpoint_id)
    return SubmitResult.of(call, job)


class PromoteCandidate(WordingArguments):
    candidate_id: Name | None = None
    checkpoint_id: Annotated[Name | None, RARE] = None
    source_candidate_index: Annotated[int, Field(ge=0, le=1_000), RARE] = 0
    allow_warnings: bool = False
    allow_status_override: Annotated[bool, RARE] = False
    reason: Text | None = None

    @model_validator(mode="after")
    def _require_a_candidate(self) -> Self:
        if not self.candidate_id and not self.checkpoint_id:
            raise ValueError("Give candidateId, or checkpointId and sourceCandidateIndex")
        return self


@operation(Capability.WRITE, FOR_AGENTS)
def promote_memory_candidate(call: Call, request: PromoteCandidate) -> MemoryView:
    """Turn a candidate into a memory. It is reviewed only if you may review."""
    candidate = _lock_named_candidate(call, request)
    wording = request.over(memories.wording_of(candidate))
    memory = decisions.promote(
        call.tx,
        candidate,
        wording,
        call.principal,
        reason=request.reason,
        allow_warnings=request.allow_warnings,
        allow_status_override=request.allow_status_override,
    )
    return MemoryView.of(call.tx, memory)


def _lock_named_candidate(call: Call, request: PromoteCandidate) -> Proposal:
    scope_ids = call.named_or_visible_scope_ids(request)
    if request.candidate_id:
        return queries.lock(call.tx, scope_ids, request.candidate_id)
    assert request.checkpoint_id, "The request's validator demands one of the two."
    position = request.source_candidate_index
    return queries.lock_by_position(call.tx, scope_ids, request.checkpoint_id, position)


class RejectCandidate(Scoped):
    candidate_id: Name
    reason: Text


@operation(Capability.WRITE, FOR_AGENTS)
def reject_memory_candidate(call: Call, request: RejectCandidate) -> CandidateView:
    """Reject a candidate, so that its text is not proposed again."""
    scope_ids = call.named_or_visible_scope_ids(request)
    candidate = queries.lock(call.tx, scope_ids, request.candidate_id)
    decisions.decline(call.tx, candidate, ProposalStatus.REJECTED, call.principal, request.reason)
    return CandidateView.of(call.tx, candidate)
