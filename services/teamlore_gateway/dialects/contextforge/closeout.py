"""ContextForge's closeout: at the end of some work, suggest, audit and promote its proposals.

ContextForge calls a proposed memory a candidate.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.errors import Forbidden
from teamlore.review import audit, audit_jobs, closeout, queries
from teamlore.review.closeout import Choice, Policy
from teamlore.review.models import Action, Proposal
from teamlore_gateway.arguments import RARE, Count, Names, Share, Trigger, UnusedTrigger
from teamlore_gateway.call import Call
from teamlore_gateway.operations.candidates import FromSource, PromotionRecommendation, ScanLimit
from teamlore_gateway.registry import FOR_AGENTS, FOR_REVIEWERS, operation
from teamlore_gateway.views import MemoryView, UnsavedUpdate, UpdateView

_MAX_QUOTES = 3
_MAX_QUOTE_CHARS = 300
_AUDIT_FAILED_VERDICT = audit.Verdict(
    approved=False,
    decision="needs_review",
    reason="The audit did not finish. `teamlore jobs` says why.",
    risk_codes=["audit_failed"],
    provider="none",
)

SourceMode = Literal["checkpoint", "session", "scope_fallback", "none"]


class Closeout(FromSource):
    trigger: Trigger
    limit: Annotated[Count, RARE] = 3
    scan_limit: Annotated[ScanLimit, RARE] = 10

    def source_mode(self) -> SourceMode:
        """Say where the request takes its candidates from."""
        if self.checkpoint_id:
            return "checkpoint"
        if self.session_id:
            return "session"
        return "none"


class CloseoutSource(Shape):
    mode: SourceMode


class RequestWarning(Shape):
    code: str


class Skipped(Shape):
    candidate_id: str
    reason: str
    warnings: list[str]


class Report(Shape):
    source: CloseoutSource
    skipped: list[Skipped]
    request_warnings: list[RequestWarning]


class SuggestionEvidence(Shape):
    reason: str
    source_event_ids: list[str]
    quotes: list[str]


class Suggestion(Shape):
    rank: int
    candidate_id: str
    key: str
    content: str
    category: str
    evidence: SuggestionEvidence
    warnings: list[str]
    audit: JsonObject | None

    @classmethod
    def ranked(cls, tx: Tx, candidates: Sequence[Proposal]) -> list[Self]:
        """Build a suggestion for each candidate, ranked from 1 in the given order."""
        return [
            cls(
                rank=rank,
                candidate_id=candidate.uuid,
                key=candidate.key,
                content=candidate.content,
                category=candidate.category,
                evidence=_evidence(tx, candidate),
                warnings=[],
                audit=candidate.audit,
            )
            for rank, candidate in enumerate(candidates, start=1)
        ]


def _evidence(tx: Tx, candidate: Proposal) -> SuggestionEvidence:
    turns = audit.sources(tx, candidate)[:_MAX_QUOTES]
    return SuggestionEvidence(
        reason=candidate.reason,
        source_event_ids=candidate.source_event_ids,
        quotes=[one_line(turn.content, _MAX_QUOTE_CHARS) for turn in turns],
    )


class Suggest(Closeout):
    promotion_recommendation: PromotionRecommendation = "promote"
    create_update_candidates: bool = False
    allow_scope_fallback: Annotated[bool, RARE] = False

    def source_mode(self) -> SourceMode:
        mode = super().source_mode()
        if mode == "none" and self.allow_scope_fallback and self.trigger == "manual_closeout":
            return "scope_fallback"
        return mode


class Suggested(Report):
    proposals: list[Suggestion]
    update_candidates: list[UpdateView | UnsavedUpdate]


@operation(Capability.READ, FOR_AGENTS, may_write=True)
def suggest_memory_promotions(call: Call, request: Suggest) -> Suggested:
    """At closeout only: up to three of a session's candidates that are worth promoting."""
    if request.create_update_candidates:
        call.start_writing()
    candidates = _pending_candidates(call, request)
    updates = []
    for candidate in candidates:
        update = _as_update(call.tx, candidate, save=request.create_update_candidates)
        if update:
            updates.append(update)
    recommendation = request.promotion_recommendation
    choice = closeout.choose_to_suggest(call.tx, candidates, recommendation, request.limit)
    return Suggested(
        source=CloseoutSource(mode=request.source_mode()),
        skipped=_skipped(choice),
        request_warnings=_request_warnings(call, request, closeout.MAX_SUGGESTED),
        proposals=Suggestion.ranked(call.tx, choice.chosen),
        update_candidates=updates,
    )


def _as_update(tx: Tx, candidate: Proposal, *, save: bool) -> UpdateView | UnsavedUpdate | None:
    """Show a candidate as a change to the memory that it would replace, if there is one."""
    # With `save`, this stores the target memory and the action on the candidate.
    assessment = closeout.assess_as_change(tx, candidate, aim=save)
    if candidate.action:
        return UpdateView.of(tx, candidate)
    if assessment.target is None:
        return None
    return UnsavedUpdate(
        action=Action.CORRECT,
        target_memory_key=assessment.target.key,
        proposed_key=assessment.target.key,
        proposed_content=candidate.content,
        reason=assessment.kind,
    )


class AuditCandidates(Closeout):
    trigger: UnusedTrigger = "manual_closeout"
    scan_limit: ScanLimit = 50
    min_confidence: Share = 0.7
    min_stability: Share = 0.7
    allowed_categories: Names = Field(list(closeout.AUDITED_CATEGORIES))

    @property
    def policy(self) -> Policy:
        return Policy(
            min_confidence=self.min_confidence,
            min_stability=self.min_stability,
            allowed_categories=self.allowed_categories,
        )


class Audited(Report):
    policy: Policy
    proposals: list[Suggestion]


@operation(Capability.WRITE, FOR_REVIEWERS)
async def audit_memory_candidates(call: Call, request: AuditCandidates) -> Audited:
    """The audit's verdicts on the candidates of a session or checkpoint. It waits for those that
    have none yet, and changes no memory."""
    pending = _pending_candidates(call, request)
    choice = closeout.choose_to_audit(pending, request.policy, request.limit)
    await _wait_for_verdicts(call, choice.chosen)

    audited = queries.reload(call.tx, choice.chosen)
    suggestions = Suggestion.ranked(call.tx, audited)
    for suggestion, candidate in zip(suggestions, audited, strict=True):
        suggestion.warnings = closeout.promotion_warnings(call.tx, candidate)
        suggestion.audit = candidate.audit or _AUDIT_FAILED_VERDICT.as_json()
    return Audited(
        source=CloseoutSource(mode=request.source_mode()),
        skipped=_skipped(choice),
        request_warnings=_request_warnings(call, request, audit_jobs.MAX_AUDITED),
        policy=request.policy,
        proposals=suggestions,
    )


class AutoPromote(AuditCandidates):
    dry_run: bool = True
    limit: Count = closeout.MAX_PROMOTED
    scan_limit: ScanLimit = 10
    min_confidence: Share = closeout.SAFE_SCORE
    min_stability: Share = closeout.SAFE_SCORE
    allowed_categories: Names = Field(list(closeout.SAFE_CATEGORIES))


class Promoted(Suggestion):
    memory: MemoryView

    @classmethod
    def of(cls, tx: Tx, suggestion: Suggestion, candidate: Proposal) -> Self:
        memory = queries.promoted_memory(tx, candidate)
        assert memory, "Only a promoted candidate is shown as one."
        fields = dict(suggestion)
        fields["memory"] = MemoryView.of(tx, memory)
        return cls.model_validate(fields)


class AutoPromoted(Report):
    dry_run: bool
    policy: Policy
    would_promote: list[Suggestion] = Field(default_factory=list)
    promoted: list[Promoted] = Field(default_factory=list)


@operation(Capability.WRITE, FOR_REVIEWERS)
async def auto_promote_memory_candidates(call: Call, request: AutoPromote) -> AutoPromoted:
    """Promote at most two strictly safe candidates, as asserted and not as reviewed. A dry run
    unless dryRun is false and the server allows it."""
    pending = _pending_candidates(call, request)
    if not request.dry_run:
        require_auto_promotion(call)
    await _wait_for_verdicts(call, pending)

    call.reopen_for_writing()
    tx = call.tx
    policy = request.policy
    choice = closeout.auto_promote(tx, pending, policy, request.limit, dry_run=request.dry_run)
    result = AutoPromoted(
        source=CloseoutSource(mode=request.source_mode()),
        skipped=_skipped(choice),
        request_warnings=_request_warnings(call, request, closeout.MAX_PROMOTED),
        dry_run=request.dry_run,
        policy=policy,
    )
    suggestions = Suggestion.ranked(tx, choice.chosen)
    if request.dry_run:
        result.would_promote = suggestions
    else:
        for suggestion, candidate in zip(suggestions, choice.chosen, strict=True):
            result.promoted.append(Promoted.of(tx, suggestion, candidate))
    return result


def require_auto_promotion(call: Call) -> None:
    if not call.settings.auto_promote_enabled:
        message = "Automatic promotion is off. The server needs TEAMLORE_AUTO_PROMOTE_ENABLED=true."
        raise Forbidden(message, code="auto_promote_disabled")


def _pending_candidates(call: Call, request: Closeout) -> list[Proposal]:
    # This comes first because it also checks the caller's access to the scope.
    source = request.candidate_source(call)
    if request.source_mode() == "none":
        return []
    return closeout.pending_candidates(call.tx, source, request.scan_limit)


def _request_warnings(call: Call, request: Closeout, max_limit: int) -> list[RequestWarning]:
    codes = []
    if request.source_mode() == "none":
        codes.append("missing_closeout_source")
    if request.limit > max_limit:
        codes.append("limit_capped")
    session_id = request.session_id if request.source_mode() == "session" else None
    if session_id and call.find_session(request, session_id) is None:
        codes.append("session_not_found")
    return [RequestWarning(code=code) for code in codes]


def _skipped(choice: Choice) -> list[Skipped]:
    return [
        Skipped(candidate_id=candidate.uuid, reason=reasons[0], warnings=reasons)
        for candidate, reasons in choice.skipped
    ]


async def _wait_for_verdicts(call: Call, candidates: Sequence[Proposal]) -> None:
    """Wait for the running audits. Then submit one for any unaudited candidates, and wait again."""
    if all(candidate.audit is not None for candidate in candidates):
        return
    audits = audit_jobs.of_sessions(candidates)
    await call.wait_for_jobs(audits)
    if audit_jobs.any_unfinished(call.tx, audits):
        # The audits are stuck or parked, so a new one would not finish either.
        return
    call.reopen_for_writing()
    if job := audit_jobs.submit_missing(call.tx, candidates):
        await call.wait_for(job.id)
