"""Context Matters' store, deposit, update and forget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from teamlore.access.principal import Capability
from teamlore.common.memory_kinds import MemoryKind
from teamlore.common.text import one_line
from teamlore.errors import Conflict, NotFound
from teamlore.memories import by_kind, by_uuid, lineage, visibility
from teamlore.memories import store as memories
from teamlore.memories.entries import SEPARATOR
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, Trust
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore.scopes import by_path
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, SnakeCase, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.arguments import TOOLS, ByIds, Id, Meta, new_wording
from teamlore_gateway.dialects.cx.entries import OMIT_IF_NONE
from teamlore_gateway.dialects.cx.selection import GLOBAL, Selector
from teamlore_gateway.registry import operation

# The first tag of every deposited entry.
DEPOSIT_TAG = "conversation"


class Attributed(SnakeCase):
    scope: Selector | None = None
    created_by: Name = "agent:claude-code"


class Store(Meta, Attributed):
    title: Text
    body: Text
    kind: MemoryKind
    supersedes: Id | None = Field(None, description="The id of the entry that this replaces.")


class StoredEntry(BaseModel):
    id: str
    scope_path: str
    kind: str
    content_hash: str
    scope_created: bool
    superseded_id: str | None = None
    # Set instead of `superseded_id` if the older entry is reviewed: replacing it needs approval.
    proposal_id: Annotated[str | None, OMIT_IF_NONE] = None


@operation(Capability.WRITE, TOOLS)
def cx_store(call: Call, request: Store) -> StoredEntry:
    """Keep one piece of reusable knowledge. Store a person's correction at once, as feedback. The
    scope defaults to global and is made if need be; cwd_inferred is this repo."""
    scope, is_new = selection.resolve_for_writing(call, request.scope or GLOBAL)
    older = None
    if request.supersedes:
        older = _lock_entry(call, request.supersedes, also_lock=[scope.id])
    else:
        memories.lock_scope(call.tx, scope.id)
    wording = new_wording(
        request.title, request.body, request.kind, request.created_by, request.supersedes
    )
    # The request is a `Meta` too, so this sets the tags and the other metadata.
    wording = request.applied_to(wording)
    memory = _add(call, scope.id, wording, MemoryRole.FACT)
    result = StoredEntry(
        id=memory.uuid,
        scope_path=scope.path,
        kind=request.kind,
        content_hash=entries.content_hash(scope.path, memory),
        scope_created=is_new,
    )
    if older:
        reason = "An entry replaces it."
        proposal = proposals.deactivate(call.tx, older, call.principal, reason, memory)
        if proposal:
            result.proposal_id = proposal.uuid
        else:
            result.superseded_id = older.uuid
    return result


class Exchange(SnakeCase):
    user: Text
    assistant: Text
    title: Annotated[Text, Field(max_length=entries.TITLE_CHARS)] | None = None


class Deposit(Attributed):
    exchanges: Annotated[list[Exchange], Field(min_length=1, max_length=50)]
    summary: Text | None = None


class Deposited(BaseModel):
    deposited: int
    entry_ids: list[str]
    summary_id: str | None
    scope_path: str


@operation(Capability.WRITE, TOOLS)
def cx_deposit(call: Call, request: Deposit) -> Deposited:
    """At the end of a session, keep up to 50 exchanges as observations, with a summary that is
    linked to them. All are stored, or none."""
    scope, _ = selection.resolve_for_writing(call, request.scope or GLOBAL)
    memories.lock_scope(call.tx, scope.id)

    def add_observation(title: str, body: str, tags: list[str]) -> str:
        wording = new_wording(title, body, "observation", request.created_by)
        memory = _add(call, scope.id, replace(wording, tags=tags), MemoryRole.EXCHANGE)
        return memory.uuid

    entry_ids = []
    for exchange in request.exchanges:
        title = exchange.title or one_line(exchange.user, entries.TITLE_CHARS)
        body = exchange.user + SEPARATOR + exchange.assistant
        entry_ids.append(add_observation(title, body, [DEPOSIT_TAG]))
    summary_id = None
    if request.summary:
        summary_id = add_observation("Session summary", request.summary, [DEPOSIT_TAG, "summary"])
        lineage.record(call.tx, summary_id, entry_ids)
    return Deposited(
        deposited=len(entry_ids), entry_ids=entry_ids, summary_id=summary_id, scope_path=scope.path
    )


class Update(SnakeCase, extra="ignore"):
    id: Id
    title: Text | None = None
    body: Text | None = None
    kind: MemoryKind | None = None
    meta: Meta | None = Field(None, description="Replaces all of it.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set == {"id"}:
            raise ValueError("Give at least one of title, body, kind and meta")
        return self


class UpdatedEntry(BaseModel):
    id: str
    content_hash: str
    # Set if the entry is reviewed, in which case the change waits for approval.
    proposal_id: Annotated[str | None, OMIT_IF_NONE]


@operation(Capability.WRITE, TOOLS)
def cx_update(call: Call, request: Update) -> UpdatedEntry:
    """Change an entry's title, body, kind or metadata. To move it to another scope, call cx_store
    with supersedes."""
    memory = _lock_entry(call, request.id)
    if memory.status != ACTIVE:
        raise Conflict(f"Entry {request.id} is superseded or forgotten.", code="memory_inactive")
    wording = replace(
        memories.wording_of(memory),
        title=request.title or memory.title,
        content=request.body or memory.content,
        category=request.kind or memory.category,
    )
    if request.meta:
        wording = request.meta.applied_to(wording)
    if request.body or request.kind:
        _refuse_duplicate(call, memory.scope_id, wording)
    _, proposal = proposals.remember(call.tx, memory.scope_id, wording, call.principal)
    scope = call.tx.get_cached(Scope, memory.scope_id)
    return UpdatedEntry(
        id=memory.uuid,
        content_hash=entries.content_hash(scope.path, memory),
        proposal_id=proposal.uuid if proposal else None,
    )


class NotForgotten(BaseModel):
    id: str
    error: str


class Forgotten(BaseModel):
    forgotten: int = 0
    already_inactive: int = 0
    not_found: int = 0
    errors: list[NotForgotten] = Field(default_factory=list)


@operation(Capability.WRITE, TOOLS)
def cx_forget(call: Call, request: ByIds) -> Forgotten:
    """Take up to 100 entries that no longer hold out of every active read. Their history stays."""
    scope_ids = by_path.ids_among(call.visible_scope_ids)
    locked = by_uuid.find_and_lock(call.tx, request.ids, scope_ids)
    result = Forgotten()
    for uuid in request.ids:
        memory = locked.get(uuid)
        if memory is None:
            result.not_found += 1
        elif memory.status != ACTIVE:
            result.already_inactive += 1
        elif error := _forget(call, memory):
            result.errors.append(NotForgotten(id=uuid, error=error))
        else:
            result.forgotten += 1
    return result


def _forget(call: Call, memory: Memory) -> str | None:
    """Deactivate a memory and return None, or return the reason why it stays active."""
    if not visibility.is_editable(memory):
        return visibility.not_editable(memory).message
    proposal = proposals.deactivate(call.tx, memory, call.principal, "An agent asked to forget it.")
    return "It is reviewed, so a reviewer has been asked." if proposal else None


def _add(call: Call, scope_id: int, wording: Wording, role: MemoryRole) -> Memory:
    _refuse_duplicate(call, scope_id, wording)
    return memories.write(
        call.tx, scope_id, wording, trust=Trust.ASSERTED, author=call.principal.name, role=role
    )


def _refuse_duplicate(call: Call, scope_id: int, wording: Wording) -> None:
    if duplicate := by_kind.find_duplicate(call.tx, scope_id, wording):
        message = f"Duplicate content: entry {duplicate.uuid} has the same scope, kind and body."
        raise Conflict(message, code="duplicate_content")


def _lock_entry(call: Call, uuid: str, also_lock: Sequence[int] = ()) -> Memory:
    """Find an entry and lock its scope, along with the scopes whose ids are in `also_lock`."""
    scope_ids = by_path.ids_among(call.visible_scope_ids)
    locked = by_uuid.find_and_lock(call.tx, [uuid], scope_ids, also_lock)
    if uuid not in locked:
        raise NotFound(f"Entry not found: {uuid}.", code="memory_not_found")
    return locked[uuid]
