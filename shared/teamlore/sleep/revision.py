"""Phase 3, with a model: rewrite the memories that are in doubt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from teamlore.common.text import one_line
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, SleepProgress, Trust
from teamlore.providers.structured import StructuredPrompt
from teamlore.review.models import Action
from teamlore.review.risks import reads_as_an_order
from teamlore.search import keyword
from teamlore.search.models import Source
from teamlore.sleep.models import ChangeKind
from teamlore.sleep.scoring import IS_WARM
from teamlore.sleep.steps import AUTHOR, Ask, CycleStep, is_pinned
from teamlore.sleep.triage import propose
from teamlore.tiers.feedback import bounded

_MOST_REVISED, _RELATED = 50, 5
# A longer one would not fit in the reply.
_LONGEST = 4_000


class Revision(BaseModel):
    action: Literal["none", "augment", "correct", "merge", "compress"]
    content: str = ""
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5


QUESTION = StructuredPrompt(
    "You check a memory that is in doubt, against related ones. Reply with one JSON object: "
    '{"action": "none", "augment", "correct", "merge" or "compress", "content": the whole new text '
    'unless the action is none, "confidence": 0 to 1}. Add nothing that the memories do not say.',
    Revision,
)


def ask(step: CycleStep) -> Ask | None:
    tx, cycle = step.tx, step.cycle
    own = select(Memory).where(Memory.scope_id == cycle.scope_id, IS_WARM)
    doubted = own.filter_by(revised_at=None).where(
        Memory.confidence < step.options.revision_threshold
    )
    weightiest = doubted.where(func.length(Memory.content) <= _LONGEST).order_by(
        Memory.weight.desc(), Memory.id
    )
    if cycle.counted("asked") >= _MOST_REVISED or not (memory := tx.scalar(weightiest.limit(1))):
        return None
    nearest = keyword.best_items(tx, cycle.scope_id, Source.MEMORY, memory.content, _RELATED + 1)
    related = tx.scalars(
        own.where(Memory.id.in_(nearest), Memory.id != memory.id).order_by("id")
    ).all()
    lines = [f"In doubt, from {memory.updated_at:%Y-%m-%d}: {memory.content}"]
    lines += (
        f"Related, from {each.updated_at:%Y-%m-%d}: {one_line(each.content, 600)}"
        for each in related
    )
    return Ask(QUESTION, "\n".join(lines), partial(_use, memory, related))


def _use(seen: Memory, related: Sequence[Memory], step: CycleStep, revision: Revision) -> bool:
    step.cycle.count("asked")
    memory = step.tx.get(Memory, seen.id)
    if memory is None or memory.version != seen.version:
        return True
    memory.revised_at, text = step.tx.now(), revision.content.strip()
    wording = replace(memories.wording_of(memory), content=text)
    why = f"It was in doubt, and a model chose to {revision.action} it."
    if (
        revision.action == "none"
        or text in ("", memory.content)
        or is_pinned(memory)
        or reads_as_an_order(text)
    ):
        memory.confidence = bounded(memory.confidence + 0.1)
    elif memory.trust == Trust.REVIEWED:
        propose(step, memory, wording, why, Action.CORRECT, *related)
    else:
        memories.write(
            step.tx, memory.scope_id, wording, trust=Trust.DERIVED, author=AUTHOR, reason=why
        )
        memory.confidence, memory.examined = revision.confidence, SleepProgress.COMPARED
        version = lineage.of_version(memory.uuid, memory.version)
        lineage.record(step.tx, version, [each.uuid for each in related])
        step.note(ChangeKind.REVISED, why, memory.id, version=memory.version)
    return True
