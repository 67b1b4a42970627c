"""Proposed changes to existing memories, and the audit that finds duplicates."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.overlap import near_pairs, words_of
from teamlore.common.shapes import Shape
from teamlore.common.tokens import plain_words
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review import decisions, proposals
from teamlore.review.models import Action, Proposal, ProposalStatus
from teamlore_gateway.arguments import Count, Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.candidates import locked_proposal
from teamlore_gateway.operations.memories import WordingArguments
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import REVIEWER, operation
from teamlore_gateway.views import MemoryView, UnsavedUpdate, UpdateView

_IS_UPDATE = Proposal.action.is_not(None)


class ListUpdates(Paged):
    status: Literal["pending", "applied", "rejected", "skipped"] | None = None
    action: Action | None = None


@operation(Capability.READ, REVIEWER)
def list_memory_update_candidates(
    call: Call, request: ListUpdates
) -> list[UpdateView] | Page[UpdateView]:
    """List proposals to correct, merge or deactivate a memory, newest first."""
    status = ProposalStatus.PROMOTED if request.status == "applied" else request.status
    filters = {"status": status, "action": request.action}
    found = select(Proposal).where(Proposal.scope_id.in_(call.scope_ids(request)), _IS_UPDATE)
    return paginate(
        call.tx,
        request,
        "memory_update_candidates",
        found.filter_by(**{name: value for name, value in filters.items() if value}),
        lambda row: UpdateView.of(call.tx, row),
        by=Proposal.id,
        descending=True,
    )


class SkipUpdate(Scoped):
    candidate_id: Name
    reason: Text | None = None


class ApplyUpdate(SkipUpdate, WordingArguments):
    merge_target_key: Name | None = Field(None, description="Of a merge: the memory that stays.")
    base_version: Count | None = Field(None, description="The version you saw, if it has moved.")


class Applied(Shape):
    candidate: UpdateView
    memory: MemoryView


@operation(Capability.WRITE, REVIEWER)
def apply_memory_update_candidate(call: Call, request: ApplyUpdate) -> Applied:
    """Make a proposed change, reworded if you like. Refused, with the difference, if the memory has
    changed since it was proposed."""
    proposal, tx = _locked(call, request), call.tx
    wording = request.over(decisions.changed_wording(proposal, decisions.target_of(tx, proposal)))
    if proposal.action == Action.MERGE and request.merge_target_key:
        wording = replace(wording, key=request.merge_target_key)
    memory = decisions.apply(
        tx,
        proposal,
        wording,
        call.principal,
        reason=request.reason,
        base_version=request.base_version,
    )
    return Applied(candidate=UpdateView.of(tx, proposal), memory=MemoryView.of(tx, memory))


class RejectUpdate(SkipUpdate):
    reason: Text


@operation(Capability.WRITE, REVIEWER)
def reject_memory_update_candidate(call: Call, request: RejectUpdate) -> UpdateView:
    """Reject a proposed change. It is not proposed again."""
    return _declined(call, request, ProposalStatus.REJECTED)


@operation(Capability.WRITE, REVIEWER)
def skip_memory_update_candidate(call: Call, request: SkipUpdate) -> UpdateView:
    """Set a proposed change aside without judging it. It may be proposed again."""
    return _declined(call, request, ProposalStatus.SKIPPED)


def _declined(call: Call, request: SkipUpdate, status: ProposalStatus) -> UpdateView:
    proposal = _locked(call, request)
    decisions.decline(call.tx, proposal, status, call.principal, request.reason)
    return UpdateView.of(call.tx, proposal)


def _locked(call: Call, request: SkipUpdate) -> Proposal:
    return locked_proposal(call, request, (Proposal.uuid == request.candidate_id) & _IS_UPDATE)


class AuditDuplicates(Scoped):
    min_overlap: Annotated[float, Field(gt=0, le=1)] = 0.82
    scan_limit: Annotated[int, Field(ge=1, le=1_000_000)] = 250
    limit: Annotated[int, Field(ge=1, le=10_000)] = 20
    create_update_candidates: bool = False


class Pair(Shape):
    survivor: MemoryView
    duplicate: MemoryView
    overlap: float
    differing_words: list[str]
    update_candidate: UpdateView | UnsavedUpdate | None


class Duplicates(Shape):
    scanned: int
    duplicate_pairs: list[Pair]


@operation(Capability.READ, REVIEWER, may_write=True)
def audit_memory_duplicates(call: Call, request: AuditDuplicates) -> Duplicates:
    """Find active memories that nearly repeat each other, among the newest scanLimit. It changes
    none; createUpdateCandidates files merges for review."""
    active = select(Memory.id, Memory.content).filter_by(status=ACTIVE)
    active = active.where(Memory.scope_id.in_(call.scope_ids(request)))
    rows = call.tx.execute(active.order_by(Memory.id.desc()).limit(request.scan_limit)).all()
    call.commit()
    words = [words_of(content) for _, content in rows]
    closest = sorted(near_pairs(words, request.min_overlap), key=lambda pair: -pair[2])
    if request.create_update_candidates:
        call.start_writing()
        for scope_id in call.scope_ids(request):
            memories.lock_scope(call.tx, scope_id)
    pairs = []
    for one, other, overlap in closest[: request.limit]:
        both = select(Memory).where(Memory.id.in_([rows[one].id, rows[other].id]))
        # One may have gone meanwhile.
        if len(found := call.tx.scalars(both.filter_by(status=ACTIVE)).all()) == 2:
            duplicate, survivor = sorted(found, key=_claim_to_stay)
            pair = Pair(
                survivor=MemoryView.of(call.tx, survivor),
                duplicate=MemoryView.of(call.tx, duplicate),
                overlap=round(overlap, 4),
                differing_words=sorted(
                    {*plain_words(survivor.content)} ^ {*plain_words(duplicate.content)}
                ),
                update_candidate=_merge(
                    call, duplicate, survivor, request.create_update_candidates
                ),
            )
            pairs.append(pair)
    return Duplicates(scanned=len(rows), duplicate_pairs=pairs)


def _claim_to_stay(memory: Memory) -> tuple[object, ...]:
    return memory.trust == Trust.REVIEWED, memory.importance, memory.updated_at, memory.id


def _merge(
    call: Call, duplicate: Memory, survivor: Memory, save: bool
) -> UpdateView | UnsavedUpdate | None:
    """None for two that share their words and say the opposite."""
    if (
        relate(Statement.of(duplicate.content), Statement.of(survivor.content)).kind
        is RelationKind.CONFLICT
    ):
        return None
    wording, why = memories.wording_of(survivor), "It nearly repeats another memory."
    if save:
        author = call.principal.name
        saved = proposals.propose_change(call.tx, duplicate, wording, author, why, Action.MERGE)
        return UpdateView.of(call.tx, saved)
    return UnsavedUpdate(
        action=Action.MERGE,
        target_memory_key=duplicate.key,
        proposed_key=survivor.key,
        proposed_content=survivor.content,
        reason=why,
    )
