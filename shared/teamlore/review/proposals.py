"""Make proposals and decide them. Callers hold `memories.lock_scope`."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from teamlore.access.principal import Capability, Principal
from teamlore.checkpoints.handoff import Suggestion
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.store import handoff_of
from teamlore.db.database import Tx
from teamlore.errors import Conflict, Forbidden
from teamlore.evidence.models import Event
from teamlore.ids import new_id
from teamlore.jobs.ledger import Terms
from teamlore.memories import store as memories
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory, Trust
from teamlore.memories.store import Wording
from teamlore.review import risks
from teamlore.review.echo import is_echo
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.search import index
from teamlore.search.models import Source, Standing


def add_candidates(
    tx: Tx,
    checkpoint: Checkpoint,
    window: Sequence[Event],
    suggestions: Sequence[Suggestion],
    terms: Terms,
) -> list[Proposal]:
    """Propose what the scope has not seen. What is known or was rejected is not proposed again."""
    event_ids = {event.seq: event.external_id for event in window}
    handoff = handoff_of(checkpoint)
    added: list[Proposal] = []
    for suggestion in suggestions:
        scope_id, content = checkpoint.scope_id, suggestion.content
        if _same_text(tx, scope_id, content) or memories.find_same_text(tx, scope_id, content):
            continue
        if is_echo(tx, checkpoint, content, [e for e in window if e.seq in suggestion.seqs]):
            continue
        cites = handoff.cites_in(content)
        proposal = _add(
            tx,
            scope_id,
            Wording(
                suggestion.key,
                content,
                suggestion.category,
                cites=cites.as_json() if cites else None,
            ),
            terms,
            author=checkpoint.author,
            session_id=checkpoint.session_id,
            checkpoint_id=checkpoint.id,
            position=len(added),
            source_event_ids=[event_ids[seq] for seq in dict.fromkeys(suggestion.seqs)],
            candidate_type=suggestion.candidate_type,
            reason=suggestion.reason,
            confidence=suggestion.confidence,
            stability=suggestion.stability,
        )
        added.append(proposal)
    return added


def remember(
    tx: Tx, scope_id: int, wording: Wording, by: Principal
) -> tuple[Memory, Proposal | None]:
    """Write a memory. A change to a reviewed one becomes a proposal, unless a reviewer makes it."""
    current = memories.find(tx, scope_id, wording.key)
    if current is None or current.trust != Trust.REVIEWED:
        return memories.write(tx, scope_id, wording, trust=Trust.ASSERTED, author=by.name), None
    if by.can(Capability.REVIEW) or wording.restates(current):
        return memories.write(tx, scope_id, wording, trust=Trust.REVIEWED, author=by.name), None
    why = "A change to reviewed memory needs a reviewer."
    return current, propose_change(tx, current, wording, by.name, why)


def earlier_change(tx: Tx, current: Memory, wording: Wording) -> Proposal | None:
    for earlier in _same_text(tx, current.scope_id, wording.content):
        if earlier.base_version == current.version and memories.wording_of(earlier) == wording:
            return earlier
    return None


def propose_change(tx: Tx, current: Memory, wording: Wording, author: str, reason: str) -> Proposal:
    earlier = earlier_change(tx, current, wording)
    if earlier and earlier.status == ProposalStatus.PENDING and wording.cites:
        # A reviewer approves it against the files as they are now.
        earlier.cites = wording.cites
    return earlier or _add(
        tx,
        current.scope_id,
        wording,
        Terms(),
        author=author,
        base_version=current.version,
        source_event_ids=[],
        candidate_type="update",
        reason=reason,
        confidence=0.5,
        stability=0.5,
    )


def document(proposal: Proposal) -> index.Document:
    return index.Document(
        Source.CANDIDATE,
        proposal.id,
        memories.wording_of(proposal).searchable(),
        Standing.PROPOSED,
        proposal.author,
        proposal.created_at,
        proposal.session_id,
        proposal.importance,
    )


def promote(
    tx: Tx,
    proposal: Proposal,
    wording: Wording,
    by: Principal,
    *,
    reason: str | None,
    allow_warnings: bool,
    allow_status_override: bool,
) -> Memory:
    reviewing = by.can(Capability.REVIEW)
    if not allow_status_override:
        _require_pending(proposal)
    elif proposal.status != ProposalStatus.PENDING:
        by.require(Capability.REVIEW)
    current = memories.find(tx, proposal.scope_id, wording.key)
    if current and current.trust == Trust.REVIEWED and not reviewing:
        raise Forbidden(
            f"The memory {wording.key!r} is reviewed, so only a reviewer can replace it.",
            code="review_required",
        )
    if (
        current
        and wording.key == proposal.key
        and proposal.base_version not in (None, current.version)
    ):
        raise Conflict(
            f"This change was written against version {proposal.base_version} of {wording.key!r}, "
            f"which is now at version {current.version}.",
            code="base_version_moved",
        )
    warnings = risks.promotion_warnings(tx, proposal, wording)
    if warnings and not allow_warnings:
        raise Conflict(
            f"The candidate has warnings: {', '.join(warnings)}. "
            "Pass allowWarnings to promote it all the same.",
            code="candidate_has_warnings",
        )
    memory = memories.write(
        tx,
        proposal.scope_id,
        wording,
        trust=Trust.REVIEWED if reviewing else Trust.ASSERTED,
        author=by.name,
        proposal_uuid=proposal.uuid,
    )
    proposal.memory_id = memory.id
    _decide(tx, proposal, ProposalStatus.PROMOTED, by, reason)
    return memory


def reject(tx: Tx, proposal: Proposal, by: Principal, reason: str) -> None:
    _require_pending(proposal)
    _decide(tx, proposal, ProposalStatus.REJECTED, by, reason)


def _require_pending(proposal: Proposal) -> None:
    if proposal.status != ProposalStatus.PENDING:
        raise Conflict(f"The candidate is already {proposal.status}.", code="candidate_not_pending")


def _decide(
    tx: Tx, proposal: Proposal, status: ProposalStatus, by: Principal, reason: str | None
) -> None:
    proposal.status, proposal.reviewer, proposal.review_reason = status, by.name, reason
    proposal.reviewed_at = tx.now()
    index.remove(tx, proposal.scope_id, Source.CANDIDATE, proposal.id)


def _same_text(tx: Tx, scope_id: int, content: str) -> Sequence[Proposal]:
    same = select(Proposal).filter_by(scope_id=scope_id, fingerprint=fingerprint(content))
    return tx.scalars(same).all()


def _add(tx: Tx, scope_id: int, wording: Wording, terms: Terms, **origin: Any) -> Proposal:
    doubts = risks.wording_risks(wording.content)
    proposal = Proposal(
        **vars(wording),
        **origin,
        uuid=new_id(),
        scope_id=scope_id,
        fingerprint=fingerprint(wording.content),
        sensitivity="high" if risks.SENSITIVE.intersection(doubts) else "low",
        recommendation="review" if doubts or origin["confidence"] < 0.7 else "promote",
    )
    tx.add(proposal)
    tx.flush()
    index.add(tx, scope_id, [document(proposal)], terms)
    return proposal
