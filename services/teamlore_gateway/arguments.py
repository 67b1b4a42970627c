"""Argument types that many operations share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticCustomError

from teamlore.common import limits
from teamlore.common.shapes import Shape
from teamlore.ids import canonical_json
from teamlore.settings import MOST_USD

OVER_LIMIT = "over_limit"


def _within_text_limit(text: str) -> str:
    if len(text.encode()) > limits.TEXT_BYTES:
        raise PydanticCustomError(OVER_LIMIT, "It is over the limit of 1 MiB for one text")
    return text


def _not_blank(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("It must not be empty")
    return text


def _small_enough(metadata: dict[str, Any]) -> dict[str, Any]:
    _within_text_limit(canonical_json(metadata))
    return metadata


def _in_utc(moment: datetime) -> datetime:
    if not 1000 <= moment.year <= 9000:
        raise ValueError("The year must be between 1000 and 9000")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _end_of_a_bare_day(given: object) -> object:
    is_day = isinstance(given, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", given)
    return f"{given}T23:59:59.999999" if is_day else given


Name = Annotated[str, Field(max_length=limits.IDENTIFIER_CHARS), AfterValidator(_not_blank)]
Text = Annotated[str, AfterValidator(_not_blank), AfterValidator(_within_text_limit)]
Query = Annotated[str, Field(max_length=limits.QUERY_CHARS)]
Metadata = Annotated[dict[str, Any], AfterValidator(_small_enough)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
Until = Annotated[Moment, BeforeValidator(_end_of_a_bare_day)]
Integer = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Dollars = Annotated[float, Field(ge=0, le=MOST_USD)]
Count = Annotated[int, Field(ge=1, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[Name], Field(max_length=100)]
# Marks an argument that works everywhere, and is left out of the default profile's tool list.
RARE = Field(json_schema_extra={"rare": True})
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
Trigger = Literal[
    "agent_merged_pr", "user_merged_then_synced", "user_declared_work_done", "manual_closeout"
]


class Request(Shape):
    # A misspelt argument is refused, never silently ignored.
    model_config = ConfigDict(extra="forbid", validate_by_name=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class SnakeCase(Request):
    model_config = ConfigDict(alias_generator=None)


class Scoped(Request):
    scope: Literal["repo", "shared", "local"] = "repo"
    scope_key: Annotated[str, Field(max_length=limits.IDENTIFIER_CHARS)] | None = None
    # Clients turn these into `scopeKey`. They are accepted here and never opened.
    cwd: SkipJsonSchema[str | None] = None
    repo_path: SkipJsonSchema[str | None] = None

    @property
    def names_a_scope(self) -> bool:
        return bool(self.scope_key) or self.scope != "repo"


def scoped(scope_type: str, key: str | None) -> Scoped:
    return Scoped.model_validate({"scope": scope_type, "scopeKey": key})
