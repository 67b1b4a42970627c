"""What an agent may propose.

The models have comments in place of docstrings, which would appear in the tools' schemas.
"""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from teamlore.common import limits
from teamlore.common.text import one_line, storable
from teamlore_cli.notes.paths import Category
from teamlore_cli.notes.rejection import Rejection

# Each intent, and the category that it may touch.
INTENTS = {
    "update_current": Category.CURRENT,
    "update_shared": Category.CURRENT,
    "session_log": Category.SESSIONS,
    "add_pitfall": Category.PITFALLS,
    "record_decision": Category.DECISIONS,
    "refresh_module": Category.MODULES,
    "update_conventions": Category.CONVENTIONS,
    "archive_stale": Category.ARCHIVE,
}
# Each operation, and the attributes of `Operation` that it needs.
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
SOURCE_TYPES = ("file", "test", "user", "session", "inference", "external")
CONFIDENCES = ("confirmed", "inferred", "user-provided", "stale", "unknown")

_MAX_OPERATIONS = 100
_MAX_SOURCES = 100
_MAX_HEADING_LEVEL = 6
_MAX_EXPLAINED_ERRORS = 5
_SHOWN_FIELD_CHARS = 120


def _one_of(choices: Iterable[str], default: str = "") -> Any:
    """Declare a field whose choices are listed in the schema, but not enforced by pydantic.

    They are checked later, so that a wrong value gets a specific reason such as `invalid_intent`.
    """
    return Field(default, json_schema_extra={"enum": list(choices)})


# The base of the tools' arguments.
class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_max_length=limits.TEXT_BYTES)

    @model_validator(mode="before")
    @classmethod
    def _clean(cls, arguments: object) -> object:
        """Treat null and "" as left out, and make each text safe to store."""
        if not isinstance(arguments, dict):
            return arguments
        cleaned = {}
        for name, value in arguments.items():
            if value in (None, ""):
                continue
            cleaned[name] = storable(value) if isinstance(value, str) else value
        return cleaned


# One change to one file.
class Operation(Arguments):
    operation: str = _one_of(OPERATIONS)
    path: str = Field("", description="Inside .agent-memory/, such as decisions.md.")
    section_id: str = ""
    heading: str = Field("", description="Of a new section, or in place of section_id.")
    # 0 means not given.
    heading_level: int = Field(0, ge=0, le=_MAX_HEADING_LEVEL)
    # Which of several sections with the same heading, counted from 1.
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
    # 0 keeps the heading's level.
    new_heading_level: int = Field(0, ge=0, le=_MAX_HEADING_LEVEL)

    @property
    def target(self) -> str:
        """The id or the heading that names the section."""
        return self.section_id or self.heading

    @property
    def is_archiving(self) -> bool:
        """Whether it moves a section to `archive_path`."""
        return self.operation in ("archive_section", "remove_section")


# Evidence for a proposal, such as a file or something the user said.
class Source(Arguments):
    type: str = _one_of(SOURCE_TYPES)
    ref: str = ""


# Operations that are applied together or not at all.
class Proposal(Arguments):
    intent: str = _one_of(INTENTS)
    operations: list[Operation] = Field(default_factory=list, max_length=_MAX_OPERATIONS)
    rationale: str = ""
    sources: list[Source] = Field(default_factory=list, max_length=_MAX_SOURCES)
    confidence: str = _one_of(CONFIDENCES, "inferred")
    owner: dict[str, str] | None = None


def read_proposal(arguments: object) -> Proposal:
    """Validate a tool call's arguments, and reject them if they are malformed."""
    try:
        return Proposal.model_validate(arguments)
    except ValidationError as error:
        raise Rejection("validation_failed", explain(error)) from None


def explain(error: ValidationError) -> str:
    """Describe the first few problems, without the values, which may be secrets."""
    sentences = []
    for problem in error.errors(include_input=False)[:_MAX_EXPLAINED_ERRORS]:
        field = ".".join(str(part) for part in problem["loc"])
        sentences.append(f"{one_line(field, _SHOWN_FIELD_CHARS)}: {problem['msg']}.")
    return " ".join(sentences)
