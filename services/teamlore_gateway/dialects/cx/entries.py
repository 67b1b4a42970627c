"""A memory as Context Matters shows it, which calls it an entry."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Annotated

from blake3 import blake3
from pydantic import BaseModel, Field

from teamlore.common.memory_kinds import kind_of
from teamlore.common.text import one_line
from teamlore.memories.models import Memory
from teamlore_gateway.dialects.cx.snippets import snippet

# Context Matters leaves some fields out of a result when they have no value.
OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)

TITLE_CHARS = 80
_BYTES_PER_TOKEN = 4
# Largest first.
_AGE_UNITS = {
    "y": timedelta(days=365),
    "mo": timedelta(days=30),
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
}


class EntryRow(BaseModel):
    """An entry in a list. `cx_browse` moves a scope or kind that all rows share to its header."""

    id: str
    title: str
    snippet: str
    age: str
    scope: Annotated[str | None, OMIT_IF_NONE]
    kind: Annotated[str | None, OMIT_IF_NONE]
    tags: list[str]
    score: Annotated[float | None, OMIT_IF_NONE] = None


class Bucket(BaseModel):
    bucket: str
    count: int


def as_row(memory: Memory, path: str, now: datetime, query: str = "") -> EntryRow:
    return EntryRow(
        id=memory.uuid,
        title=title_of(memory),
        snippet=snippet(memory.content, query),
        age=age_of(memory, now),
        scope=path,
        kind=kind_of(memory.category),
        tags=memory.tags,
    )


def content_hash(path: str, memory: Memory) -> str:
    """Hash the scope, kind and body as Context Matters does."""
    content = f"{path}\0{kind_of(memory.category)}\0{memory.content}"
    return blake3(content.encode()).hexdigest()


def title_of(memory: Memory) -> str:
    return memory.title or one_line(memory.content, TITLE_CHARS)


def age_of(memory: Memory, now: datetime) -> str:
    """Say how long ago the memory changed, in its largest whole unit, such as `3d`."""
    age = now - memory.updated_at
    for unit, length in _AGE_UNITS.items():
        if age >= length:
            return f"{age // length}{unit}"
    return "<1m"


def estimate_tokens(memory: Memory) -> int:
    return math.ceil(len(memory.content.encode()) / _BYTES_PER_TOKEN)


def histogram(values: Iterable[str]) -> list[Bucket]:
    """Count the values, the most frequent first."""
    buckets = [Bucket(bucket=value, count=count) for value, count in Counter(values).items()]
    return sorted(buckets, key=lambda bucket: (-bucket.count, bucket.bucket))


def kinds_histogram(memories: Sequence[Memory]) -> list[Bucket]:
    return histogram(kind_of(memory.category) for memory in memories)


def tags_histogram(memories: Sequence[Memory]) -> list[Bucket]:
    tags = []
    for memory in memories:
        tags += memory.tags
    return histogram(tags)
