"""Writing and reading durable memory."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.cites import Cites
from teamlore.errors import NotFound
from teamlore.memories import store
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import ACTIVE, Memory
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore_gateway.arguments import Integer, Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, Paged, paginate
from teamlore_gateway.registry import AGENT, REVIEWER, operation
from teamlore_gateway.views import CandidateView, MemoryView


class WordingArguments(Scoped):
    key: Name | None = None
    content: Text | None = None
    title: Name | None = None
    category: Name | None = None
    tags: Annotated[list[Name], Field(max_length=100)] | None = None
    importance: Integer | None = None
    # Filled in by clients, from the files of their checkout that the content names.
    cites: SkipJsonSchema[Cites | None] = None

    def over(self, base: Wording) -> Wording:
        given = self.model_dump(include=set(vars(base)), exclude_none=True, by_alias=False)
        return replace(base, **given)


class Remember(WordingArguments):
    content: Text


class Remembered(MemoryView):
    proposal: CandidateView | None = Field(
        None,
        description="Set if the memory is reviewed: it is unchanged and this waits for review.",
    )


@operation(Capability.WRITE, AGENT)
def remember(call: Call, request: Remember) -> Remembered:
    """Store a lasting fact, decision or runbook for the team; the same key updates it. Changing a
    reviewed memory files a proposal instead. Not for secrets or passing state."""
    scope = call.writable_scope(request)
    store.lock_scope(call.tx, scope.id)
    wording = request.over(Wording(key_from_content(request.content), request.content))
    memory, proposal = proposals.remember(call.tx, scope.id, wording, call.principal)
    return Remembered.of(call.tx, memory, proposal=proposal and CandidateView.of(call.tx, proposal))


class GetMemory(Scoped):
    key: Name


@operation(Capability.READ, AGENT)
def get_memory(call: Call, request: GetMemory) -> MemoryView | None:
    """Read one memory by its exact key. Null if there is none."""
    scope = call.find_scope(request)
    memory = store.find(call.tx, scope.id, request.key) if scope else None
    return MemoryView.of(call.tx, memory) if memory else None


class ListMemories(Paged):
    citing_files: bool = Field(False, description="Only those that cite a file.")


@operation(Capability.READ, REVIEWER)
def list_memories(call: Call, request: ListMemories) -> list[MemoryView] | Page[MemoryView]:
    """List a scope's active memories, newest first."""
    scope = call.find_scope(request)
    found = select(Memory).filter_by(status=ACTIVE)
    found = found.where(Memory.scope_id.in_([scope.id] if scope else []))
    return paginate(
        call.tx,
        request,
        "memories",
        found.where(Memory.cites.is_not(None)) if request.citing_files else found,
        lambda row: MemoryView.of(call.tx, row),
        by=Memory.id,
        descending=True,
    )


class FlagMemory(GetMemory):
    reason: Text
    cites: SkipJsonSchema[Cites | None] = None


@operation(Capability.WRITE, REVIEWER)
def flag_memory(call: Call, request: FlagMemory) -> CandidateView:
    """Ask a reviewer whether a memory still holds. Promoting the proposal confirms it."""
    if scope := call.find_scope(request):
        store.lock_scope(call.tx, scope.id)
    if not (scope and (memory := store.find(call.tx, scope.id, request.key))):
        raise NotFound(f"There is no memory {request.key!r}.", code="memory_not_found")
    wording = store.wording_of(memory)
    if request.cites:
        wording = replace(wording, cites=request.cites.as_json() if request.cites.files else None)
    author = call.principal.name
    return CandidateView.of(
        call.tx, proposals.propose_change(call.tx, memory, wording, author, request.reason)
    )
