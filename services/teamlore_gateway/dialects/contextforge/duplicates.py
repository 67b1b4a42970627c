"""ContextForge's audit of memories that nearly repeat each other."""

from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.memories import store as memories
from teamlore.review import duplicates
from teamlore.review.duplicates import DuplicatePair
from teamlore.review.models import Action
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_REVIEWERS, operation
from teamlore_gateway.views import MemoryView, UnsavedUpdate, UpdateView

_OVERLAP_DECIMALS = 4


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
    # None if the two contradict each other, or if the duplicate is a copy of a note in the repo.
    update_candidate: UpdateView | UnsavedUpdate | None


class Duplicates(Shape):
    scanned: int
    duplicate_pairs: list[Pair]


@operation(Capability.READ, FOR_REVIEWERS, may_write=True)
def audit_memory_duplicates(call: Call, request: AuditDuplicates) -> Duplicates:
    """Find active memories that nearly repeat each other, among the newest scanLimit. It changes
    none; createUpdateCandidates files merges for review."""
    scope_ids = call.scope_ids(request)
    texts = duplicates.scan(call.tx, scope_ids, request.scan_limit)
    # End the transaction first, since comparing many memories is slow.
    call.commit()
    near_pairs = duplicates.closest_pairs(texts, request.min_overlap, request.limit)

    if request.create_update_candidates:
        call.start_writing()
        for scope_id in scope_ids:
            memories.lock_scope(call.tx, scope_id)
    views = []
    for near_pair in near_pairs:
        if pair := duplicates.load_pair(call.tx, near_pair):
            views.append(_pair_view(call, pair, save_proposal=request.create_update_candidates))
    return Duplicates(scanned=len(texts), duplicate_pairs=views)


def _pair_view(call: Call, pair: DuplicatePair, *, save_proposal: bool) -> Pair:
    merge: UpdateView | UnsavedUpdate | None
    if not pair.can_merge():
        merge = None
    elif save_proposal:
        proposal = duplicates.propose_merge(call.tx, pair, call.principal.name)
        merge = UpdateView.of(call.tx, proposal)
    else:
        merge = UnsavedUpdate(
            action=Action.MERGE,
            target_memory_key=pair.duplicate.key,
            proposed_key=pair.survivor.key,
            proposed_content=pair.survivor.content,
            reason=duplicates.MERGE_REASON,
        )
    return Pair(
        survivor=MemoryView.of(call.tx, pair.survivor),
        duplicate=MemoryView.of(call.tx, pair.duplicate),
        overlap=round(pair.overlap, _OVERLAP_DECIMALS),
        differing_words=pair.differing_words(),
        update_candidate=merge,
    )
