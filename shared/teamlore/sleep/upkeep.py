"""The graph's phases: bring it up to date, let idle relations fade, and merge entities."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import exists, select

from teamlore.common.text import one_line
from teamlore.graph import enrichment, merging
from teamlore.graph import store as graph
from teamlore.graph.models import Relation
from teamlore.lessons.models import WAS_NEEDED, Use
from teamlore.memories.models import Memory, SleepProgress
from teamlore.providers.structured import StructuredPrompt
from teamlore.sleep.models import ChangeKind, Tally
from teamlore.sleep.steps import CycleStep, ModelRequest
from teamlore.tiers import warm
from teamlore.tiers.models import Retrieval

# The limits of one cycle: memories shown to a model, relations faded, and entities merged.
_MAX_ENRICHED = 20
_MAX_FADED = 20
_MAX_MERGED = 20

_CHARS_PER_MEMORY = 600
# A relation's weight halves after each `_IDLE_TIME` without use. Below 0.1, the relation ends.
_IDLE_TIME = timedelta(days=30)
_ENDS_BELOW_WEIGHT = 0.1

_IS_NOT_GRAPHED_YET = Memory.examined == SleepProgress.COMPARED

_PROMPT = StructuredPrompt(
    "You list what a team's notes name, and how those things relate. Reply with one JSON object: "
    f"{{{enrichment.REPLY_FORMAT}}}. Spell each name as the notes do.",
    enrichment.ReportedGraph,
)


def ask_for_entities(step: CycleStep) -> ModelRequest | None:
    """Prepare a request to extract entities and relations from the highest-weight new memories."""
    batch = step.tx.scalars(
        warm.in_scope(step.scope_id, step.tx.now())
        .where(_IS_NOT_GRAPHED_YET)
        .order_by(Memory.weight.desc(), Memory.id)
        .limit(_MAX_ENRICHED)
    ).all()
    if not batch:
        return None
    texts = [one_line(memory.content, _CHARS_PER_MEMORY) for memory in batch]
    memory_ids = [memory.id for memory in batch]
    return ModelRequest(_PROMPT, "\n".join(texts), use=partial(_enrich_graph, memory_ids))


def _enrich_graph(
    memory_ids: Sequence[int], step: CycleStep, reported: enrichment.ReportedGraph
) -> bool:
    now = step.tx.now()
    # They are read again, since some may have changed while the model was answering.
    still_warm = select(Memory).where(Memory.id.in_(memory_ids), warm.condition(now))
    extractions = {
        memory.id: reported.supported_by(memory.content) for memory in step.tx.scalars(still_warm)
    }
    graph.add(step.tx, step.scope_id, extractions, now, by_model=True)
    return False


def refresh_graph(step: CycleStep) -> bool:
    """Read the next batch of changed memories into the graph, by rule."""
    batch = step.next_memories(_IS_NOT_GRAPHED_YET)
    ended = graph.refresh(step.tx, batch)
    step.cycle.add_to_count(Tally.EDGES_ENDED, ended)
    for memory in batch:
        memory.examined = SleepProgress.GRAPHED
    return bool(batch)


def tidy_graph(step: CycleStep) -> bool:
    """Let the longest idle relations fade, and merge entities whose names are nearly the same."""
    _fade_idle_relations(step)
    merges = merging.merge_similar(step.tx, step.scope_id, merging.DEFAULT_THRESHOLD, _MAX_MERGED)
    record_merges(step, merges)
    return False


def record_merges(step: CycleStep, merges: Sequence[merging.Merge]) -> None:
    for merge in merges:
        step.record_change(
            ChangeKind.MERGED_ENTITY,
            "The names are nearly the same.",
            merge.absorbed.id,
            other_id=merge.survivor.id,
        )


def _fade_idle_relations(step: CycleStep) -> None:
    now = step.tx.now()
    idle_since = now - _IDLE_TIME
    its_memory_is_retrieved = exists().where(
        Retrieval.memory_id == Relation.memory_id, Retrieval.created_at > idle_since
    )
    its_memory_is_told = exists().where(
        Use.memory_id == Relation.memory_id, Use.at > idle_since, WAS_NEEDED
    )
    idle_relations = step.tx.scalars(
        select(Relation)
        .filter_by(scope_id=step.scope_id, valid_until=None)
        .where(Relation.touched_at < idle_since, ~its_memory_is_retrieved, ~its_memory_is_told)
        .order_by(Relation.touched_at)
        .limit(_MAX_FADED)
    ).all()

    for relation in idle_relations:
        relation.weight /= 2
        relation.touched_at = now
        if relation.weight < _ENDS_BELOW_WEIGHT:
            relation.valid_until = now
            step.cycle.add_to_count(Tally.EDGES_ENDED)
            step.record_change(ChangeKind.ENDED_RELATION, "It has faded from disuse.", relation.id)
