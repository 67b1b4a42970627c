"""Take in the memories that `teamlore import` has read from another memory system."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common import limits
from teamlore.common.shapes import Shape
from teamlore.memories import foreign
from teamlore.memories.foreign import Arrival, ForeignMemory
from teamlore.memories.models import MemoryRole
from teamlore.memories.store import Wording
from teamlore_gateway.arguments import Integer, Moment, Name, Names, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation


class MemoryInput(Request):
    id: Name = Field(description="Its id in the source.")
    kind: Literal["memory", "task", "capsule"] = "memory"
    key: Name | None = Field(None, description="For a task its branch, for a capsule its name.")
    title: Name | None = None
    content: Text
    category: Name = "note"
    tags: Names = Field(default_factory=list)
    importance: Integer = 0
    active: bool = True
    created_at: Moment | None = None
    updated_at: Moment | None = None

    def as_foreign(self) -> ForeignMemory:
        key = self.key or ""
        if self.kind == "memory":
            role = MemoryRole.FACT
            wording = Wording(
                key, self.content, self.category, self.tags, self.importance, self.title
            )
        else:
            role = MemoryRole.TASK
            wording = Wording(f"{self.kind}:{key}", self.content, category=self.kind)
        return ForeignMemory(
            source_id=self.id,
            wording=wording,
            role=role,
            is_active=self.active,
            created_at=self.created_at,
            updated_at=self.updated_at,
        )


class ImportMemories(Scoped):
    memories: Annotated[list[MemoryInput], Field(max_length=limits.BATCH_EVENTS)]
    dry_run: bool = False


class ImportedMemories(Shape):
    added: int = 0
    duplicates: int = Field(0, description="Stored already, or edited or purged since.")
    different: list[int] = Field(
        default_factory=list, description="The positions of those stored with another text."
    )


@operation(Capability.WRITE, ONLY_IN_ALL)
def import_memories(call: Call, request: ImportMemories) -> ImportedMemories:
    """Add memories from another system, with their times. It changes no stored memory, and brings
    back no purged one."""
    memories = [memory.as_foreign() for memory in request.memories]
    arrivals = foreign.add_all(call.tx, call.scope_name(request), memories, call.principal.name)
    result = ImportedMemories()
    for position, arrival in enumerate(arrivals):
        if arrival is Arrival.ADDED:
            result.added += 1
        elif arrival is Arrival.KNOWN:
            result.duplicates += 1
        else:
            result.different.append(position)
    if request.dry_run:
        call.discard()
    return result
