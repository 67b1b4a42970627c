"""Make proposals. Callers hold `memories.lock_scope`."""

from typing import Any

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
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus
from teamlore.search import index
from teamlore.search.models import Source, Standing

_NEEDS_A_REVIEWER = "A change to reviewed memory needs a reviewer."


def may_change(by: Principal, memory: Versioned | None) -> bool:
    return memory is None or memory.trust != Trust.REVIEWED or by.can(Capability.REVIEW)


def remember(
    tx: Tx,
    scope_id: int,
    wording: Wording,
    by: Principal,
    *,
    trust: Trust = Trust.ASSERTED,
    reason: str | None = None,
) -> tuple[Memory, Proposal | None]:
    """Write a memory. A change to a reviewed one becomes a proposal, unless a reviewer makes it."""
    current = memories.find(tx, scope_id, wording.key)
    if current and current.trust == Trust.REVIEWED:
        if not (may_change(by, current) or wording.restates(current)):
            why = reason or _NEEDS_A_REVIEWER
            return current, propose_change(tx, current, wording, by.name, why)
        trust = Trust.REVIEWED
    return memories.write(tx, scope_id, wording, trust=trust, author=by.name, reason=reason), None


def deactivate(
    tx: Tx, memory: Memory, by: Principal, reason: str | None, successor: Memory | None = None
) -> Proposal | None:
    """Returns a proposal instead, if it takes a reviewer."""
    if may_change(by, memory):
        memories.deactivate(tx, memory, successor=successor, author=by.name, reason=reason)
        return None
    wording, why = memories.wording_of(memory), reason or _NEEDS_A_REVIEWER
    return propose_change(tx, memory, wording, by.name, why, Action.DEACTIVATE)


def earlier_change(
    tx: Tx, current: Memory, wording: Wording, action: Action = Action.CORRECT
) -> Proposal | None:
    """The same change to the same version, which may have been rejected."""
    same = select(Proposal).filter_by(
        scope_id=current.scope_id,
        fingerprint=fingerprint(wording.content),
        action=action,
        target_key=current.key,
        base_version=current.version,
    )
    found = tx.scalars(same.where(Proposal.status != ProposalStatus.SKIPPED))
    return next((each for each in found.all() if memories.wording_of(each) == wording), None)


def propose_change(
    tx: Tx,
    current: Memory,
    wording: Wording,
    author: str,
    reason: str,
    action: Action = Action.CORRECT,
    **origin: Any,
) -> Proposal:
    """For a merge, `wording` is the memory that stays."""
    visibility.require_editable(current)
    if earlier := earlier_change(tx, current, wording, action):
        if earlier.status == ProposalStatus.PENDING and wording.cites:
            # A reviewer approves it against the files as they are now.
            earlier.cites = wording.cites
        return earlier
    scores = {"confidence": 0.5, "stability": 0.5, "source_event_ids": []}
    about = {"author": author, "reason": reason, "candidate_type": UPDATE, "action": action}
    proposal = add(tx, current.scope_id, wording, JobOptions(), **scores | about | origin)
    target(tx, proposal, current)
    return proposal


def target(tx: Tx, proposal: Proposal, memory: Memory) -> None:
    proposal.target_key, proposal.base_version = memory.key, memory.version
    other = memories.find(tx, proposal.scope_id, proposal.key)
    lineage.record(tx, proposal.uuid, {each.uuid for each in (memory, other) if each})


def recommendation(content: str, confidence: float) -> str:
    return "review" if confidence < 0.7 or risks.wording_risks(content) else "promote"


def add(tx: Tx, scope_id: int, wording: Wording, options: JobOptions, **origin: Any) -> Proposal:
    is_sensitive = risks.SENSITIVE.intersection(risks.wording_risks(wording.content))
    proposal = Proposal(
        **vars(wording),
        **origin,
        uuid=new_id(),
        scope_id=scope_id,
        fingerprint=fingerprint(wording.content),
        sensitivity="high" if is_sensitive else "low",
        recommendation=recommendation(wording.content, origin["confidence"]),
    )
    tx.add(proposal)
    tx.flush()
    index.add(tx, scope_id, documents(proposal), options)
    return proposal


def documents(proposal: Proposal) -> list[index.Document]:
    """Only what would bring new text is indexed, and only while pending or rejected."""
    sources = {ProposalStatus.PENDING: Source.CANDIDATE, ProposalStatus.REJECTED: Source.REJECTED}
    source = sources.get(ProposalStatus(proposal.status))
    if source is None or proposal.action in (Action.DEACTIVATE, Action.MERGE):
        return []
    about = proposal.author, proposal.created_at, proposal.session_id, proposal.importance
    text = memories.wording_of(proposal).searchable()
    return [index.Document(source, proposal.id, text, Standing.PROPOSED, *about)]
