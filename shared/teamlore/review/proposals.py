"""Create proposals. A write to a reviewed memory becomes one, unless a reviewer makes it.

Callers hold `memories.lock_scope`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from teamlore.access.principal import Capability, Principal
from teamlore.db.database import Tx
from teamlore.ids import new_id
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import lineage, visibility
from teamlore.memories import store as memories
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory, Trust, Versioned
from teamlore.memories.store import Wording
from teamlore.review import risks
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus, Recommendation
from teamlore.search import index
from teamlore.search.models import Source, Standing

_NEEDS_A_REVIEWER = "A change to reviewed memory needs a reviewer."
# The confidence and stability of a proposed change, which no distiller has scored.
_NEUTRAL_SCORE = 0.5
_MIN_CONFIDENCE_TO_RECOMMEND = 0.7
_INDEXED_AS: dict[str, Source] = {
    ProposalStatus.PENDING: Source.CANDIDATE,
    ProposalStatus.REJECTED: Source.REJECTED,
}


@dataclass(frozen=True)
class Origin:
    """The evidence that a proposal comes from."""

    session_id: int | None = None
    checkpoint_id: int | None = None
    # Its place among the candidates of the checkpoint.
    position: int = 0
    # The external ids of turns of the session.
    event_ids: Sequence[str] = ()


NO_ORIGIN = Origin()


class Outcome(NamedTuple):
    """A memory after a write. If `proposal` is set, the memory is unchanged until a review."""

    memory: Memory
    proposal: Proposal | None


def may_change(by: Principal, memory: Versioned | None) -> bool:
    """Say whether the principal can change this memory without a review."""
    return memory is None or memory.trust != Trust.REVIEWED or by.can(Capability.REVIEW)


def remember(
    tx: Tx,
    scope_id: int,
    wording: Wording,
    by: Principal,
    *,
    trust: Trust = Trust.ASSERTED,
    reason: str | None = None,
) -> Outcome:
    """Write a memory. A change to a reviewed one becomes a proposal, unless a reviewer makes it."""
    current = memories.find(tx, scope_id, wording.key)
    if current and current.trust == Trust.REVIEWED:
        if not may_change(by, current) and not wording.restates(current):
            reason = reason or _NEEDS_A_REVIEWER
            change = propose_change(tx, current, wording, by.name, reason, even_if_rejected=True)
            return Outcome(current, change)
        trust = Trust.REVIEWED
    memory = memories.write(tx, scope_id, wording, trust=trust, author=by.name, reason=reason)
    return Outcome(memory, proposal=None)


def deactivate(
    tx: Tx, memory: Memory, by: Principal, reason: str | None, successor: Memory | None = None
) -> Proposal | None:
    """Deactivate a memory. If that takes a reviewer, return a proposal to do so instead."""
    if may_change(by, memory):
        memories.deactivate(tx, memory, successor=successor, author=by.name, reason=reason)
        return None
    wording = memories.wording_of(memory)
    reason = reason or _NEEDS_A_REVIEWER
    return propose_change(
        tx, memory, wording, by.name, reason, Action.DEACTIVATE, even_if_rejected=True
    )


def earlier_change(
    tx: Tx, current: Memory, wording: Wording, action: Action = Action.CORRECT
) -> Proposal | None:
    """Find the last proposal of the same change to the same version. It may have been rejected."""
    same_text = tx.scalars(
        select(Proposal)
        .filter_by(
            scope_id=current.scope_id,
            fingerprint=fingerprint(wording.content),
            action=action,
            target_key=current.key,
            base_version=current.version,
        )
        .where(Proposal.status != ProposalStatus.SKIPPED)
        .order_by(Proposal.id.desc())
    ).all()
    for proposal in same_text:
        if memories.wording_of(proposal) == wording:
            return proposal
    return None


def propose_change(
    tx: Tx,
    current: Memory,
    wording: Wording,
    author: str,
    reason: str,
    action: Action = Action.CORRECT,
    origin: Origin = NO_ORIGIN,
    *,
    even_if_rejected: bool = False,
) -> Proposal:
    """Propose a change to a memory, or return the earlier proposal of the same change.

    For a merge, `wording` is that of the memory that stays. `even_if_rejected` is for a caller
    who asks for the change and is told that it waits. What teamlore finds by itself is asked once.
    """
    visibility.require_editable(current)
    earlier = earlier_change(tx, current, wording, action)
    if earlier and earlier.status == ProposalStatus.PENDING:
        if wording.cites:
            # Update the citations, so that a reviewer approves it for the current files.
            earlier.cites = wording.cites
        return earlier
    if earlier and not even_if_rejected:
        return earlier
    proposal = add(
        tx,
        current.scope_id,
        wording,
        JobOptions(),
        author=author,
        reason=reason,
        candidate_type=UPDATE,
        confidence=_NEUTRAL_SCORE,
        stability=_NEUTRAL_SCORE,
        origin=origin,
        action=action,
    )
    set_target(tx, proposal, current)
    return proposal


def set_target(tx: Tx, proposal: Proposal, memory: Memory) -> None:
    """Set the memory, at its current version, as the proposal's target.

    The proposal may quote the target, or the memory under its own key. Both are recorded as its
    sources, so that purging either one purges the proposal too.
    """
    proposal.target_key = memory.key
    proposal.base_version = memory.version
    quoted = {memory.uuid}
    if key_holder := memories.find(tx, proposal.scope_id, proposal.key):
        quoted.add(key_holder.uuid)
    lineage.record(tx, proposal.uuid, quoted)


def recommend(content: str, confidence: float) -> Recommendation:
    if confidence < _MIN_CONFIDENCE_TO_RECOMMEND or risks.wording_risks(content):
        return Recommendation.REVIEW
    return Recommendation.PROMOTE


def add(
    tx: Tx,
    scope_id: int,
    wording: Wording,
    options: JobOptions,
    *,
    author: str,
    reason: str,
    candidate_type: str,
    confidence: float,
    stability: float,
    origin: Origin,
    action: Action | None = None,
) -> Proposal:
    """Store and index a pending proposal. `options` are for the job that embeds it."""
    proposal = Proposal(
        uuid=new_id(),
        scope_id=scope_id,
        author=author,
        key=wording.key,
        title=wording.title,
        content=wording.content,
        category=wording.category,
        tags=wording.tags,
        importance=wording.importance,
        fingerprint=fingerprint(wording.content),
        cites=wording.cites,
        details=wording.details,
        action=action,
        session_id=origin.session_id,
        checkpoint_id=origin.checkpoint_id,
        position=origin.position,
        source_event_ids=list(origin.event_ids),
        candidate_type=candidate_type,
        reason=reason,
        confidence=confidence,
        stability=stability,
        sensitivity=risks.sensitivity(wording.content),
        recommendation=recommend(wording.content, confidence),
    )
    tx.add(proposal)
    tx.flush()
    index.add(tx, scope_id, documents(proposal), options)
    return proposal


def documents(proposal: Proposal) -> list[index.Document]:
    """List what the search index holds for a proposal.

    Only one that would bring new text is indexed, and only while it is pending or rejected.
    """
    source = _INDEXED_AS.get(proposal.status)
    if source is None or proposal.action in (Action.DEACTIVATE, Action.MERGE):
        return []
    document = index.Document(
        source=source,
        source_id=proposal.id,
        text=memories.wording_of(proposal).searchable(),
        standing=Standing.PROPOSED,
        speaker=proposal.author,
        at=proposal.created_at,
        session_id=proposal.session_id,
        importance=proposal.importance,
    )
    return [document]
