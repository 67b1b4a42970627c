"""The rule-based audit of candidates. It advises a reviewer and changes no memory."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import select

from teamlore.common.shapes import Shape
from teamlore.common.tokens import query_terms, terms
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event, EventRole
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Audit
from teamlore.jobs.models import Job
from teamlore.memories import store as memories
from teamlore.review import risks
from teamlore.review.models import Proposal, Sighting

_GROUNDS_TO_REJECT = frozenset(
    {"contains_secret", "instruction_injection", "duplicate_key", "duplicate_content"}
)
_SURE_ENOUGH = 0.7
_REPEATS_READ = 5


class Verdict(Shape):
    approved: bool
    decision: Literal["approve", "reject", "needs_review"]
    reason: str
    risk_codes: list[str]
    provider: str


def submit(
    tx: Tx,
    proposals: Sequence[Proposal],
    options: ledger.JobOptions,
    *,
    checkpoint_id: str | None,
    is_closeout: bool = False,
) -> Job:
    return ledger.submit(
        tx,
        Audit(candidate_ids=[proposal.uuid for proposal in proposals], is_closeout=is_closeout),
        options,
        scope_id=proposals[0].scope_id,
        session_id=proposals[0].session_id,
        checkpoint_id=checkpoint_id,
    )


def sources(tx: Tx, proposal: Proposal) -> list[Event]:
    """The turns that it came from, and then those of the first few sessions that repeated it."""
    repeats = select(Sighting).filter_by(proposal_id=proposal.id).order_by(Sighting.session_id)
    origins: list[Proposal | Sighting] = [proposal, *tx.scalars(repeats.limit(_REPEATS_READ))]
    return [
        event
        for origin in origins
        for event in tx.scalars(
            select(Event)
            .where(Event.session_id == origin.session_id, IS_KEPT)
            .where(Event.external_id.in_(origin.source_event_ids))
            .order_by(Event.seq)
        )
    ]


def judge(tx: Tx, proposal: Proposal) -> Verdict:
    codes = {
        *risks.wording_risks(proposal.content),
        *risks.promotion_warnings(tx, proposal, memories.wording_of(proposal)),
    }
    cited = sources(tx, proposal)
    if not any(event.role == EventRole.USER for event in cited):
        codes.add("not_stated_by_a_person")
    # A model can cite a real turn for something that it made up, and then approve of it.
    words = set(query_terms(proposal.content))
    found = words.intersection(terms(" ".join(event.content for event in cited)))
    if len(found) < len(words) / 2:
        codes.add("not_in_its_evidence")
    if min(proposal.confidence, proposal.stability) < _SURE_ENOUGH:
        codes.add("low_confidence")
    decision: Literal["approve", "reject", "needs_review"] = "approve"
    reason = "A person stated it, it reads as lasting, and no memory holds the same text."
    if codes:
        decision = "reject" if codes & _GROUNDS_TO_REJECT else "needs_review"
        reason = f"Found: {', '.join(code.replace('_', ' ') for code in sorted(codes))}."
    return Verdict(
        approved=not codes,
        decision=decision,
        reason=reason,
        risk_codes=sorted(codes),
        provider="rules",
    )
