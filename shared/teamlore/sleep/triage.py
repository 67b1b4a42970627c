"""Phase 2: move what has too little weight to the cold tier, and count what is in doubt."""

from sqlalchemy import or_

from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.entries import entries_of
from teamlore.memories.models import COLD, Memory, Trust
from teamlore.review import proposals
from teamlore.review.models import Action
from teamlore.sleep.models import ChangeKind
from teamlore.sleep.scoring import DOUBTED, IS_WARM
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned

_HARMFUL = "Feedback on it was mostly negative."


def triage(step: CycleStep) -> bool:
    options = step.options
    is_light, is_doubted = (
        Memory.weight < options.eviction_threshold,
        Memory.confidence < max(options.revision_threshold, DOUBTED),
    )
    batch = step.next_memories(IS_WARM, or_(is_light, is_doubted), most=100)
    for memory in batch:
        reason = _reason_to_evict(memory, options.eviction_threshold)
        if reason and memory.trust == Trust.REVIEWED:
            propose(step, memory, memories.wording_of(memory), reason, Action.DEACTIVATE)
        elif reason:
            memories.deactivate(step.tx, memory, status=COLD, author=AUTHOR, reason=reason)
            step.note(ChangeKind.EVICTED, reason, memory.id, version=memory.version)
        elif memory.confidence < options.revision_threshold:
            step.cycle.count("flagged")
    return bool(batch)


def _reason_to_evict(memory: Memory, threshold: float) -> str | None:
    is_kept = memory.details.hints.retention in ("important", "permanent")
    if is_pinned(memory) or is_kept or memory.graduated_at:
        return None
    if memory.details.metadata.get("_superseded") and len(entries_of(memory)) == 1:
        return "An agent added something that replaces it."
    if memory.weight >= threshold:
        return None
    if memory.confidence < DOUBTED and memory.negatives > memory.positives:
        return _HARMFUL
    # Briefings are not logged as use, so nothing that someone wrote goes for disuse alone.
    return "It is too little used." if memory.trust == Trust.DERIVED else None


def propose(
    step: CycleStep,
    memory: Memory,
    wording: memories.Wording,
    reason: str,
    action: Action,
    *sources: Memory,
) -> None:
    """Sleep never changes reviewed memory itself."""
    if proposals.earlier_change(step.tx, memory, wording, action) is None:
        proposal = proposals.propose_change(step.tx, memory, wording, AUTHOR, reason, action)
        lineage.record(step.tx, proposal.uuid, [each.uuid for each in sources])
        step.note(ChangeKind.PROPOSED, reason, memory.id, sources[0].id if sources else None)
