"""Set and read the active task."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common import task_text
from teamlore.common.shapes import Shape
from teamlore.common.task_text import HEADINGS
from teamlore.continuity import tasks
from teamlore.errors import Conflict, InvalidRequest
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, INACTIVE, Memory
from teamlore_gateway.arguments import RARE, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.events import Lines
from teamlore_gateway.registry import AGENT, REVIEWER, operation


class OnBranch(Scoped):
    branch: Annotated[Name | None, RARE] = None


class Task(Shape):
    branch: str | None
    objective: str
    acceptance_criteria: list[str]
    constraints: list[str]
    key_paths: list[str]
    verification_commands: list[str]
    status: str
    plan: list[str]
    capsule: str
    markdown: str
    version: int
    author: str
    updated_at: datetime

    @classmethod
    def of(cls, memory: Memory) -> Self:
        parts = task_text.parse(memory.content)
        lines = {name: parts.get(heading, []) for name, heading in HEADINGS.items()}
        texts = {name: " ".join(lines[name]) for name in ("objective", "status", "capsule")}
        about = {name: getattr(memory, name) for name in ("version", "author", "updated_at")}
        return cls.model_validate(
            lines
            | texts
            | about
            | {"branch": tasks.name_of(memory) or None, "markdown": memory.content}
        )


@operation(Capability.READ, REVIEWER)
def get_task(call: Call, request: OnBranch) -> Task | None:
    """The branch's active task. If it never had one, the repo's newest."""
    found = tasks.active(call.tx, call.scope_id(request), request.branch)
    return Task.of(found) if found else None


class SetTask(OnBranch):
    objective: Query | None = None
    acceptance_criteria: Lines | None = None
    constraints: Lines | None = None
    key_paths: Lines | None = None
    verification_commands: Lines | None = None
    status: Query | None = None
    plan: Lines | None = Field(None, description="Steps. A done one starts with [x].")
    capsule: Name | None = Field(None, description="A name for capsuleText.")
    capsule_text: Text | None = Field(None, description="Exact details, too long for a briefing.")
    clear: bool = Field(False, description="Drop the earlier task.")
    markdown: Annotated[Text | None, RARE] = Field(None, description="The whole task.")
    base_version: Annotated[int | None, RARE] = Field(None, description="Refuse if it has moved.")


@operation(Capability.WRITE, AGENT)
def set_task(call: Call, request: SetTask) -> Task | None:
    """Keep the branch's task current: every briefing leads with it. Fields left out stay."""
    tx, scope, author = call.tx, call.writable_scope(request), call.principal.name
    memories.lock_scope(tx, scope.id)
    earlier = tasks.active(tx, scope.id, request.branch)
    if request.base_version not in (None, earlier.version if earlier else 0):
        raise Conflict("The task has changed meanwhile.", code="base_version_moved")
    # A new objective on a new branch is another task than the one that it was shown.
    is_inherited = earlier and tasks.name_of(earlier) != (request.branch or "")
    is_another = is_inherited and request.objective
    kept = "" if request.clear or is_another or not earlier else earlier.content
    parts = task_text.parse(request.markdown or kept)
    for name, heading in HEADINGS.items():
        if (given := getattr(request, name)) is not None:
            parts[heading] = given.splitlines() if isinstance(given, str) else given
    if request.capsule_text:
        if not parts.get(HEADINGS["capsule"]) or (is_inherited and not request.capsule):
            raise InvalidRequest("Give capsule, a name for the capsule's text.")
        tasks.write(
            tx, scope.id, tasks.CAPSULE, parts[HEADINGS["capsule"]][0], request.capsule_text, author
        )
    status = ACTIVE if task_text.parse(text := task_text.render(parts)) else INACTIVE
    if status == INACTIVE and not earlier:
        return None
    written = tasks.write(tx, scope.id, tasks.TASK, request.branch, text, author, status)
    return Task.of(written) if status == ACTIVE else None
