"""Set and read the active task."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common import task_text
from teamlore.common.shapes import Shape
from teamlore.common.task_text import HEADINGS
from teamlore.continuity import tasks
from teamlore.memories.models import Memory
from teamlore_gateway.arguments import RARE, Name, Query, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.operations.events import Lines
from teamlore_gateway.registry import FOR_AGENTS, FOR_REVIEWERS, operation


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

        def lines(name: str) -> list[str]:
            return parts.get(HEADINGS[name], [])

        return cls(
            branch=tasks.name_of(memory) or None,
            objective=" ".join(lines("objective")),
            acceptance_criteria=lines("acceptance_criteria"),
            constraints=lines("constraints"),
            key_paths=lines("key_paths"),
            verification_commands=lines("verification_commands"),
            status=" ".join(lines("status")),
            plan=lines("plan"),
            capsule=" ".join(lines("capsule")),
            markdown=memory.content,
            version=memory.version,
            author=memory.author,
            updated_at=memory.updated_at,
        )


@operation(Capability.READ, FOR_REVIEWERS)
def get_task(call: Call, request: OnBranch) -> Task | None:
    """The branch's active task. If it never had one, the repo's newest."""
    task = tasks.active(call.tx, call.scope_id(request), request.branch)
    return Task.of(task) if task else None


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

    def changed_parts(self) -> task_text.Parts:
        """Return the lines of each part that the caller gave, by heading."""
        values = {
            "objective": self.objective,
            "acceptance_criteria": self.acceptance_criteria,
            "constraints": self.constraints,
            "key_paths": self.key_paths,
            "verification_commands": self.verification_commands,
            "status": self.status,
            "plan": self.plan,
            "capsule": self.capsule,
        }
        parts = {}
        for name, value in values.items():
            if isinstance(value, str):
                parts[HEADINGS[name]] = value.splitlines()
            elif value is not None:
                parts[HEADINGS[name]] = value
        return parts


@operation(Capability.WRITE, FOR_AGENTS)
def set_task(call: Call, request: SetTask) -> Task | None:
    """Keep the branch's task current. Briefings lead with it. Fields left out stay."""
    edit = tasks.TaskEdit(
        parts=request.changed_parts(),
        markdown=request.markdown,
        clear=request.clear,
        capsule_text=request.capsule_text,
        base_version=request.base_version,
    )
    scope = call.writable_scope(request)
    task = tasks.update(call.tx, scope.id, request.branch, edit, call.principal.name)
    return Task.of(task) if task else None
