"""At the end of a piece of work, choose the candidates to suggest, to audit and to promote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.relation import RelationKind
from teamlore.review import decisions, risks
from teamlore.review.assessment import Assessment, assess_proposal
from teamlore.review.audit_jobs import MAX_AUDITED
from teamlore.review.candidates import make_replacement
from teamlore.review.models import LESSON, Proposal, ProposalStatus, Recommendation
from teamlore.review.queries import IS_NEW_FACT, CandidateSource

# "Safe" means that a candidate may be promoted automatically, without review.
SAFE_CATEGORIES = ("runbook", "failure-mode", "api-contract", "decision")
AUDITED_CATEGORIES = (*SAFE_CATEGORIES, "architecture", "policy", "agent-guidance")
SAFE_SCORE = 0.85
MAX_SUGGESTED = 3
MAX_PROMOTED = 2
# The author of automatic promotions. It lacks the REVIEW capability, so they are only asserted.
PROMOTER = Principal("auto-promotion", AGENT_CAPABILITIES)


class Policy(Shape):
    """The scores and categories that a candidate must have."""

    min_confidence: float = SAFE_SCORE
    min_stability: float = SAFE_SCORE
    allowed_categories: Sequence[str] = SAFE_CATEGORIES

    def shortfalls(self, candidate: Proposal) -> list[str]:
        """List a code for each requirement that the candidate does not meet."""
        codes = []
        if candidate.category not in self.allowed_categories:
            codes.append("category_not_allowed")
        if candidate.confidence < self.min_confidence:
            codes.append("low_confidence")
        if candidate.stability < self.min_stability:
            codes.append("low_stability")
        return codes


class Skip(NamedTuple):
    candidate: Proposal
    reasons: list[str]


@dataclass
class Choice:
    """The candidates that were chosen, and those that a rule kept out."""

    limit: int
    chosen: list[Proposal] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)

    def consider(self, candidate: Proposal, objections: list[str]) -> bool:
        """Choose the candidate if nothing objects and there is room. Say whether it was chosen."""
        if objections:
            self.skipped.append(Skip(candidate, objections))
            return False
        if len(self.chosen) >= self.limit:
            return False
        self.chosen.append(candidate)
        return True


def pending_candidates(tx: Tx, source: CandidateSource, scan_limit: int) -> list[Proposal]:
    """Read the source's newest pending candidates, sorted by falling confidence."""
    newest = tx.scalars(
        source.proposals()
        .filter_by(status=ProposalStatus.PENDING)
        # Lessons are found later, by other jobs, and have their own way into use.
        .where(IS_NEW_FACT, Proposal.candidate_type != LESSON)
        .order_by(Proposal.id.desc())
        .limit(scan_limit)
    )
    return sorted(newest, key=lambda candidate: (-candidate.confidence, candidate.id))


def promotion_warnings(tx: Tx, candidate: Proposal) -> list[str]:
    """List what would stop the candidate from being promoted as it is worded."""
    return risks.promotion_warnings(tx, candidate, memories.wording_of(candidate))


def assess_as_change(tx: Tx, candidate: Proposal, *, aim: bool) -> Assessment:
    """Find the memory that a candidate would replace. With `aim`, also store it as the target."""
    assessment = assess_proposal(tx, candidate, candidate.content, candidate.key)
    if aim and assessment.kind is not RelationKind.DUPLICATE:
        memories.lock_scope(tx, candidate.scope_id)
        make_replacement(tx, candidate, assessment)
    return assessment


def choose_to_suggest(
    tx: Tx, candidates: Sequence[Proposal], recommendation: str, limit: int
) -> Choice:
    """Choose the first few candidates that have this recommendation and no warnings."""
    choice = Choice(min(limit, MAX_SUGGESTED))
    for candidate in candidates:
        objections = promotion_warnings(tx, candidate)
        if candidate.recommendation != recommendation:
            objections.append(f"recommendation_not_{recommendation}")
        choice.consider(candidate, objections)
    return choice


def choose_to_audit(candidates: Sequence[Proposal], policy: Policy, limit: int) -> Choice:
    """Choose the first candidates that meet the policy."""
    choice = Choice(min(limit, MAX_AUDITED))
    for candidate in candidates:
        choice.consider(candidate, policy.shortfalls(candidate))
    return choice


def auto_promote(
    tx: Tx, candidates: Sequence[Proposal], policy: Policy, limit: int, *, dry_run: bool = False
) -> Choice:
    """Promote the first few candidates that are safe to promote without review."""
    choice = Choice(min(limit, MAX_PROMOTED))
    for unlocked in candidates:
        memories.lock_scope(tx, unlocked.scope_id)
        # It may have been decided, or purged, before the lock was taken.
        candidate = tx.get(Proposal, unlocked.id, populate_existing=True)
        if candidate is None:
            continue
        is_chosen = choice.consider(candidate, _safety_objections(tx, candidate, policy))
        if is_chosen and not dry_run:
            wording = memories.wording_of(candidate)
            decisions.promote(tx, candidate, wording, PROMOTER, reason="It met every safety rule.")
    return choice


def promote_safe_candidates(tx: Tx, candidates: Sequence[Proposal]) -> int:
    """Promote the safe candidates after a closeout's audit, if the server allows it.

    Return how many were promoted.
    """
    if not tx.settings.auto_promote_enabled:
        return 0
    return len(auto_promote(tx, candidates, Policy(), MAX_PROMOTED).chosen)


def _safety_objections(tx: Tx, candidate: Proposal, policy: Policy) -> list[str]:
    codes = risks.wording_risks(candidate.content)
    codes += promotion_warnings(tx, candidate)
    codes += policy.shortfalls(candidate)
    if candidate.status != ProposalStatus.PENDING:
        codes.append("not_pending")
    # No policy can allow a preference.
    if candidate.category == "preference":
        codes.append("category_not_allowed")
    if candidate.recommendation != Recommendation.PROMOTE:
        codes.append("recommendation_not_promote")
    if not candidate.audit or not candidate.audit["approved"]:
        codes.append("audit_not_approved")
    # Drop repeated codes, and keep the order.
    return list(dict.fromkeys(codes))
