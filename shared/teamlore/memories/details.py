"""A memory's metadata. It is stored as JSON, so add only optional fields."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, JsonValue, PlainSerializer
from sqlalchemy import JSON, Dialect, TypeDecorator

from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape

StoredTime = Annotated[
    datetime,
    PlainSerializer(lambda time: time.isoformat(timespec="microseconds"), when_used="json"),
]


class Hints(Shape):
    """What a MemForge caller said about how to treat a memory."""

    model_config = ConfigDict(extra="allow", frozen=True)

    importance: float | None = None
    # "normal", "important" or "permanent". An event's metadata can put any value here.
    retention: JsonValue = None
    entities: list[str] = []  # noqa: RUF012  pydantic copies it.


class LessonDetails(Shape):
    """How a lesson was found, and what it is about."""

    model_config = ConfigDict(extra="allow", frozen=True)

    # A model wrote it, it is a paragraph as someone said it, or it is a fix that was seen to work.
    found_by: Literal["judge", "filter", "fix"]
    # Paths from the repo's root, or only their ends, such as `config.py`.
    files: list[str] = []  # noqa: RUF012
    command: str | None = None
    # The signature of the failure that it mends.
    signature: str | None = None


class MemoryDetails(Shape):
    """The optional facts about a memory. Each group is set by one kind of writer."""

    model_config = ConfigDict(extra="allow", frozen=True)

    # An entry of Context Matters.
    created_by: str | None = None
    confidence: str | None = None
    source: str | None = None
    expires_at: StoredTime | None = None
    # The UUID of the entry that this one replaced.
    supersedes: str | None = None

    # A memory of MemForge's warm tier, consolidated from the hot rows of this period.
    time_start: StoredTime | None = None
    time_end: StoredTime | None = None
    outcome_type: str | None = None
    hints: Hints = Hints()
    summary: str | None = None
    # The caller's own JSON, plus MemForge's internal keys, which start with an underscore.
    metadata: JsonObject = {}  # noqa: RUF012

    # A reflection.
    insights: list[str] = []  # noqa: RUF012
    contradictions: list[str] = []  # noqa: RUF012
    trigger: str | None = None

    # A procedure.
    condition: str | None = None
    action: str | None = None

    # A mirror: the commit of the notes, and how many commits lead up to it.
    commit: str | None = None
    committed_at: datetime | None = None
    depth: int | None = None

    # The package of a monorepo that it is about, as a folder from the repo's root.
    package: str | None = None

    # A lesson that teamlore learned.
    lesson: LessonDetails | None = None

    # The version that an undo restored. If it is set, the sleep cycle skips the memory.
    pinned: int | None = None

    def changed(self, **changes: Any) -> Self:
        """Return a copy with these fields replaced. A field that becomes None is left out."""
        merged = self.model_dump(exclude_unset=True, by_alias=False) | changes
        present = {name: value for name, value in merged.items() if value is not None}
        return self.model_validate(present)

    def as_stored(self) -> JsonObject | None:
        """Return the JSON for the column, with only the fields that were given."""
        return self.model_dump(mode="json", exclude_unset=True) or None


NO_DETAILS = MemoryDetails()


def in_package(package: str | None) -> MemoryDetails:
    return MemoryDetails(package=package) if package else NO_DETAILS


class DetailsColumn(TypeDecorator[MemoryDetails]):
    """A JSON column that is read as `MemoryDetails`. NULL reads as `NO_DETAILS`."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: MemoryDetails | None, dialect: Dialect) -> Any:
        return value.as_stored() if value else None

    def process_result_value(self, value: Any, dialect: Dialect) -> MemoryDetails:
        return MemoryDetails.model_validate(value) if value else NO_DETAILS
