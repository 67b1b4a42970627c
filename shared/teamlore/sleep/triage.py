"""The triage phase: move low-weight memories to the cold tier, and count low-confidence ones."""

from teamlore.memories import store as memories
from teamlore.memories.entries import entries_of
from teamlore.memories.models import COLD, Memory, Trust
from teamlore.review.models import Action
from teamlore.sleep.models import ChangeKind, Tally
from teamlore.sleep.scoring import DOUBTED_BELOW
from teamlore.sleep.steps import AUTHOR, CycleStep, is_pinned
from teamlore.tiers import warm

_MEMORIES_PER_STEP = 100
_PROTECTING_RETENTIONS = ("important", "permanent")


def triage(step: CycleStep) -> bool:
    """Evict or flag the next batch of warm memories with a low weight or a low confidence."""
    options = step.options
    has_low_weight = Memory.weight < options.eviction_threshold
    has_low_confidence = Memory.confidence < max(options.revision_threshold, DOUBTED_BELOW)
    batch = step.next_memories(
        warm.condition(step.tx.now()), has_low_weight | has_low_confidence, limit=_MEMORIES_PER_STEP
    )
    for memory in batch:
        if reason := _reason_to_evict(memory, options.eviction_threshold):
            _evict(step, memory, reason)
        elif memory.confidence < options.revision_threshold:
            step.cycle.add_to_count(Tally.FLAGGED)
    return bool(batch)


def _reason_to_evict(memory: Memory, eviction_threshold: float) -> str | None:
    if _is_protected(memory):
        return None
    # In a memory with several entries, the others may still hold.
    if warm.is_marked_superseded(memory) and len(entries_of(memory)) == 1:
        return warm.SUPERSEDED_REASON
    if memory.weight >= eviction_threshold:
        return None
    if memory.confidence < DOUBTED_BELOW and memory.negatives > memory.positives:
        return "Feedback on it was mostly negative."
    # Not every use is logged, so what someone wrote is never evicted for disuse alone.
    # Nor is a lesson, which may wait for months until its file is edited or its command fails.
    if memory.trust == Trust.DERIVED and memory.details.lesson is None:
        return "It is too little used."
    return None


def _is_protected(memory: Memory) -> bool:
    return (
        is_pinned(memory)
        or memory.details.hints.retention in _PROTECTING_RETENTIONS
        or memory.graduated_at is not None
    )


def _evict(step: CycleStep, memory: Memory, reason: str) -> None:
    if memory.trust == Trust.REVIEWED:
        step.propose(memory, memories.wording_of(memory), reason, Action.DEACTIVATE)
    else:
        memories.deactivate(step.tx, memory, status=COLD, author=AUTHOR, reason=reason)
        step.record_change(ChangeKind.EVICTED, reason, memory.id, version=memory.version)
