"""The rule-based audit of candidates. It advises a reviewer and changes no memory."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import select

from teamlore.common.shapes import Shape
from teamlore.common.tokens import query_terms, terms
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event, EventRole
from teamlore.jobs import ledger
from teamlore.jobs.models import Job
from teamlore.jobs.payloads import Audit
from teamlore.memories import store as memories
from teamlore.review import risks
from teamlore.review.models import Proposal, Sighting

Decision = Literal["approve", "reject", "needs_review"]

_RISKS_THAT_REJECT = frozenset(
    {"contains_secret", "instruction_injection", "duplicate_key", "duplicate_content"}
)
_MIN_SCORE_TO_APPROVE = 0.7
_MIN_SHARE_IN_EVIDENCE = 0.5
_MAX_SIGHTINGS_READ = 5


class Verdict(Shape):
    """What an audit made of a candidate. `provider` is "rules", or the name of a model."""

    approved: bool
    decision: Decision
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
    """Queue one job to audit these proposals. It belongs to the first one's scope and session."""
    return ledger.submit(
        tx,
        Audit(candidate_ids=[proposal.uuid for proposal in proposals], is_closeout=is_closeout),
        options,
        scope_id=proposals[0].scope_id,
        session_id=proposals[0].session_id,
        checkpoint_id=checkpoint_id,
    )


def sources(tx: Tx, proposal: Proposal) -> list[Event]:
    """List the turns that a proposal came from, then those of a few sessions that repeated it."""
    sightings = tx.scalars(
        select(Sighting)
        .filter_by(proposal_id=proposal.id)
        .order_by(Sighting.session_id)
        .limit(_MAX_SIGHTINGS_READ)
    ).all()
    turns = _cited_turns(tx, proposal)
    for sighting in sightings:
        turns += _cited_turns(tx, sighting)
    return turns


def _cited_turns(tx: Tx, origin: Proposal | Sighting) -> list[Event]:
    turns = (
        select(Event)
        .where(Event.session_id == origin.session_id, IS_KEPT)
        .where(Event.external_id.in_(origin.source_event_ids))
        .order_by(Event.seq)
    )
    return list(tx.scalars(turns))


def judge(tx: Tx, proposal: Proposal) -> Verdict:
    """Audit a proposal by rule. Any risk keeps it from being approved."""
    risk_codes = sorted(_risk_codes(tx, proposal))
    decision: Decision
    if risk_codes:
        decision = "reject" if _RISKS_THAT_REJECT.intersection(risk_codes) else "needs_review"
        findings = ", ".join(code.replace("_", " ") for code in risk_codes)
        reason = f"Found: {findings}."
    else:
        decision = "approve"
        reason = "A person stated it, it reads as lasting, and no memory holds the same text."
    return Verdict(
        approved=decision == "approve",
        decision=decision,
        reason=reason,
        risk_codes=risk_codes,
        provider="rules",
    )


def _risk_codes(tx: Tx, proposal: Proposal) -> set[str]:
    codes = set(risks.wording_risks(proposal.content))
    codes.update(risks.promotion_warnings(tx, proposal, memories.wording_of(proposal)))
    turns = sources(tx, proposal)
    if not any(turn.role == EventRole.USER for turn in turns):
        codes.add("not_stated_by_a_person")
    # A model can cite a real turn for something that it made up, and then approve of it.
    if not _is_supported(proposal.content, turns):
        codes.add("not_in_its_evidence")
    if min(proposal.confidence, proposal.stability) < _MIN_SCORE_TO_APPROVE:
        codes.add("low_confidence")
    return codes


def _is_supported(content: str, turns: Sequence[Event]) -> bool:
    """Say whether enough of the content's terms occur in the turns that it cites."""
    claimed_terms = set(query_terms(content))
    evidence = " ".join(turn.content for turn in turns)
    supported_terms = claimed_terms.intersection(terms(evidence))
    return len(supported_terms) >= len(claimed_terms) * _MIN_SHARE_IN_EVIDENCE
