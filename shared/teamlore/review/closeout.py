"""Which candidates are fit to suggest, and which are safe to promote with nobody looking."""

from collections.abc import Sequence

from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.models import Memory
from teamlore.review import decisions, risks
from teamlore.review.models import Proposal, ProposalStatus

SAFE_CATEGORIES = ("runbook", "failure-mode", "api-contract", "decision")
AUDITED_CATEGORIES = (*SAFE_CATEGORIES, "architecture", "policy", "agent-guidance")
SAFE_SCORE = 0.85
MOST_PROMOTED = 2
# It cannot review, so what it promotes is only asserted, whoever asked for it.
PROMOTER = Principal("auto-promotion", AGENT_CAPABILITIES)


class Policy(Shape):
    min_confidence: float = SAFE_SCORE
    min_stability: float = SAFE_SCORE
    allowed_categories: Sequence[str] = SAFE_CATEGORIES

    def shortfalls(self, candidate: Proposal) -> list[str]:
        tests = {
            "category_not_allowed": candidate.category not in self.allowed_categories,
            "low_confidence": candidate.confidence < self.min_confidence,
            "low_stability": candidate.stability < self.min_stability,
        }
        return [code for code, holds in tests.items() if holds]


def warnings(tx: Tx, candidate: Proposal) -> list[str]:
    return risks.promotion_warnings(tx, candidate, memories.wording_of(candidate))


def why_unsafe(tx: Tx, candidate: Proposal, policy: Policy) -> list[str]:
    tests = {
        "not_pending": candidate.status != ProposalStatus.PENDING,
        "category_not_allowed": candidate.category == "preference",
        "recommendation_not_promote": candidate.recommendation != "promote",
        "audit_not_approved": not (candidate.audit and candidate.audit["approved"]),
    }
    found = [*risks.wording_risks(candidate.content), *warnings(tx, candidate)]
    found += [*policy.shortfalls(candidate), *(code for code, holds in tests.items() if holds)]
    return list(dict.fromkeys(found))


def promote(tx: Tx, candidate: Proposal) -> Memory:
    wording = memories.wording_of(candidate)
    return decisions.promote(tx, candidate, wording, PROMOTER, reason="It met every safety rule.")


def promote_the_safe(tx: Tx, candidates: Sequence[Proposal]) -> int:
    """After a closeout's audit, if the server allows it. Returns how many were promoted."""
    promoted = 0
    for candidate in candidates if tx.settings.auto_promote_enabled else []:
        memories.lock_scope(tx, candidate.scope_id)
        tx.refresh(candidate)
        if promoted < MOST_PROMOTED and not why_unsafe(tx, candidate, Policy()):
            promote(tx, candidate)
            promoted += 1
    return promoted
