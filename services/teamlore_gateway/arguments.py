"""Argument types that many operations share."""

import contextlib
import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError

from teamlore.common import limits
from teamlore.common.inert import no_effect
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.evidence.filters import HistoryFilter
from teamlore.ids import canonical_json
from teamlore.settings import MAX_USD

# A validation error of this type is reported as `LimitExceeded`, not as `InvalidRequest`.
OVER_LIMIT = "over_limit"
_DATE_ONLY = re.compile(r"\d{4}-\d\d-\d\d")
# Pydantic's own schema says "date-time", for which a strict client would refuse a bare day.
_DAY_OR_TIME = WithJsonSchema({"type": "string", "description": "YYYY-MM-DD or ISO time"})
_LISTED_SCOPES = WithJsonSchema({"enum": ["repo", "shared", "local"], "type": "string"})
_PATH_CHARS = 1_000


def _check_text_size(text: str) -> str:
    if len(text.encode()) > limits.TEXT_BYTES:
        raise PydanticCustomError(OVER_LIMIT, "It is over the limit of 1 MiB for one text")
    return text


def _check_not_blank(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("It must not be empty")
    return text


def _check_metadata_size(metadata: JsonObject) -> JsonObject:
    _check_text_size(canonical_json(metadata))
    return metadata


def _to_utc(moment: datetime) -> datetime:
    if not 1000 <= moment.year <= 9000:
        raise ValueError("The year must be between 1000 and 9000")
    if moment.tzinfo is None:
        return moment.replace(tzinfo=UTC)
    return moment.astimezone(UTC)


def _to_zone(name: object) -> tzinfo:
    if isinstance(name, str):
        with contextlib.suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    raise ValueError("It must be the IANA name of a time zone, such as Europe/Berlin")


def _day_to_time(value: object, time_of_day: time, info: ValidationInfo) -> object:
    """Turn a day with no time into a time of that day, in the request's zone if it has one."""
    if not isinstance(value, str) or not _DATE_ONLY.fullmatch(value):
        return value
    earlier_arguments = info.data or {}
    zone = earlier_arguments.get("time_zone", UTC)
    return datetime.combine(date.fromisoformat(value), time_of_day, zone)


def _day_to_its_start(value: object, info: ValidationInfo) -> object:
    return _day_to_time(value, time.min, info)


def _day_to_its_end(value: object, info: ValidationInfo) -> object:
    return _day_to_time(value, time.max, info)


Name = Annotated[str, Field(max_length=limits.IDENTIFIER_CHARS), AfterValidator(_check_not_blank)]
Text = Annotated[str, AfterValidator(_check_not_blank), AfterValidator(_check_text_size)]
FilePath = Annotated[str, Field(max_length=_PATH_CHARS)]
Query = Annotated[str, Field(max_length=limits.QUERY_CHARS)]
Metadata = Annotated[JsonObject, AfterValidator(_check_metadata_size)]
Moment = Annotated[datetime, AfterValidator(_to_utc)]
# The start of a period. A day with no time stands for that day's start.
Since = Annotated[Moment, BeforeValidator(_day_to_its_start)]
# The inclusive end of a period. A day with no time stands for that day's end.
Until = Annotated[Moment, BeforeValidator(_day_to_its_end)]
# An IANA name. teamlore's clients supply it, so no tool lists it.
TimeZone = SkipJsonSchema[Annotated[tzinfo, PlainValidator(_to_zone)]]
# Whole numbers are kept to 32 bits, so that no sum of them overflows a column.
Integer = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Dollars = Annotated[float, Field(ge=0, le=MAX_USD)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
# A fraction, such as a confidence.
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[Name], Field(max_length=100)]
# Marks an argument that works everywhere, and is left out of the default profile's tool list.
RARE = Field(json_schema_extra={"rare": True})
# Why an agent reads memory. A workspace's routing rules can match on it.
ConsultReason = Literal[
    "startup",
    "resume",
    "compaction_recovery",
    "agent_switch",
    "targeted_search",
    "live_state_check",
    "active_session",
    "unknown",
]
# What ended a piece of work, and so started its closeout.
Trigger = Literal[
    "agent_merged_pr", "user_merged_then_synced", "user_declared_work_done", "manual_closeout"
]
UnusedTrigger = Annotated[Trigger, no_effect("Every kind of closeout is treated alike.")]


# These classes have comments, because a docstring would show up in every tool's schema.
class Request(Shape):
    # A misspelt argument is refused, never silently ignored.
    model_config = ConfigDict(extra="forbid", validate_by_name=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, arguments: Any) -> Any:
        if not isinstance(arguments, dict):
            return arguments
        return {name: value for name, value in arguments.items() if value is not None}


class SnakeCase(Request):
    # Its arguments are spelt in snake_case, where other requests use camelCase.
    model_config = ConfigDict(alias_generator=None)


class Scoped(Request):
    # "private" is the caller's own part of the repo that `scopeKey` names. Clients choose it from
    # the state of capture, so no tool lists it.
    scope: Annotated[Literal["repo", "shared", "local", "private"], _LISTED_SCOPES] = "repo"
    scope_key: Annotated[str, Field(max_length=limits.IDENTIFIER_CHARS)] | None = None
    # Clients turn these into `scopeKey`. The gateway accepts them, but never reads the paths.
    cwd: SkipJsonSchema[str | None] = None
    repo_path: SkipJsonSchema[str | None] = None

    @property
    def is_about_a_repo(self) -> bool:
        return self.scope in ("repo", "private")

    @property
    def names_a_scope(self) -> bool:
        """Whether the caller chose a scope, and did not leave both arguments at their defaults."""
        return bool(self.scope_key) or self.scope != "repo"


class ChangeOfSeen(Scoped):
    # The version that a page showed. A change is refused if the memory has another by now.
    seen_version: SkipJsonSchema[int | None] = None


class InTimeZone(Request):
    # Where the caller's days begin. A subclass's `Since` and `Until` count their days in it.
    time_zone: TimeZone = UTC


class HistoryFilters(InTimeZone):
    person: Name | None = None
    file: FilePath | None = None
    branch: Name | None = None
    since: Annotated[Since, _DAY_OR_TIME] | None = None
    until: Annotated[Until, _DAY_OR_TIME] | None = None

    @property
    def history_filter(self) -> HistoryFilter:
        if self.since and self.until and self.since > self.until:
            raise InvalidRequest("The period ends before it begins: until is earlier than since.")
        return HistoryFilter(
            person=self.person,
            file=self.file,
            branch=self.branch,
            since=self.since,
            until=self.until,
        )


def scoped(scope_type: str, key: str | None) -> Scoped:
    """Build a request that holds only a scope's type and key."""
    return Scoped.model_validate({"scope": scope_type, "scopeKey": key})
