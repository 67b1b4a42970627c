"""What an agent may propose."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from teamlore.common import limits
from teamlore.common.text import one_line, storable
from teamlore_cli.notes.rejection import Rejection

# The category that each may touch.
INTENTS = {
    "update_current": "current",
    "update_shared": "current",
    "session_log": "sessions",
    "add_pitfall": "pitfalls",
    "record_decision": "decisions",
    "refresh_module": "modules",
    "update_conventions": "conventions",
    "archive_stale": "archive",
}
# The fields that each needs.
OPERATIONS = {
    "create_file": ("content",),
    "append_section": ("heading", "heading_level", "content"),
    "replace_section": ("target", "content"),
    "append_to_section": ("target", "content"),
    "replace_section_content": ("target", "content"),
    "archive_section": ("target", "archive_path", "replacement"),
    "remove_section": ("target", "archive_path"),
    "rename_heading": ("target", "new_heading"),
}
ARCHIVING = ("archive_section", "remove_section")
SOURCE_TYPES = ("file", "test", "user", "session", "inference", "external")
CONFIDENCES = ("confirmed", "inferred", "user-provided", "stale", "unknown")


def _one_of(values: Any, default: str = "") -> Any:
    """Listed for the agent, and checked later, so that a wrong one has its own reason."""
    return Field(default, json_schema_extra={"enum": list(values)})


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=limits.TEXT_BYTES)

    @model_validator(mode="before")
    @classmethod
    def _cleaned(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        kept = {name: value for name, value in given.items() if value not in (None, "")}
        return {name: storable(v) if isinstance(v, str) else v for name, v in kept.items()}


class Operation(Arguments):
    operation: str = _one_of(OPERATIONS)
    path: str = Field("", description="Inside .agent-memory/, such as decisions.md.")
    section_id: str = ""
    heading: str = Field("", description="Of a new section, or in place of section_id.")
    heading_level: int = Field(0, ge=0, le=6)
    occurrence: int = Field(1, ge=0)
    parent_section_id: str = ""
    content: str = Field(
        "", description="For append_section and replace_section, with the heading."
    )
    if_exists: Literal["reject", "append", "replace"] = "reject"
    if_missing: Literal["reject", "append", "create_file"] = "reject"
    archive_path: str = ""
    replacement: str = Field("", description="The stub that archive_section leaves.")
    reason: str = ""
    new_heading: str = ""
    new_heading_level: int = Field(0, ge=0, le=6)

    @property
    def target(self) -> str:
        return self.section_id or self.heading


class Source(Arguments):
    type: str = _one_of(SOURCE_TYPES)
    ref: str = ""


class Proposal(Arguments):
    intent: str = _one_of(INTENTS)
    operations: list[Operation] = Field(default_factory=list, max_length=100)
    rationale: str = ""
    sources: list[Source] = Field(default_factory=list, max_length=100)
    confidence: str = _one_of(CONFIDENCES, "inferred")
    owner: dict[str, str] | None = None


def read_proposal(given: Any) -> Proposal:
    try:
        return Proposal.model_validate(given)
    except ValidationError as error:
        raise Rejection("validation_failed", explained(error)) from None


def explained(error: ValidationError) -> str:
    problems = error.errors(include_input=False)[:5]
    return " ".join(f"{one_line('.'.join(map(str, p['loc'])), 120)}: {p['msg']}." for p in problems)
