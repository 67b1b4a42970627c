"""The operation that updates the read-only copy of a repo's Markdown notes."""

from typing import Annotated, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.cited_files import OBJECT_ID
from teamlore.common.shapes import Shape
from teamlore.memories import mirror
from teamlore.memories.store import Wording
from teamlore_gateway.arguments import Count, Moment, Name, Request, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.registry import operation


class Section(Request):
    path: Name
    id: Name
    category: Literal["convention", "decision", "pitfall", "module"]
    title: Name
    content: Text

    def wording(self) -> Wording:
        key = mirror.section_key(self.path, self.id)
        return Wording(key, self.content, self.category, title=self.title)


class MirrorNotes(Scoped):
    commit: Annotated[str, Field(pattern=f"^{OBJECT_ID}$")]
    committed_at: Moment
    depth: Count = Field(description="How many commits lead up to it.")
    sections: Annotated[list[Section], Field(max_length=10_000)]


class MirrorResult(Shape):
    written: int
    removed: int


# No MCP profile lists this as a tool.
@operation(Capability.WRITE, profiles=())
def mirror_notes(call: Call, request: MirrorNotes) -> MirrorResult:
    """Make the mirror of a repo's notes match a commit of its default branch, unless it has seen a
    later one. teamlore's own clients call this."""
    scope = call.writable_scope(request)
    commit = mirror.Commit(request.commit, request.committed_at, request.depth)
    sections = [section.wording() for section in request.sections]
    counts = mirror.sync(call.tx, scope.id, commit, sections, call.principal.name)
    return MirrorResult(written=counts.written, removed=counts.removed)
