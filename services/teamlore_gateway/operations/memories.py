"""Operations that write and read durable memory."""

from dataclasses import replace
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.common.cites import Cites
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.memories import listings, store
from teamlore.memories.models import Trust
from teamlore.memories.remembering import new_wording
from teamlore.memories.store import Wording
from teamlore.review import by_hand, decisions, proposals
from teamlore.review.proposals import Outcome
from teamlore_gateway.arguments import RARE, ChangeOfSeen, Integer, Name, Names, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import (
    FOR_AGENTS,
    FOR_REVIEWERS,
    IN_ESSENTIAL,
    ONLY_IN_ALL,
    operation,
)
from teamlore_gateway.views import CandidateView, MemoryView

Value = TypeVar("Value")


class WordingArguments(Scoped):
    # The fields of a memory that a caller can set.
    key: Name | None = None
    content: Text | None = None
    title: Annotated[Name | None, RARE] = None
    category: Name | None = None
    tags: Names | None = None
    importance: Integer | None = None
    # Filled in by clients, from the files of their checkout that the content names.
    cites: SkipJsonSchema[Cites | None] = None

    def over(self, base: Wording) -> Wording:
        """Return `base`, with each field that the caller gave replaced."""
        cites = self.cites.model_dump(exclude_none=True, by_alias=False) if self.cites else None
        return Wording(
            key=_or_default(self.key, base.key),
            content=_or_default(self.content, base.content),
            title=_or_default(self.title, base.title),
            category=_or_default(self.category, base.category),
            tags=_or_default(self.tags, base.tags),
            importance=_or_default(self.importance, base.importance),
            cites=_or_default(cites, base.cites),
            details=base.details,
        )


def _or_default(argument: Value | None, default: Value) -> Value:
    """Return the argument unless it is absent. An empty list and a zero count as given."""
    return default if argument is None else argument


class InPackage(Scoped):
    # Filled in by clients: the monorepo's package that the caller works in.
    package: SkipJsonSchema[Name | None] = None


class Remember(InPackage, WordingArguments):
    content: Text


class RememberResult(MemoryView):
    proposal: CandidateView | None = Field(
        None,
        description="Set if the memory is reviewed: it is unchanged and this waits for review.",
    )

    @classmethod
    def of_outcome(cls, tx: Tx, outcome: Outcome) -> Self:
        view = cls.of(tx, outcome.memory)
        if outcome.proposal:
            view.proposal = CandidateView.of(tx, outcome.proposal)
        return view


def _say_what_was_stored(result: RememberResult) -> str:
    if result.proposal:
        return f"The memory {result.key} is reviewed, so it stays. Your change waits for review."
    return f"Remembered with the key {result.key} ({result.trust})."


@operation(Capability.WRITE, FOR_AGENTS | IN_ESSENTIAL, as_text=_say_what_was_stored)
def remember(call: Call, request: Remember) -> RememberResult:
    """Store a lasting fact, decision or runbook for the team. The same key updates it. Not for
    secrets or passing state."""
    scope = call.writable_scope(request)
    store.lock_scope(call.tx, scope.id)
    defaults = new_wording(call.tx, scope.id, request.content, request.key, request.package)
    wording = request.over(defaults)
    outcome = proposals.remember(call.tx, scope.id, wording, call.principal)
    return RememberResult.of_outcome(call.tx, outcome)


class NewWording(WordingArguments):
    key: Name
    content: Text
    reason: Text | None = None


class CorrectMemory(ChangeOfSeen, NewWording):
    pass


@operation(Capability.WRITE, FOR_REVIEWERS)
def correct_memory(call: Call, request: CorrectMemory) -> RememberResult:
    """Reword an existing memory. The old text stays in its history. Without the right to review, a
    change to a reviewed memory becomes a proposal."""
    memory = call.memory(request, request.key, request.seen_version)
    reworded = store.wording_of(memory).with_content(request.content)
    outcome = proposals.remember(
        call.tx,
        memory.scope_id,
        request.over(reworded),
        call.principal,
        trust=decisions.trust_of(call.principal),
        reason=request.reason,
    )
    return RememberResult.of_outcome(call.tx, outcome)


class DeactivateMemory(ChangeOfSeen):
    key: Name
    reason: Text | None = None


@operation(Capability.WRITE, FOR_REVIEWERS)
def deactivate_memory(call: Call, request: DeactivateMemory) -> RememberResult:
    """Take a memory that no longer holds out of search and briefings. Its history stays."""
    memory = call.memory(request, request.key, request.seen_version)
    proposal = proposals.deactivate(call.tx, memory, call.principal, request.reason)
    return RememberResult.of_outcome(call.tx, Outcome(memory, proposal))


class PromoteMemory(InPackage, NewWording):
    source_checkpoint_id: Name | None = None
    source_session_id: Name | None = None
    source_raw_event_ids: Names | None = None


@operation(Capability.WRITE, FOR_REVIEWERS)
def promote_memory(call: Call, request: PromoteMemory) -> RememberResult:
    """Store a memory in your own words, naming the checkpoint, session or turns that it comes
    from. It counts as reviewed only if your token may review."""
    scope = call.writable_scope(request)
    store.lock_scope(call.tx, scope.id)
    defaults = new_wording(call.tx, scope.id, request.content, request.key, request.package)
    wording = request.over(defaults)
    origin = by_hand.find_origin(
        call.tx,
        scope.id,
        checkpoint_uuid=request.source_checkpoint_id,
        external_session_id=request.source_session_id,
        event_ids=request.source_raw_event_ids or [],
    )
    outcome = by_hand.promote(call.tx, scope.id, wording, call.principal, origin, request.reason)
    return RememberResult.of_outcome(call.tx, outcome)


class GetMemory(Scoped):
    key: Name


@operation(Capability.READ, FOR_AGENTS)
def get_memory(call: Call, request: GetMemory) -> MemoryView | None:
    """Read one memory by its exact key. Null if there is none."""
    scope = call.find_scope(request)
    if scope is None:
        return None
    memory = store.find(call.tx, scope.id, request.key)
    return MemoryView.of(call.tx, memory) if memory else None


class ListMemories(ScopedPageRequest):
    citing_files: bool = Field(False, description="Only those that cite a file.")
    category: Name | None = None
    tags: Names | None = None
    trust: Trust | None = None
    status: Literal["active", "inactive", "cold", "all"] = Field(
        "active", description="Only all includes memories that have expired."
    )


@operation(Capability.READ, FOR_REVIEWERS)
def list_memories(call: Call, request: ListMemories) -> list[MemoryView] | Page[MemoryView]:
    """List a scope's memories, newest first."""
    listing = listings.newest_memories(
        call.scope_id(request),
        status=None if request.status == "all" else request.status,
        category=request.category,
        tags=request.tags,
        trust=request.trust,
        citing_files=request.citing_files,
    )
    return page_of(call.tx, request, "memories", listing, lambda row: MemoryView.of(call.tx, row))


class MemoryLabels(Shape):
    categories: list[str]
    tags: list[str]


@operation(Capability.READ, ONLY_IN_ALL)
def get_memory_labels(call: Call, request: Scoped) -> MemoryLabels:
    """The categories and tags that a scope's recent memories have, the most used first."""
    labels = listings.common_labels(call.tx, call.scope_id(request))
    return MemoryLabels(categories=labels.categories, tags=labels.tags)


class FlagMemory(GetMemory):
    reason: Text
    cites: SkipJsonSchema[Cites | None] = None


@operation(Capability.WRITE, FOR_REVIEWERS)
def flag_memory(call: Call, request: FlagMemory) -> CandidateView:
    """Ask a reviewer whether a memory still holds. Promoting the proposal confirms it."""
    memory = call.memory(request, request.key)
    wording = store.wording_of(memory)
    if request.cites:
        cites = request.cites.as_json() if request.cites.files else None
        wording = replace(wording, cites=cites)
    # A flag is a proposed change that leaves the text as it is.
    flag = proposals.propose_change(call.tx, memory, wording, call.principal.name, request.reason)
    return CandidateView.of(call.tx, flag)
