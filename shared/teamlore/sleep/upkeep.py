"""Phase 4: bring the graph up to date, let idle edges fade, and merge entities."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import exists, select

from teamlore.common.text import one_line
from teamlore.graph import enrichment, merging
from teamlore.graph import store as graph
from teamlore.graph.models import Relation
from teamlore.memories.models import Memory, SleepProgress
from teamlore.providers.structured import StructuredPrompt
from teamlore.sleep.models import ChangeKind
from teamlore.sleep.scoring import IS_WARM
from teamlore.sleep.steps import Ask, CycleStep
from teamlore.tiers.models import Retrieval

_AT_MOST = 20
_IDLE, _FADED = timedelta(days=30), 0.1
_IS_DUE = Memory.examined == SleepProgress.COMPARED

QUESTION = StructuredPrompt(
    "You list what a team's notes name, and how those things relate. Reply with one JSON object: "
    f"{{{enrichment.SHAPE}}}. Spell each name as the notes do.",
    enrichment.Reading,
)


def ask(step: CycleStep) -> Ask | None:
    due = select(Memory).where(Memory.scope_id == step.cycle.scope_id, IS_WARM, _IS_DUE)
    chosen = step.tx.scalars(due.order_by(Memory.weight.desc(), Memory.id).limit(_AT_MOST)).all()
    notes = "\n".join(one_line(each.content, 600) for each in chosen)
    return Ask(QUESTION, notes, partial(_enrich, [each.id for each in chosen])) if chosen else None


def _enrich(ids: Sequence[int], step: CycleStep, reading: enrichment.Reading) -> bool:
    standing = step.tx.scalars(select(Memory).where(Memory.id.in_(ids), IS_WARM))
    found = {each.id: reading.found_in(each.content) for each in standing}
    graph.add(step.tx, step.cycle.scope_id, found, step.tx.now(), by_model=True)
    return False


def extract(step: CycleStep) -> bool:
    batch = step.next_memories(_IS_DUE)
    step.cycle.count("edges_ended", graph.refresh(step.tx, batch))
    for memory in batch:
        memory.examined = SleepProgress.GRAPHED
    return bool(batch)


def tidy(step: CycleStep) -> bool:
    tx, scope_id = step.tx, step.cycle.scope_id
    now = tx.now()
    is_used = exists().where(
        Retrieval.memory_id == Relation.memory_id, Retrieval.created_at > now - _IDLE
    )
    idle = select(Relation).filter_by(scope_id=scope_id, valid_until=None)
    idle = idle.where(Relation.touched_at < now - _IDLE, ~is_used).order_by(Relation.touched_at)
    for relation in tx.scalars(idle.limit(_AT_MOST)).all():
        relation.weight, relation.touched_at = relation.weight / 2, now
        if relation.weight < _FADED:
            relation.valid_until = now
            step.cycle.count("edges_ended")
            step.note(ChangeKind.ENDED_RELATION, "It has faded from disuse.", relation.id)
    for loser, winner in merging.merge_similar(tx, scope_id, merging.THRESHOLD, _AT_MOST):
        step.note(ChangeKind.MERGED_ENTITY, "The names are nearly the same.", loser.id, winner.id)
    return False
