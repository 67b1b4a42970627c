"""The read-only copy of a repo's Markdown notes."""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.cited_files import OBJECT_ID
from teamlore.memories import store as memories
from teamlore.memories.details import MemoryDetails
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryRole, Trust
from teamlore_gateway.arguments import Count, Moment, Name, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.registry import operation


class Section(Request):
    path: Name
    id: Name
    category: Literal["convention", "decision", "pitfall", "module"]
    title: Name
    content: Text


class MirrorNotes(Scoped):
    commit: Annotated[str, Field(pattern=f"^{OBJECT_ID}$")]
    committed_at: Moment
    depth: Count = Field(description="How many commits lead up to it.")
    sections: Annotated[list[Section], Field(max_length=10_000)]

    def is_behind(self, memory: Memory) -> bool:
        """Both, since a clock can be wrong, and a history rewritten or shallow."""
        seen = memory.details
        if seen.committed_at is None or seen.depth is None or seen.commit == self.commit:
            return False
        return self.committed_at <= seen.committed_at and self.depth <= seen.depth


@operation(Capability.WRITE, ())
def mirror_notes(call: Call, request: MirrorNotes) -> dict[str, int]:
    """Make the mirror of a repo's notes match a commit of its default branch, unless it has seen a
    later one. teamlore's own clients call this."""
    scope, tx = call.writable_scope(request), call.tx
    memories.lock_scope(tx, scope.id)
    held = {
        each.key: each
        for each in tx.scalars(select(Memory).filter_by(scope_id=scope.id, role=MemoryRole.MIRROR))
    }
    counts = Counter(written=0, removed=0)
    stamp = MemoryDetails(
        commit=request.commit, committed_at=request.committed_at, depth=request.depth
    )
    if newest := max(held.values(), key=lambda each: (each.updated_at, each.id), default=None):
        if request.is_behind(newest):
            return dict(counts)
        # So that a commit counts as seen even if it changes no section.
        newest.details = stamp
    cites = {"commit": request.commit, "files": {}}

    def write(wording: memories.Wording, status: str) -> None:
        stamped = replace(wording, details=stamp, cites=cites)
        memories.write(
            tx,
            scope.id,
            stamped,
            trust=Trust.ASSERTED,
            role=MemoryRole.MIRROR,
            author=call.principal.name,
            status=status,
        )
        counts["written" if status == ACTIVE else "removed"] += 1

    for key, each in {f"{each.path}#{each.id}": each for each in request.sections}.items():
        wording = memories.Wording(key, each.content, each.category, title=each.title)
        memory = held.pop(key, None)
        # A memory that someone wrote under that key is theirs.
        if not (wording.restates(memory) if memory else memories.find(tx, scope.id, key)):
            write(wording, ACTIVE)
    for memory in held.values():
        if memory.status == ACTIVE:
            write(memories.wording_of(memory), INACTIVE)
    return dict(counts)
