"""Decide proposals. Callers hold `memories.lock_scope`, and have read the proposal under it."""

from dataclasses import replace

from teamlore.access.principal import Capability, Principal
from teamlore.common.text import difference, shorten
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.errors import Conflict, Forbidden, InvalidRequest
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import Memory, MemoryVersion, Trust, Versioned
from teamlore.memories.store import Wording
from teamlore.review import audit, proposals, risks
from teamlore.review.models import NOTE_LABEL, UPDATE, Action, Proposal, ProposalStatus
from teamlore.search import index
from teamlore.search.models import Source

_MAX_DIFFERENCE_CHARS = 4_000


def trust_of(by: Principal) -> Trust:
    """Return the trust of what this principal approves."""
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
    """Store a candidate under the wording's key. Similar memories under other keys are kept."""
    if not allow_status_override:
        _require_pending(proposal)
    elif proposal.status != ProposalStatus.PENDING:
        by.require(Capability.REVIEW)
    if proposal.candidate_type == UPDATE:
        return apply(tx, proposal, wording, by, reason=reason)

    _require_may_change(by, memories.find(tx, proposal.scope_id, wording.key))
    _require_may_change_target(tx, proposal, by)
    wording = with_fitting_key(proposal, wording)
    warnings = risks.promotion_warnings(tx, proposal, wording)
    if warnings and not allow_warnings:
        raise Conflict(
            f"The candidate has warnings: {', '.join(warnings)}. "
            "Pass allowWarnings to promote it all the same.",
            code="candidate_has_warnings",
        )
    return accept(tx, proposal, wording, by, reason)


def with_fitting_key(proposal: Proposal, wording: Wording) -> Wording:
    """If the key was generated from the proposal's text, generate it again from the edited text."""
    package = proposal.details.package
    if wording.key != key_from_content(proposal.content, package):
        return wording
    return replace(wording, key=key_from_content(wording.content, package))


def accept(
    tx: Tx,
    proposal: Proposal,
    wording: Wording,
    by: Principal,
    reason: str | None,
    *,
    trust: Trust | None = None,
) -> Memory:
    """Write the wording, and mark the proposal as promoted. The caller has made every check."""
    turns = audit.sources(tx, proposal)
    memory = memories.write(
        tx,
        proposal.scope_id,
        wording,
        trust=trust or trust_of(by),
        author=by.name,
        reason=reason,
        proposal_uuid=proposal.uuid,
        true_since=turns[0].created_at if turns else None,
    )
    proposal.memory_id = memory.id
    _record_decision(tx, proposal, ProposalStatus.PROMOTED, by, reason)
    return memory


def decline(
    tx: Tx, proposal: Proposal, status: ProposalStatus, by: Principal, reason: str | None
) -> None:
    """Mark a pending proposal as rejected or skipped."""
    _require_pending(proposal)
    # Otherwise an agent could reject a change to reviewed memory before a reviewer sees it.
    _require_may_change_target(tx, proposal, by)
    _record_decision(tx, proposal, status, by, reason)


def target_of(tx: Tx, proposal: Proposal) -> Memory:
    """Return the memory that a proposal would change."""
    key = proposal.target_key or proposal.key
    if target := memories.find(tx, proposal.scope_id, key):
        return target
    raise memories.unknown_memory(key)


def changed_wording(proposal: Proposal, target: Memory) -> Wording:
    """Return the target's new wording. A new fact keeps the target's key and labels."""
    current = memories.wording_of(target)
    if proposal.action == Action.ADD_NOTE:
        return replace(current, content=current.content + NOTE_LABEL + proposal.content)
    if proposal.candidate_type != UPDATE:
        reworded = current.with_content(proposal.content)
        return replace(reworded, cites=proposal.cites or reworded.cites)
    return memories.wording_of(proposal)


def apply(
    tx: Tx,
    proposal: Proposal,
    wording: Wording,
    by: Principal,
    *,
    reason: str | None = None,
    base_version: int | None = None,
) -> Memory:
    """Make a proposed change, and return the memory that it changed.

    In a merge, `wording` is that of the memory that stays. `base_version` says that the caller has
    seen this version of the target, and accepts what changed after the proposal was made.
    """
    _require_pending(proposal)
    target = target_of(tx, proposal)
    _require_may_change(by, target)
    _require_version(tx, target, base_version or proposal.base_version)
    version_reason = reason or proposal.reason
    if proposal.action not in (Action.MERGE, Action.DEACTIVATE):
        return _reword(tx, proposal, target, wording, by, version_reason)

    survivor = None
    if proposal.action == Action.MERGE:
        survivor = _find_survivor(tx, target, wording.key)
        # These steps apply only to the proposed survivor, and not to another that the caller names.
        if survivor.key == proposal.key:
            if not base_version:
                _require_unchanged_survivor(proposal, survivor)
            if wording != memories.wording_of(proposal):
                _edit_survivor(tx, survivor, wording, by, version_reason)
    memories.deactivate(tx, target, successor=survivor, author=by.name, reason=version_reason)
    proposal.memory_id = target.id
    _record_decision(tx, proposal, ProposalStatus.PROMOTED, by, reason)
    return target


def _reword(
    tx: Tx, proposal: Proposal, target: Memory, wording: Wording, by: Principal, reason: str
) -> Memory:
    """Write a new version of the target. If the key differs, replace it with a new memory."""
    if wording.key == target.key:
        return accept(tx, proposal, wording, by, reason)
    if memories.find(tx, target.scope_id, wording.key):
        raise Conflict(f"The key {wording.key!r} is taken.", code="key_taken")
    successor = accept(tx, proposal, wording, by, reason)
    memories.deactivate(tx, target, successor=successor, author=by.name, reason=reason)
    return successor


def _find_survivor(tx: Tx, duplicate: Memory, key: str) -> Memory:
    survivor = memories.find(tx, duplicate.scope_id, key)
    if survivor is None or survivor is duplicate or not visibility.is_current(survivor, utc_now()):
        raise InvalidRequest(f"{key!r} is no other active memory to merge into.")
    return survivor


def _edit_survivor(tx: Tx, survivor: Memory, wording: Wording, by: Principal, reason: str) -> None:
    _require_may_change(by, survivor)
    trust = trust_of(by)
    memories.write(tx, survivor.scope_id, wording, trust=trust, author=by.name, reason=reason)


def changes_since(tx: Tx, memory: Memory, version: int | None) -> str:
    """Show, as a diff, how a memory's text and labels have changed since one of its versions."""
    base = tx.get(MemoryVersion, (memory.id, version)) if version else None
    return difference(_as_text(base) if base else "", _as_text(memory))


def _as_text(row: Versioned) -> str:
    lines = [
        row.content,
        f"title: {row.title}",
        f"category: {row.category}",
        f"tags: {row.tags}",
        f"importance: {row.importance}",
        f"status: {row.status}",
        f"trust: {row.trust}",
    ]
    return "\n".join(lines)


def _require_version(tx: Tx, target: Memory, base_version: int | None) -> None:
    if base_version != target.version:
        changes = shorten(changes_since(tx, target, base_version), _MAX_DIFFERENCE_CHARS)
        raise Conflict(
            f"This change was written against version {base_version} of {target.key!r}, "
            f"which is now at version {target.version}:\n{changes}",
            code="base_version_moved",
        )


def _require_unchanged_survivor(merge: Proposal, survivor: Memory) -> None:
    if survivor.content != merge.content:
        changes = shorten(difference(merge.content, survivor.content), _MAX_DIFFERENCE_CHARS)
        raise Conflict(
            f"{survivor.key!r}, which would stay, has changed since the merge was proposed:\n"
            + changes,
            code="base_version_moved",
        )


def _require_may_change(by: Principal, memory: Memory | None) -> None:
    if memory and not proposals.may_change(by, memory):
        raise Forbidden(
            f"The memory {memory.key!r} is reviewed, so only a reviewer can decide this.",
            code="review_required",
        )


def _require_may_change_target(tx: Tx, proposal: Proposal, by: Principal) -> None:
    if proposal.target_key:
        _require_may_change(by, memories.find(tx, proposal.scope_id, proposal.target_key))


def _require_pending(proposal: Proposal) -> None:
    if proposal.status != ProposalStatus.PENDING:
        raise Conflict(
            f"It is already {proposal.status}, by {proposal.reviewer}.",
            code="candidate_not_pending",
        )


def _record_decision(
    tx: Tx, proposal: Proposal, status: ProposalStatus, by: Principal, reason: str | None
) -> None:
    # How a proposal is indexed depends on its status, so remove it now and add it again below.
    for document in proposals.documents(proposal):
        index.remove(tx, proposal.scope_id, Source(document.source), proposal.id)
    proposal.status = status
    proposal.reviewer = by.name
    proposal.review_reason = reason
    proposal.reviewed_at = tx.now()
    index.add(tx, proposal.scope_id, proposals.documents(proposal))
