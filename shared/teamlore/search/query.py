"""What a search asks for, and what it gives back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Literal

from teamlore.db.base import utc_now
from teamlore.search.models import Source

Mode = Literal["hybrid", "keyword", "semantic"]
Syntax = Literal["plain", "boolean"]


@dataclass(frozen=True)
class Filters:
    """What a hit must satisfy. Filters apply before any limit."""

    session_ids: Collection[int] | None = None
    since: datetime | None = None
    until: datetime | None = None
    # Only these memories, and nothing else.
    memory_ids: Collection[int] | None = None
    # (session id, event id). A turn must be in that session, and no older than that event.
    turns_from: tuple[int, int] | None = None


@dataclass(frozen=True)
class Query:
    scope_ids: Sequence[int]
    sources: Collection[Source]
    text: str
    limit: int = 10
    mode: Mode = "hybrid"
    syntax: Syntax = "plain"
    filters: Filters = field(default_factory=Filters)
    # If false, each turn is scored alone, and the turns around it do not count.
    in_context: bool = True
    # If true, a question with "I" or "my" prefers what a person wrote to what an agent did.
    prefers_the_asker: bool = True
    # The time that "last week" and decay are measured from. The default is now.
    as_of: datetime | None = None
    half_life_days: float | None = None
    # The person whom a paid model call is charged to.
    author: str | None = None
    # Where the days of "yesterday" and "on 14 December" begin.
    time_zone: tzinfo = UTC

    def now(self) -> datetime:
        """Return the time to count from. `read_question` reads days in the zone of this time."""
        return (self.as_of or utc_now()).astimezone(self.time_zone)


@dataclass
class Hit:
    source: Source
    source_id: int
    scope_id: int
    # The chunk that matched best.
    snippet: str
    # From 0 to 1, and comparable only within one search.
    score: float
    # BM25 and cosine similarity. Each is None if the hit was not found that way.
    keyword_score: float | None
    similarity: float | None
    why: list[str]
    # How many hits said nearly the same, and were left out for this one.
    duplicates: int = 0
