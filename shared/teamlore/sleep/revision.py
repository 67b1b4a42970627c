"""The revising phase: have a model rewrite the memories with low confidence, one at a time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import func

from teamlore.common.text import one_line
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, SleepProgress, Trust
from teamlore.providers.structured import StructuredPrompt
from teamlore.review.models import Action
from teamlore.review.risks import reads_as_an_order
from teamlore.search import keyword
from teamlore.search.models import Source
from teamlore.sleep.models import ChangeKind, Tally
from teamlore.sleep.steps import AUTHOR, CycleStep, ModelRequest, is_pinned
from teamlore.tiers import feedback, warm

_MAX_ASKED_PER_CYCLE = 50
# A longer memory would not fit in the reply.
_MAX_CONTENT_CHARS = 4_000
_MAX_RELATED = 5
_MAX_RELATED_CHARS = 600
# Added to a memory's confidence when it is checked and not changed.
_CONFIDENCE_GAIN = 0.1


class Revision(BaseModel):
    action: Literal["none", "augment", "correct", "merge", "compress"]
    content: str = ""
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5


_PROMPT = StructuredPrompt(
    "You check a memory that is in doubt, against related ones. Reply with one JSON object: "
    '{"action": "none", "augment", "correct", "merge" or "compress", "content": the whole new text '
    'unless the action is none, "confidence": 0 to 1}. Add nothing that the memories do not say.',
    Revision,
)


def ask_for_revision(step: CycleStep) -> ModelRequest | None:
    """Prepare a request to revise the low-confidence memory that has the highest weight."""
    if step.cycle.count_of(Tally.ASKED) >= _MAX_ASKED_PER_CYCLE:
        return None
    now = step.tx.now()
    doubted = _next_to_revise(step, now)
    if doubted is None:
        return None

    related = _related_memories(step, doubted, now)
    lines = [f"In doubt, from {doubted.updated_at:%Y-%m-%d}: {doubted.content}"]
    for memory in related:
        text = one_line(memory.content, _MAX_RELATED_CHARS)
        lines.append(f"Related, from {memory.updated_at:%Y-%m-%d}: {text}")
    return ModelRequest(_PROMPT, "\n".join(lines), use=partial(_use_revision, doubted, related))


def _next_to_revise(step: CycleStep, now: datetime) -> Memory | None:
    return step.tx.scalar(
        warm.in_scope(step.scope_id, now)
        .where(
            Memory.revised_at.is_(None),
            Memory.confidence < step.options.revision_threshold,
            func.length(Memory.content) <= _MAX_CONTENT_CHARS,
        )
        .order_by(Memory.weight.desc(), Memory.id)
        .limit(1)
    )


def _related_memories(step: CycleStep, doubted: Memory, now: datetime) -> Sequence[Memory]:
    # One extra, because the memory itself is among the results.
    nearest_ids = keyword.best_items(
        step.tx, step.scope_id, Source.MEMORY, doubted.content, _MAX_RELATED + 1
    )
    return step.tx.scalars(
        warm.in_scope(step.scope_id, now)
        .where(Memory.id.in_(nearest_ids), Memory.id != doubted.id)
        .order_by(Memory.id)
    ).all()


def _use_revision(
    shown: Memory, related: Sequence[Memory], step: CycleStep, revision: Revision
) -> bool:
    """Apply the model's answer. Return True, since more memories may need revising."""
    step.cycle.add_to_count(Tally.ASKED)
    memory = step.tx.get(Memory, shown.id)
    # It may have been changed or purged while the model was answering.
    if memory is not None and memory.version == shown.version:
        memory.revised_at = step.tx.now()
        _revise(step, memory, revision, related)
    return True


def _revise(step: CycleStep, memory: Memory, revision: Revision, related: Sequence[Memory]) -> None:
    content = revision.content.strip()
    changes_nothing = revision.action == "none" or content in ("", memory.content)
    if changes_nothing or is_pinned(memory) or reads_as_an_order(content):
        memory.confidence = feedback.clamp(memory.confidence + _CONFIDENCE_GAIN)
        return

    wording = replace(memories.wording_of(memory), content=content)
    reason = f"It was in doubt, and a model chose to {revision.action} it."
    if memory.trust == Trust.REVIEWED:
        step.propose(memory, wording, reason, Action.CORRECT, related)
        return

    memories.write(
        step.tx, memory.scope_id, wording, trust=Trust.DERIVED, author=AUTHOR, reason=reason
    )
    memory.confidence = revision.confidence
    memory.examined = SleepProgress.COMPARED
    new_version = lineage.of_version(memory.uuid, memory.version)
    lineage.record(step.tx, new_version, [source.uuid for source in related])
    step.record_change(ChangeKind.REVISED, reason, memory.id, version=memory.version)
