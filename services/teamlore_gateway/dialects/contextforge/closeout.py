"""At the end of a piece of work: suggest, audit and promote its candidates."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.errors import Forbidden
from teamlore.jobs.kinds import Audit
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.models import UNFINISHED, Job
from teamlore.memories import store as memories
from teamlore.memories.relation import RelationKind
from teamlore.review import audit, closeout
from teamlore.review.assessment import assess
from teamlore.review.candidates import aim_at
from teamlore.review.closeout import Policy
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus
from teamlore_gateway.arguments import RARE, Count, Names, Share, Trigger
from teamlore_gateway.call import Call
from teamlore_gateway.operations.candidates import FromSource
from teamlore_gateway.registry import AGENT, REVIEWER, operation
from teamlore_gateway.views import MemoryView, UnsavedUpdate, UpdateView

_MOST_SUGGESTED, _MOST_AUDITED = 3, 10
_NO_VERDICT = audit.Verdict(
    approved=False,
    decision="needs_review",
    reason="The audit did not finish. `teamlore jobs` says why.",
    risk_codes=["audit_failed"],
    provider="none",
)


class Closeout(FromSource):
    trigger: Trigger
    limit: Annotated[Count, RARE] = 3
    scan_limit: Annotated[int, Field(ge=1, le=500), RARE] = 10


class Skipped(Shape):
    candidate_id: str
    reason: str
    warnings: list[str]


class Report(Shape):
    source: dict[str, str]
    skipped: list[Skipped] = Field(default_factory=list)
    request_warnings: list[dict[str, str]] = Field(default_factory=list)

    def skip(self, candidate: Proposal, reasons: list[str]) -> None:
        skipped = Skipped(candidate_id=candidate.uuid, reason=reasons[0], warnings=reasons)
        self.skipped.append(skipped)


class Suggestion(Shape):
    rank: int
    candidate_id: str
    key: str
    content: str
    category: str
    evidence: JsonObject
    warnings: list[str]
    audit: JsonObject | None

    @classmethod
    def of(cls, call: Call, candidate: Proposal, rank: int) -> Self:
        quotes = [one_line(event.content, 300) for event in audit.sources(call.tx, candidate)]
        return cls(
            rank=rank,
            candidate_id=candidate.uuid,
            evidence={
                "reason": candidate.reason,
                "sourceEventIds": candidate.source_event_ids,
                "quotes": quotes[:3],
            },
            warnings=closeout.warnings(call.tx, candidate),
            **{name: getattr(candidate, name) for name in ("key", "content", "category", "audit")},
        )


class Suggest(Closeout):
    promotion_recommendation: Literal["promote", "review", "ignore", "reject"] = "promote"
    create_update_candidates: bool = False
    allow_scope_fallback: Annotated[bool, RARE] = False


class Suggested(Report):
    proposals: list[Suggestion] = Field(default_factory=list)
    update_candidates: list[UpdateView | UnsavedUpdate] = Field(default_factory=list)


@operation(Capability.READ, AGENT, may_write=True)
def suggest_memory_promotions(call: Call, request: Suggest) -> Suggested:
    """At closeout only: up to three candidates of a session or checkpoint that are worth
    promoting. Those that would change a memory come as updateCandidates."""
    if request.create_update_candidates:
        call.start_writing()
    whole_scope = request.allow_scope_fallback and request.trigger == "manual_closeout"
    about, candidates = _selected(call, request, _MOST_SUGGESTED, whole_scope=whole_scope)
    result = Suggested(**about)
    for candidate in candidates:
        if update := _as_update(call, candidate, save=request.create_update_candidates):
            result.update_candidates.append(update)
        warnings = closeout.warnings(call.tx, candidate)
        if candidate.recommendation != request.promotion_recommendation:
            warnings.append(f"recommendation_not_{request.promotion_recommendation}")
        if warnings:
            result.skip(candidate, warnings)
        elif len(result.proposals) < min(request.limit, _MOST_SUGGESTED):
            result.proposals.append(Suggestion.of(call, candidate, len(result.proposals) + 1))
    return result


def _as_update(call: Call, candidate: Proposal, *, save: bool) -> UpdateView | UnsavedUpdate | None:
    assessment = assess(call.tx, candidate.scope_id, candidate.content, candidate.key)
    if save and assessment.kind is not RelationKind.DUPLICATE:
        memories.lock_scope(call.tx, candidate.scope_id)
        aim_at(call.tx, candidate, assessment)
    if candidate.action:
        return UpdateView.of(call.tx, candidate)
    if assessment.memory is None or assessment.kind is RelationKind.DUPLICATE:
        return None
    return UnsavedUpdate(
        action=Action.CORRECT,
        target_memory_key=assessment.memory.key,
        proposed_key=assessment.memory.key,
        proposed_content=candidate.content,
        reason=assessment.kind,
    )


class AuditCandidates(Closeout):
    scan_limit: Annotated[int, Field(ge=1, le=500)] = 50
    min_confidence: Share = 0.7
    min_stability: Share = 0.7
    allowed_categories: Names = Field(list(closeout.AUDITED_CATEGORIES))

    @property
    def policy(self) -> Policy:
        return Policy(**self.model_dump(include=set(Policy.model_fields)))


class Audited(Report):
    policy: Policy
    proposals: list[Suggestion] = Field(default_factory=list)


@operation(Capability.WRITE, REVIEWER)
def audit_memory_candidates(call: Call, request: AuditCandidates) -> Audited:
    """The audit's verdicts on the candidates of a session or checkpoint. It waits for those that
    have none yet, and changes no memory."""
    about, candidates = _selected(call, request, _MOST_AUDITED)
    result, chosen = Audited(**about, policy=request.policy), list[Proposal]()
    for candidate in candidates:
        if shortfalls := request.policy.shortfalls(candidate):
            result.skip(candidate, shortfalls)
        elif len(chosen) < min(request.limit, _MOST_AUDITED):
            chosen.append(candidate)
    for rank, candidate in enumerate(_with_verdicts(call, chosen), 1):
        result.proposals.append(shown := Suggestion.of(call, candidate, rank))
        shown.audit = shown.audit or _NO_VERDICT.as_json()
    return result


class AutoPromote(AuditCandidates):
    dry_run: bool = True
    limit: Count = closeout.MOST_PROMOTED
    scan_limit: Annotated[int, Field(ge=1, le=500)] = 10
    min_confidence: Share = closeout.SAFE_SCORE
    min_stability: Share = closeout.SAFE_SCORE
    allowed_categories: Names = Field(list(closeout.SAFE_CATEGORIES))


class Promoted(Suggestion):
    memory: MemoryView


class AutoPromoted(Report):
    dry_run: bool
    policy: Policy
    would_promote: list[Suggestion] = Field(default_factory=list)
    promoted: list[Promoted] = Field(default_factory=list)


@operation(Capability.WRITE, REVIEWER)
def auto_promote_memory_candidates(call: Call, request: AutoPromote) -> AutoPromoted:
    """Promote at most two strictly safe candidates, as asserted and not as reviewed. A dry run
    unless dryRun is false and the server allows it."""
    about, candidates = _selected(call, request, closeout.MOST_PROMOTED)
    if not (request.dry_run or call.settings.auto_promote_enabled):
        message = "Automatic promotion is off. The server needs TEAMLORE_AUTO_PROMOTE_ENABLED=true."
        raise Forbidden(message, code="auto_promote_disabled")
    result = AutoPromoted(**about, policy=request.policy, dry_run=request.dry_run)
    candidates, rank = _with_verdicts(call, candidates), 0
    call.reopen()
    for each in candidates:
        memories.lock_scope(call.tx, each.scope_id)
        if (candidate := call.tx.get(Proposal, each.id)) is None:
            continue
        if reasons := closeout.why_unsafe(call.tx, candidate, request.policy):
            result.skip(candidate, reasons)
        elif (rank := rank + 1) <= min(request.limit, closeout.MOST_PROMOTED):
            shown = Suggestion.of(call, candidate, rank)
            if request.dry_run:
                result.would_promote.append(shown)
            else:
                memory = MemoryView.of(call.tx, closeout.promote(call.tx, candidate))
                result.promoted.append(Promoted(**vars(shown), memory=memory))
    return result


def _selected(
    call: Call, request: Closeout, most: int, *, whole_scope: bool = False
) -> tuple[dict[str, Any], Sequence[Proposal]]:
    """A report's opening fields, and the source's pending candidates, the surest first."""
    found = request.candidates(call).filter_by(status=ProposalStatus.PENDING)
    mode = "checkpoint" if request.checkpoint_id else "session" if request.session_id else "none"
    mode = "scope_fallback" if whole_scope and mode == "none" else mode
    tests = {"missing_closeout_source": mode == "none", "limit_capped": request.limit > most}
    tests["session_not_found"] = mode == "session" and not call.find_session(
        request, request.session_id or ""
    )
    warnings = [{"code": code} for code, holds in tests.items() if holds]
    found = found.where(Proposal.candidate_type != UPDATE).order_by(Proposal.id.desc())
    newest = [] if mode == "none" else call.tx.scalars(found.limit(request.scan_limit)).all()
    surest = sorted(newest, key=lambda each: (-each.confidence, each.id))
    return {"source": {"mode": mode}, "request_warnings": warnings}, surest


def _with_verdicts(call: Call, candidates: Sequence[Proposal]) -> Sequence[Proposal]:
    """Wait for the audits under way, and start one for any candidate that they leave."""
    ids = [each.id for each in candidates]
    current = select(Proposal).where(Proposal.id.in_(ids))
    if any(each.audit is None for each in candidates):
        sessions = {each.session_id for each in candidates}
        call.wait_until_idle(Job.kind == Audit.kind, Job.session_id.in_(sessions))
        of_sessions = select(Job.status).where(Job.kind == Audit.kind, Job.session_id.in_(sessions))
        is_stuck = call.tx.scalar(of_sessions.where(Job.status.in_(UNFINISHED)).limit(1))
        call.reopen()
        if not is_stuck and (
            left := call.tx.scalars(current.where(Proposal.audit.is_(None))).all()
        ):
            call.wait_for(audit.submit(call.tx, left, JobOptions(), checkpoint_id=None).id)
    return sorted(call.tx.scalars(current), key=lambda each: ids.index(each.id))
