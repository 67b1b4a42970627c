"""The arguments that several of Context Matters' tools share."""

import re
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from teamlore.common.profiles import Profile
from teamlore.ids import new_id
from teamlore.memories.details import NO_DETAILS
from teamlore.memories.store import Wording
from teamlore_gateway.arguments import Integer, Moment, Names, Query, SnakeCase

TOOLS = frozenset({Profile.CX})
_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MAX_LIMIT = 200
_KEY_CHARS = 14


def _as_uuid(text: str) -> str:
    uuid = text.lower()
    if not _UUID.fullmatch(uuid):
        raise ValueError("It must be a whole UUID, with hyphens")
    return uuid


def _clamp_limit(limit: int) -> int:
    return min(max(limit, 1), _MAX_LIMIT)


Id = Annotated[str, AfterValidator(_as_uuid)]
# As in Context Matters, a limit that is out of range is clamped, and not refused.
Limit = Annotated[int, AfterValidator(_clamp_limit)]


class ByIds(SnakeCase, extra="ignore"):
    ids: Annotated[list[Id], Field(min_length=1, max_length=100)]


class Meta(SnakeCase):
    tags: Names | None = None
    confidence: Literal["high", "medium", "low"] | None = None
    source: Query | None = None
    expires_at: Moment | None = None
    priority: Integer | None = None

    def applied_to(self, wording: Wording) -> Wording:
        """Return a copy of the wording, with all of its metadata replaced by these fields."""
        details = wording.details.changed(
            confidence=self.confidence, source=self.source, expires_at=self.expires_at
        )
        return replace(
            wording, tags=self.tags or [], importance=self.priority or 0, details=details
        )


def new_wording(
    title: str, body: str, kind: str, created_by: str, supersedes: str | None = None
) -> Wording:
    """Build the content of a new entry, with a random key.

    Keys are searched and never change. A key made from the title would match the old title's
    words after the title was edited.
    """
    # A UUIDv7 starts with a timestamp, so take its random end.
    key = new_id().replace("-", "")[-_KEY_CHARS:]
    details = NO_DETAILS.changed(created_by=created_by, supersedes=supersedes)
    return Wording(key, body, kind, title=title, details=details)
