"""A memory, as Context Matters sees it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from blake3 import blake3
from pydantic import AfterValidator, Field
from sqlalchemy import ColumnElement, case, func, select

from teamlore.common import memory_kinds
from teamlore.common.profiles import Profile
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.memories import store
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import ACTIVE, Memory
from teamlore.memories.store import Wording
from teamlore_gateway.arguments import Integer, Moment, Names, Query, SnakeCase

TOOLS = frozenset({Profile.CX})
KIND = case(memory_kinds.BY_CATEGORY, value=Memory.category, else_=memory_kinds.USUAL)
CREATED_BY = func.coalesce(Memory.details["createdBy"].as_string(), Memory.author)
_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SNIPPET_CHARS = 200
_AGES = (
    (365 * 1_440, "y"),
    (30 * 1_440, "mo"),
    (7 * 1_440, "w"),
    (1_440, "d"),
    (60, "h"),
    (1, "m"),
)

Json = dict[str, Any]


def _as_uuid(text: str) -> str:
    if not _UUID.fullmatch(text := text.lower()):
        raise ValueError("It must be a whole UUID, with hyphens")
    return text


Id = Annotated[str, AfterValidator(_as_uuid)]
Ids = Annotated[list[Id], Field(min_length=1, max_length=100)]


class Meta(SnakeCase):
    tags: Names | None = None
    confidence: Literal["high", "medium", "low"] | None = None
    source: Query | None = None
    expires_at: Moment | None = None
    priority: Integer | None = None

    def put_on(self, wording: Wording, **more: Any) -> Wording:
        own = {"confidence": self.confidence, "source": self.source, "expires_at": self.expires_at}
        details = wording.details.changed(**own, **more)
        return replace(
            wording,
            tags=self.tags or [],
            importance=self.priority or 0,
            details=details,
        )


def meta_of(memory: Memory) -> Json:
    return present(
        tags=memory.tags or None,
        confidence=memory.details.confidence,
        source=memory.details.source,
        expires_at=memory.expires_at,
        priority=memory.importance or None,
    )


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def content_hash(path: str, memory: Memory) -> str:
    return blake3(
        f"{path}\0{memory_kinds.kind_of(memory.category)}\0{memory.content}".encode()
    ).hexdigest()


def twin_of(tx: Tx, scope_id: int, wording: Wording) -> Memory | None:
    """Another active entry of the same scope, kind and body."""
    same = select(Memory).filter_by(
        scope_id=scope_id,
        fingerprint=fingerprint(wording.content),
        content=wording.content,
        status=ACTIVE,
    )
    return tx.scalar(
        same.where(Memory.key != wording.key, KIND.in_([memory_kinds.kind_of(wording.category)]))
    )


def labelled(wanted: Sequence[str] | None, tags: Sequence[str] | None) -> list[ColumnElement[bool]]:
    return [*([KIND.in_(wanted)] if wanted else []), *store.labelled(tags)]


def title_of(memory: Memory) -> str:
    return memory.title or one_line(memory.content, 80)


def age_of(memory: Memory, now: datetime) -> str:
    minutes = int((now - memory.updated_at).total_seconds() // 60)
    return next((f"{minutes // size}{unit}" for size, unit in _AGES if minutes >= size), "<1m")


def tokens_of(memory: Memory) -> int:
    return -(-len(memory.content.encode()) // 4)


def as_row(memory: Memory, path: str, now: datetime, query: str = "") -> Json:
    return {
        "id": memory.uuid,
        "title": title_of(memory),
        "snippet": _snippet(memory.content, query),
        "age": age_of(memory, now),
        "scope": path,
        "kind": memory_kinds.kind_of(memory.category),
        "tags": memory.tags,
    }


def histogram(values: Iterable[str]) -> list[Json]:
    counts = sorted(Counter(values).items(), key=lambda each: (-each[1], each[0]))
    return [{"bucket": value, "count": count} for value, count in counts]


def histograms(rows: Sequence[Json]) -> Json:
    return {
        "kinds_histogram": histogram(row["kind"] for row in rows),
        "tags_histogram": histogram(tag for row in rows for tag in row["tags"]),
    }


def _snippet(body: str, query: str) -> str:
    asked = re.findall(r"([^\W_]+)(\*?)", re.sub(r"\bNOT \S+|\b(?:AND|OR)\b", " ", query))[:64]
    words = "|".join(word + (r"[^\W_]*" if star else r"(?![a-z0-9])") for word, star in asked)
    match = re.compile(rf"(?<![a-z0-9])(?:{words})", re.IGNORECASE)
    if not (asked and (first := match.search(body))):
        return one_line(body, _SNIPPET_CHARS)
    start = 0 if first.end() < _SNIPPET_CHARS * 0.7 else max(first.start() - _SNIPPET_CHARS // 4, 0)
    start = body.find(" ", start, first.start()) + 1 or start if start else 0
    return "…" * bool(start) + match.sub(r"«\g<0>»", one_line(body[start:], _SNIPPET_CHARS))
