"""Decide proposals. Callers hold `memories.lock_scope`, and have read the proposal under it."""

from dataclasses import replace

from teamlore.access.principal import Capability, Principal
from teamlore.common.text import difference, shorten
from teamlore.db.database import Tx
from teamlore.errors import Conflict, Forbidden, InvalidRequest
from teamlore.memories import store as memories
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion, Trust
from teamlore.memories.store import Wording
from teamlore.review import audit, proposals, risks
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus
from teamlore.search import index
from teamlore.search.models import Source


def trust_of(by: Principal) -> Trust:
    return Trust.REVIEWED if by.can(Capability.REVIEW) else Trust.ASSERTED


def promote(
    tx: Tx,
    proposal: Proposal,
    wording: Wording,
    by: Principal,
    *,
    reason: str | None = None,
    allow_warnings: bool = False,
    allow_status_override: bool = False,
) -> Memory:
    """Store a candidate under the wording's key, leaving any memory that it resembles."""
    if not allow_status_override:
        _require_pending(proposal)
    elif proposal.status != ProposalStatus.PENDING:
        by.require(Capability.REVIEW)
    if proposal.candidate_type == UPDATE:
        return apply(tx, proposal, wording, by, reason=reason)
    for key in filter(None, (wording.key, proposal.target_key)):
        _require_right(by, memories.find(tx, proposal.scope_id, key))
    if wording.key == key_from_content(proposal.content):
        # A generated key would keep the words that an edit took out.
        wording = replace(wording, key=key_from_content(wording.content))
    warnings = risks.promotion_warnings(tx, proposal, wording)
    if warnings and not allow_warnings:
        raise Conflict(
            f"The candidate has warnings: {', '.join(warnings)}. "
            "Pass allowWarnings to promote it all the same.",
            code="candidate_has_warnings",
        )
    return accept(tx, proposal, wording, by, reason)


def accept(
    tx: Tx, proposal: Proposal, wording: Wording, by: Principal, reason: str | None
) -> Memory:
    said = audit.sources(tx, proposal)
    memory = memories.write(
        tx,
        proposal.scope_id,
        wording,
        trust=trust_of(by),
        author=by.name,
        reason=reason,
        proposal_uuid=proposal.uuid,
        true_since=said[0].created_at if said else None,
    )
    proposal.memory_id = memory.id
    _decide(tx, proposal, ProposalStatus.PROMOTED, by, reason)
    return memory


def changed_wording(proposal: Proposal, target: Memory) -> Wording:
    """What the memory would say. A new fact that replaces it takes over its key and labels."""
    held = memories.wording_of(target)
    if proposal.action == Action.ADD_NOTE:
        return replace(held, content=f"{held.content}\n\nCorrection: {proposal.content}")
    if proposal.candidate_type != UPDATE:
        return replace(held, content=proposal.content, cites=proposal.cites)
    return memories.wording_of(proposal)


def target_of(tx: Tx, proposal: Proposal) -> Memory:
    key = proposal.target_key or proposal.key
    if target := memories.find(tx, proposal.scope_id, key):
        return target
    raise memories.unknown_memory(key)


def apply(
    tx: Tx,
    proposal: Proposal,
    wording: Wording,
    by: Principal,
    *,
    reason: str | None = None,
    base_version: int | None = None,
) -> Memory:
    """Make the change, and return the memory changed. In a merge, `wording.key` stays."""
    _require_pending(proposal)
    target = target_of(tx, proposal)
    _require_right(by, target)
    if (base := base_version or proposal.base_version) != target.version:
        raise Conflict(
            f"This change was written against version {base} of {target.key!r}, which is now at "
            f"version {target.version}:\n{shorten(moved_since(tx, target, base), 4_000)}",
            code="base_version_moved",
        )
    why = reason or proposal.reason
    successor = None
    if proposal.action == Action.MERGE:
        successor = memories.find(tx, target.scope_id, wording.key)
        if successor is None or successor is target or successor.status != ACTIVE:
            raise InvalidRequest(f"{wording.key!r} is no other active memory to merge into.")
        if (
            wording.key == proposal.key
            and successor.content != proposal.content
            and not base_version
        ):
            raise Conflict(
                f"{successor.key!r}, which would stay, has changed since the merge was proposed:\n"
                + shorten(difference(proposal.content, successor.content), 4_000),
                code="base_version_moved",
            )
        if wording.key == proposal.key and wording != memories.wording_of(proposal):
            _require_right(by, successor)
            memories.write(
                tx, target.scope_id, wording, trust=trust_of(by), author=by.name, reason=why
            )
    elif proposal.action != Action.DEACTIVATE:
        if wording.key == target.key:
            return accept(tx, proposal, wording, by, why)
        if memories.find(tx, target.scope_id, wording.key):
            raise Conflict(f"The key {wording.key!r} is taken.", code="key_taken")
        successor = accept(tx, proposal, wording, by, why)
        memories.deactivate(tx, target, successor=successor, author=by.name, reason=why)
        return successor
    memories.deactivate(tx, target, successor=successor, author=by.name, reason=why)
    proposal.memory_id = target.id
    _decide(tx, proposal, ProposalStatus.PROMOTED, by, reason)
    return target


def moved_since(tx: Tx, memory: Memory, version: int | None) -> str:
    base = tx.get(MemoryVersion, (memory.id, version or 0))
    shown = ("title", "category", "tags", "importance", "status", "trust")
    old, new = (
        "\n".join(
            [row.content, *(f"{name}: {getattr(row, name)}" for name in shown)] if row else []
        )
        for row in (base, memory)
    )
    return difference(old, new)


def decline(
    tx: Tx, proposal: Proposal, status: ProposalStatus, by: Principal, reason: str | None
) -> None:
    _require_pending(proposal)
    # Or an agent could keep a doubt about reviewed memory from its reviewers.
    if proposal.target_key:
        _require_right(by, memories.find(tx, proposal.scope_id, proposal.target_key))
    _decide(tx, proposal, status, by, reason)


def _require_right(by: Principal, memory: Memory | None) -> None:
    if memory and not proposals.may_change(by, memory):
        raise Forbidden(
            f"The memory {memory.key!r} is reviewed, so only a reviewer can decide this.",
            code="review_required",
        )


def _require_pending(proposal: Proposal) -> None:
    if proposal.status != ProposalStatus.PENDING:
        raise Conflict(
            f"It is already {proposal.status}, by {proposal.reviewer}.",
            code="candidate_not_pending",
        )


def _decide(
    tx: Tx, proposal: Proposal, status: ProposalStatus, by: Principal, reason: str | None
) -> None:
    for document in proposals.documents(proposal):
        index.remove(tx, proposal.scope_id, Source(document.source), proposal.id)
    proposal.status, proposal.reviewer, proposal.review_reason = status, by.name, reason
    proposal.reviewed_at = tx.now()
    index.add(tx, proposal.scope_id, proposals.documents(proposal))
