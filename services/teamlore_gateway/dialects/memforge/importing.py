"""Import the lines of a MemForge export."""

import json
from collections import defaultdict
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from teamlore.access.principal import Capability
from teamlore.common import limits
from teamlore.common.json_types import JsonObject
from teamlore.common.text import one_line
from teamlore.ids import digest
from teamlore.memories import foreign
from teamlore.memories.details import MemoryDetails
from teamlore.memories.foreign import Arrival, ForeignMemory
from teamlore.memories.models import MemoryRole
from teamlore.memories.store import Wording
from teamlore.scopes.tree import ScopeName
from teamlore_gateway.arguments import Metadata, Moment, Name, Share, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    AgentRequest,
    MemForgeRequest,
    Namespace,
    Result,
    scope_of_agent,
)
from teamlore_gateway.registry import operation

_CARRIED_TYPES = ("memory", "procedure", "reflection")
_KEY_DIGEST_CHARS = 16
_MAX_TYPE_CHARS = 40


class _Line(MemForgeRequest):
    namespace: Namespace | None = None


class _MemoryLine(_Line):
    type: Literal["memory"]
    content: Text
    summary: str | None = None
    metadata: Metadata = Field(default_factory=dict)
    importance: Share | None = None
    confidence: Share | None = None
    consolidated_at: Moment | None = None

    def as_foreign(self) -> ForeignMemory:
        key = _key("warm", self.content)
        details = MemoryDetails(metadata=self.metadata).changed(
            summary=self.summary, time_start=self.consolidated_at, time_end=self.consolidated_at
        )
        return ForeignMemory(
            source_id=key,
            wording=Wording(key, self.content, details=details),
            created_at=self.consolidated_at,
            weight=self.importance,
            confidence=self.confidence,
        )


class _ProcedureLine(_Line):
    type: Literal["procedure"]
    condition: Text
    action: Text
    confidence: Share | None = None
    active: bool = True

    def as_foreign(self) -> ForeignMemory:
        content = f"{self.condition}: {self.action}"
        key = _key("procedure", content)
        details = MemoryDetails(condition=self.condition, action=self.action)
        return ForeignMemory(
            source_id=key,
            wording=Wording(key, content, category="procedure", details=details),
            role=MemoryRole.PROCEDURE,
            is_active=self.active,
            confidence=self.confidence,
        )


class _ReflectionLine(_Line):
    type: Literal["reflection"]
    content: Text
    key_insights: list[str] = Field(default_factory=list)
    reflection_level: Annotated[int, Field(ge=1, le=100)] = 1

    def as_foreign(self) -> ForeignMemory:
        key = _key("reflection", self.content)
        wording = Wording(
            key,
            self.content,
            category="reflection",
            importance=self.reflection_level,
            details=MemoryDetails(insights=self.key_insights),
        )
        return ForeignMemory(source_id=key, wording=wording, role=MemoryRole.REFLECTION)


_CarriedLine = _MemoryLine | _ProcedureLine | _ReflectionLine
_CARRIED_LINE: TypeAdapter[_CarriedLine] = TypeAdapter(
    Annotated[_CarriedLine, Field(discriminator="type")]
)


def _key(prefix: str, content: str) -> str:
    """An export has no ids, so a line is known by its text."""
    return f"{prefix}-{digest(content)[:_KEY_DIGEST_CHARS]}"


class Import(AgentRequest):
    # Any repo's key, since `teamlore import` sends the checkout's.
    agent_id: Name
    lines: Annotated[list[JsonValue], Field(max_length=limits.BATCH_EVENTS)]
    dry_run: bool = False


class Problem(Result):
    # The line's position in the request, from 0.
    index: int
    message: str


class Imported(Result):
    imported: int = 0
    errors: int = 0
    # The rest is not in MemForge's reply.
    duplicates: int = 0
    # Counts of the lines that are not carried, by their type.
    skipped: dict[str, int] = Field(default_factory=dict)
    problems: list[Problem] = Field(default_factory=list)


@operation(Capability.WRITE, ROUTE_ONLY)
def memforge_import(call: Call, request: Import) -> Imported:
    """Add the memories, procedures and reflections of an export. Those that are here are
    skipped."""
    # This checks the caller's grant even if no line is carried.
    call.scope_name(request.scope)
    result = Imported()
    lines = _read_lines(request.lines, result)
    result.errors = len(result.problems)
    # For each scope: its memories, by the index of their lines.
    by_scope: dict[ScopeName, dict[int, ForeignMemory]] = defaultdict(dict)
    for index, line in lines.items():
        scope = scope_of_agent(request.agent_id, line.namespace or request.namespace)
        by_scope[call.scope_name(scope)][index] = line.as_foreign()

    # Scopes are locked in one order, so that two imports cannot deadlock.
    for scope_name in sorted(by_scope, key=lambda name: name.key):
        _add_to_scope(call, scope_name, by_scope[scope_name], result)
    if request.dry_run:
        call.discard()
    return result


def _add_to_scope(
    call: Call, scope_name: ScopeName, memories: dict[int, ForeignMemory], result: Imported
) -> None:
    indexes = _oldest_reflections_first(memories)
    in_order = [memories[index] for index in indexes]
    arrivals = foreign.add_all(call.tx, scope_name, in_order, call.principal.name)
    for index, arrival in zip(indexes, arrivals, strict=True):
        if arrival is Arrival.ADDED:
            result.imported += 1
        elif arrival is Arrival.KNOWN:
            result.duplicates += 1
        else:
            message = "teamlore has another version of it, which stays."
            result.problems.append(Problem(index=index, message=message))


def _read_lines(lines: list[JsonValue], result: Imported) -> dict[int, _CarriedLine]:
    """Give the lines that can be stored, by their indexes, and note the others in `result`."""
    carried = {}
    for index, line in enumerate(lines):
        if not isinstance(line, dict) or not isinstance(line.get("type"), str):
            message = "It is not a JSON object with a type."
            result.problems.append(Problem(index=index, message=message))
        elif line["type"] not in _CARRIED_TYPES:
            line_type = one_line(str(line["type"]), _MAX_TYPE_CHARS)
            result.skipped[line_type] = result.skipped.get(line_type, 0) + 1
        else:
            try:
                carried[index] = _CARRIED_LINE.validate_python(line)
            except ValidationError as error:
                result.problems.append(Problem(index=index, message=_explain(error)))
    return carried


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    # The first part is the line's type.
    field = ".".join(str(part) for part in problem["loc"][1:])
    return f"{field}: {problem['msg'].removeprefix('Value error, ')}."


def _oldest_reflections_first(memories: dict[int, ForeignMemory]) -> list[int]:
    """Order the indexes. An export has reflections newest first, and here their ids order them."""
    reflections = []
    others = []
    for index, memory in memories.items():
        if memory.role is MemoryRole.REFLECTION:
            reflections.append(index)
        else:
            others.append(index)
    return others + reflections[::-1]


def with_parsed_lines(arguments: JsonObject) -> JsonObject:
    """Parse the lines of a request to the route. Redacting them as text would break their JSON."""
    lines = arguments.get("lines")
    if not isinstance(lines, list):
        return arguments
    return arguments | {"lines": [_parsed(line) for line in lines]}


def _parsed(line: object) -> Any:
    """Return a line's value, or None if it is not JSON."""
    if not isinstance(line, str):
        return line
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
