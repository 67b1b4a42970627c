"""Join hot rows into warm memories, one batch at a time. Callers hold the scope's lock."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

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

_ROWS, _CHARS = 50, 12_000
_PAUSE = timedelta(hours=1)


class Summary(enrichment.Reading):
    summary: Annotated[str, Field(min_length=1), asking_for(maxLength=800)]
    key_facts: Annotated[list[str], asking_for(maxItems=30)] = Field(default_factory=list)
    sentiment: Literal["positive", "neutral", "negative"] = "neutral"


QUESTION = StructuredPrompt(
    'You condense an agent\'s notes. Reply with one JSON object: {"summary": a paragraph, '
    '"key_facts": [each lasting fact as a sentence that stands alone], "sentiment": "positive", '
    f'"neutral" or "negative", {enrichment.SHAPE}}}. Say nothing that the notes do not.',
    Summary,
)


def next_batch(tx: Tx, scope_id: int, before: datetime) -> list[Event]:
    """The oldest rows that belong together. A row with hints stays alone, so that they hold."""
    oldest = hot.rows(scope_id, Event).where(Event.created_at <= before).order_by(HotRow.seq)
    batch: list[Event] = []
    for event in tx.scalars(oldest.limit(_ROWS)).all():
        if batch and (
            _stays_alone(event)
            or _stays_alone(batch[0])
            or event.created_at - batch[-1].created_at > _PAUSE
            or sum(len(each.content) for each in (*batch, event)) > _CHARS
        ):
            break
        batch.append(event)
    return batch


def summary_by_rule(batch: Sequence[Event]) -> Summary:
    distinct = list(dict.fromkeys(event.content for event in batch))
    share = max(800 // len(distinct), 60)
    lead = one_line("; ".join(one_line(text, share).rstrip(".") for text in distinct), 800)
    return Summary(summary=lead or "…", key_facts=distinct)


def consolidate(
    tx: Tx, scope_id: int, batch: Sequence[Event], summary: Summary | None, status: str = ACTIVE
) -> Memory | None:
    """None if another job has taken some of the rows."""
    own = (HotRow.session_id == batch[0].session_id, HotRow.seq.in_([each.seq for each in batch]))
    if len(tx.scalars(select(HotRow.seq).where(*own)).all()) < len(batch):
        return None
    tx.rows_changed(delete(HotRow).where(*own))
    entries = (summary.key_facts or [summary.summary]) if summary else [e.content for e in batch]
    details = _details(batch, summary)
    wording = memories.Wording(
        f"warm-{batch[0].uuid[-12:]}", SEPARATOR.join(entries), details=details
    )
    memory = memories.write(
        tx, scope_id, wording, trust=Trust.DERIVED, author=batch[-1].author, status=status
    )
    if details.hints.importance is not None:
        memory.weight = details.hints.importance
    lineage.record(tx, memory.uuid, [each.uuid for each in batch])
    found = update(Retrieval).where(Retrieval.hot_id.in_([each.id for each in batch]))
    for outcome in tx.scalars(found.values(memory_id=memory.id).returning(Retrieval.outcome)).all():
        feedback.count(memory, outcome, 1, tx.now())
    graph.refresh(tx, [memory])
    hinted = [{"name": name, "type": "other"} for name in details.hints.entities]
    for reading in filter(None, (enrichment.Reading.model_validate({"entities": hinted}), summary)):
        named = {memory.id: reading.found_in(memory.content)}
        graph.add(tx, scope_id, named, tx.now(), by_model=reading is summary)
    return memory


def _stays_alone(event: Event) -> bool:
    return not _part(event, "hints").keys().isdisjoint({"importance", "retention", "supersedes"})


def _part(event: Event, name: str) -> JsonObject:
    """A native caller can put anything there."""
    return part if isinstance(part := (event.details or {}).get(name), dict) else {}


def _details(batch: Sequence[Event], summary: Summary | None) -> MemoryDetails:
    """The newest value of a name wins, and `_sources` keeps every row's own."""
    metadata: JsonObject = {}
    sources: list[dict[str, Any]] = []
    for event in batch:
        for name, value in _part(event, "metadata").items():
            gathers = (
                name.startswith("_")
                and isinstance(value, list)
                and isinstance(metadata.get(name), list)
            )
            metadata[name] = (
                [*metadata[name], *(v for v in value if v not in metadata[name])]
                if gathers
                else value
            )
        sources.append(
            {"id": event.id, "created_at": event.created_at.isoformat(), **(event.details or {})}
        )
    outcomes = Counter(str(each.get("outcome_type", "neutral")) for each in sources)
    hints = [_part(event, "hints") for event in batch]
    names = [name for each in hints for name in each.get("entities", []) if isinstance(name, str)]
    weighty = {
        name: value
        for name, value in hints[0].items()
        if name == "retention" or (name == "importance" and isinstance(value, int | float))
    }
    metadata["_sources"] = sources
    if summary:
        metadata["_sentiment"] = summary.sentiment
    return MemoryDetails(
        time_start=batch[0].created_at,
        time_end=batch[-1].created_at,
        outcome_type=outcomes.most_common(1)[0][0],
        hints=Hints(**weighty, entities=names),
        summary=summary.summary if summary else None,
        metadata=metadata,
    )
