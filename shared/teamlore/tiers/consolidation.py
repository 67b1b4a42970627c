"""Join hot rows into warm memories, one batch at a time. Callers hold the scope's lock."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import delete, select, update

from teamlore.common.json_types import JsonObject
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, HotRow
from teamlore.graph import enrichment
from teamlore.graph import store as graph
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.details import Hints, MemoryDetails
from teamlore.memories.entries import SEPARATOR
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.tiers import feedback, hot
from teamlore.tiers.models import Retrieval

# A batch ends when it reaches any of these limits.
_MAX_BATCH_ROWS = 50
MAX_BATCH_CHARS = 12_000
_MAX_PAUSE = timedelta(hours=1)
# These hints apply to one row only, so a row that has one gets a batch of its own.
_HINTS_FOR_ONE_ROW = frozenset({"importance", "retention", "supersedes"})

_MAX_SUMMARY_CHARS = 800
_MIN_CHARS_PER_ROW = 60
_MAX_KEY_FACTS = 30
# The end of a UUIDv7 is its random part.
_KEY_SUFFIX_CHARS = 12


class Summary(enrichment.ReportedGraph):
    """What a batch of hot rows says, in short."""

    summary: Annotated[str, Field(min_length=1), asking_for(maxLength=_MAX_SUMMARY_CHARS)]
    key_facts: Annotated[list[str], asking_for(maxItems=_MAX_KEY_FACTS)] = Field(
        default_factory=list
    )
    sentiment: Literal["positive", "neutral", "negative"] = "neutral"


PROMPT = StructuredPrompt(
    'You condense an agent\'s notes. Reply with one JSON object: {"summary": a paragraph, '
    '"key_facts": [each lasting fact as a sentence that stands alone], "sentiment": "positive", '
    f'"neutral" or "negative", {enrichment.REPLY_FORMAT}}}. Say nothing that the notes do not.',
    Summary,
)


def next_batch(tx: Tx, scope_id: int, until: datetime) -> list[Event]:
    """Return the oldest hot rows that belong together, of those that were added by `until`."""
    batch: list[Event] = []
    for event in hot.oldest(tx, scope_id, _MAX_BATCH_ROWS, until=until):
        if batch and not _can_join(batch, event):
            break
        batch.append(event)
    return batch


def _can_join(batch: Sequence[Event], event: Event) -> bool:
    if _needs_own_batch(batch[0]) or _needs_own_batch(event):
        return False
    if event.created_at - batch[-1].created_at > _MAX_PAUSE:
        return False
    batch_chars = sum(len(row.content) for row in batch)
    return batch_chars + len(event.content) <= MAX_BATCH_CHARS


def _needs_own_batch(event: Event) -> bool:
    return any(name in _HINTS_FOR_ONE_ROW for name in hot.hints_of(event))


def summarise_by_rule(batch: Sequence[Event]) -> Summary:
    """Summarise with no model. Each distinct text is a key fact, and the summary quotes it."""
    texts = list(dict.fromkeys(event.content for event in batch))
    chars_per_text = max(_MAX_SUMMARY_CHARS // len(texts), _MIN_CHARS_PER_ROW)
    starts = [one_line(text, chars_per_text).rstrip(".") for text in texts]
    summary = one_line("; ".join(starts), _MAX_SUMMARY_CHARS)
    # A summary may not be empty, which it would be for a text such as "...".
    return Summary(summary=summary or "…", key_facts=texts)


def consolidate(
    tx: Tx, scope_id: int, batch: Sequence[Event], summary: Summary | None, status: str = ACTIVE
) -> Memory | None:
    """Replace hot rows with one memory, which holds their texts or their summary's key facts.

    Return None, and change nothing, if another job has taken some of the rows.
    """
    if not _take_from_hot_tier(tx, batch):
        return None

    details = _joined_details(batch, summary)
    wording = memories.Wording(
        key=f"warm-{batch[0].uuid[-_KEY_SUFFIX_CHARS:]}",
        content=SEPARATOR.join(_entries(batch, summary)),
        details=details,
    )
    memory = memories.write(
        tx, scope_id, wording, trust=Trust.DERIVED, author=batch[-1].author, status=status
    )
    if details.hints.importance is not None:
        memory.weight = details.hints.importance

    lineage.record(tx, memory.uuid, [event.uuid for event in batch])
    _inherit_retrievals(tx, memory, batch)
    _add_to_graph(tx, memory, summary)
    return memory


def _take_from_hot_tier(tx: Tx, batch: Sequence[Event]) -> bool:
    """Take all of these rows or, if some have gone already, none. Say whether they were taken."""
    seqs = [event.seq for event in batch]
    in_batch = (HotRow.session_id == batch[0].session_id) & HotRow.seq.in_(seqs)
    still_hot = tx.scalars(select(HotRow.seq).where(in_batch)).all()
    if len(still_hot) < len(batch):
        return False
    tx.execute_and_count(delete(HotRow).where(in_batch))
    return True


def _entries(batch: Sequence[Event], summary: Summary | None) -> list[str]:
    if summary is None:
        return [event.content for event in batch]
    return summary.key_facts or [summary.summary]


def _inherit_retrievals(tx: Tx, memory: Memory, batch: Sequence[Event]) -> None:
    """Give the memory the retrievals of its hot rows, and the feedback on those."""
    outcomes = tx.scalars(
        update(Retrieval)
        .where(Retrieval.hot_id.in_([event.id for event in batch]))
        .values(memory_id=memory.id)
        .returning(Retrieval.outcome)
    ).all()
    for outcome in outcomes:
        feedback.apply_outcome(memory, outcome, tx.now())


def _add_to_graph(tx: Tx, memory: Memory, summary: Summary | None) -> None:
    """Add what the rules find in the memory, and the entities in its hints and its summary."""
    graph.refresh(tx, [memory])
    now = tx.now()

    hinted_entities = [
        enrichment.ReportedEntity(name=name, type="other") for name in memory.details.hints.entities
    ]
    hinted = enrichment.ReportedGraph(entities=hinted_entities).supported_by(memory.content)
    graph.add(tx, memory.scope_id, {memory.id: hinted}, now, by_model=False)

    if summary is not None:
        summarised = summary.supported_by(memory.content)
        graph.add(tx, memory.scope_id, {memory.id: summarised}, now, by_model=True)


def _joined_details(batch: Sequence[Event], summary: Summary | None) -> MemoryDetails:
    sources = [_source_record(event) for event in batch]
    metadata = _joined_metadata(batch)
    # The joined metadata has only the newest value of each name, so keep each row's own too.
    metadata["_sources"] = sources
    if summary is not None:
        metadata["_sentiment"] = summary.sentiment

    outcome_types = Counter(str(source.get("outcome_type", "neutral")) for source in sources)
    commonest_outcome_type, _ = outcome_types.most_common(1)[0]
    return MemoryDetails(
        time_start=batch[0].created_at,
        time_end=batch[-1].created_at,
        outcome_type=commonest_outcome_type,
        hints=_joined_hints(batch),
        summary=summary.summary if summary else None,
        metadata=metadata,
    )


def _source_record(event: Event) -> JsonObject:
    details = event.details or {}
    return {"id": event.id, "created_at": event.created_at.isoformat(), **details}


def _joined_metadata(batch: Sequence[Event]) -> JsonObject:
    """Keep the newest value of each name. MemForge's own lists (`_preferences`) are merged."""
    metadata: JsonObject = {}
    for event in batch:
        for name, value in hot.metadata_of(event).items():
            earlier = metadata.get(name)
            if name.startswith("_") and isinstance(earlier, list) and isinstance(value, list):
                metadata[name] = earlier + [item for item in value if item not in earlier]
            else:
                metadata[name] = value
    return metadata


def _joined_hints(batch: Sequence[Event]) -> Hints:
    entity_names: list[str] = []
    for event in batch:
        names = hot.hints_of(event).get("entities")
        if isinstance(names, list):
            entity_names.extend(name for name in names if isinstance(name, str))
    joined: JsonObject = {"entities": entity_names}

    # A row with either of these is alone in its batch.
    first_hints = hot.hints_of(batch[0])
    if "retention" in first_hints:
        joined["retention"] = first_hints["retention"]
    importance = first_hints.get("importance")
    if isinstance(importance, int | float) and 0 <= importance <= 1:
        joined["importance"] = importance
    return Hints.model_validate(joined)
