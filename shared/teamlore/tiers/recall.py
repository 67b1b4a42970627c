"""Rank search hits as MemForge does: by relevance, adjusted by weight and confidence."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import select

from teamlore.common import limits
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event
from teamlore.graph import queries as graph
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole
from teamlore.search.models import Source
from teamlore.search.query import Hit

# Search for this many more than are wanted, since rescoring moves some up and drops others.
SPARE_HITS = 10
# A hit whose rank is below this share of the best hit's is dropped.
_MIN_SHARE_OF_BEST = 0.1
_OFF_SUBJECT_FACTOR = 0.8
# The weight and the confidence of a new memory. A hot row counts as having them.
_NEUTRAL = 0.5
_HOURS_PER_DAY = 24


class RankedId(NamedTuple):
    """A hit without its text, so that it may be cached."""

    # A `Source`.
    source: int
    row_id: int
    rank: float


class RankedRow(NamedTuple):
    row: Memory | Event
    rank: float


def half_life_days(decay_per_hour: float) -> float | None:
    """Convert a rate of exponential decay to a half-life. A rate of 0 has none."""
    if not decay_per_hour:
        return None
    return math.log(2) / decay_per_hour / _HOURS_PER_DAY


def joined(first: Sequence[Hit], second: Sequence[Hit]) -> list[Hit]:
    """Join the hits of two searches. A row that both have found keeps its better score."""
    best: dict[tuple[Source, int], Hit] = {}
    for hit in [*first, *second]:
        row = (hit.source, hit.source_id)
        if row not in best or hit.score > best[row].score:
            best[row] = hit
    return list(best.values())


def rescore(
    tx: Tx, scope_id: int, query: str, hits: Sequence[Hit], *, limit: int, keep_order: bool
) -> list[RankedId]:
    """Rank the hits again, and drop procedures and whatever falls far behind the best.

    `keep_order` is for hits that a model has put in order already.
    """
    subjects = graph.spellings_named_in(tx, scope_id, query)
    searched = [RankedId(hit.source, hit.source_id, hit.score) for hit in hits]

    ranked: list[RankedId] = []
    for row, score in load(tx, searched):
        if isinstance(row, Memory) and row.role == MemoryRole.PROCEDURE:
            continue
        source = Source.MEMORY if isinstance(row, Memory) else Source.EVIDENCE
        rank = score * _feedback_factor(row) * _subject_factor(row, subjects)
        ranked.append(RankedId(source, row.id, round(rank, 6)))
    if not ranked:
        return []

    if not keep_order:
        ranked.sort(key=lambda hit: hit.rank, reverse=True)
    lowest_kept = _MIN_SHARE_OF_BEST * max(hit.rank for hit in ranked)
    return [hit for hit in ranked if hit.rank >= lowest_kept][:limit]


def _feedback_factor(row: Memory | Event) -> float:
    """Return a multiplier for the score, from the row's weight and confidence."""
    weight = row.weight if isinstance(row, Memory) else _NEUTRAL
    confidence = row.confidence if isinstance(row, Memory) else _NEUTRAL
    # A weight of 0 costs a tenth of the score.
    weight_factor = 0.9 + 0.1 * weight
    # A confidence of 0 costs half, and one above neutral adds nothing.
    confidence_factor = 0.5 + min(confidence, _NEUTRAL)
    return weight_factor * confidence_factor


def _subject_factor(row: Memory | Event, subjects: Collection[str]) -> float:
    """Return a multiplier that penalises a row that names none of the query's entities.

    The same words about another service, person or file are seldom the answer.
    """
    text = row.content.casefold()
    if subjects and not any(subject in text for subject in subjects):
        return _OFF_SUBJECT_FACTOR
    return 1


def load(tx: Tx, ranked: Sequence[RankedId]) -> list[RankedRow]:
    """Read the rows, in order. Those that can no longer be recalled are left out."""
    memory_ids = [hit.row_id for hit in ranked if hit.source == Source.MEMORY]
    event_ids = [hit.row_id for hit in ranked if hit.source == Source.EVIDENCE]
    memory_by_id = recallable_by_id(tx, memory_ids)
    event_by_id = _kept_events_by_id(tx, event_ids)

    rows: list[RankedRow] = []
    for hit in ranked:
        row_by_id = memory_by_id if hit.source == Source.MEMORY else event_by_id
        if hit.row_id in row_by_id:
            rows.append(RankedRow(row_by_id[hit.row_id], hit.rank))
    return rows


def recallable_by_id(tx: Tx, memory_ids: Collection[int]) -> dict[int, Memory]:
    """Read those of the memories that can still be recalled."""
    if not memory_ids:
        return {}
    # Use this process's clock, as search does. Reading the database's would cost a statement.
    statement = select(Memory).where(Memory.id.in_(memory_ids), visibility.recallable(utc_now()))
    return {memory.id: memory for memory in tx.scalars(statement)}


def _kept_events_by_id(tx: Tx, event_ids: Collection[int]) -> dict[int, Event]:
    if not event_ids:
        return {}
    statement = select(Event).where(Event.id.in_(event_ids), IS_KEPT)
    return {event.id: event for event in tx.scalars(statement)}


def fit_to_tokens(hits: Sequence[RankedRow], max_tokens: int) -> list[RankedRow]:
    """Keep the first hits that fit in `max_tokens`. The very first is kept however long it is."""
    chars_left = max_tokens * limits.CHARS_PER_TOKEN
    kept: list[RankedRow] = []
    for hit in hits:
        chars_left -= len(hit.row.content)
        if kept and chars_left < 0:
            break
        kept.append(hit)
    return kept
