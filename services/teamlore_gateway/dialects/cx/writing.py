"""Store, deposit, update and forget."""

from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from teamlore.access.principal import Capability
from teamlore.common.memory_kinds import MemoryKind
from teamlore.common.text import one_line
from teamlore.errors import Conflict, NotFound
from teamlore.ids import new_id
from teamlore.memories import lineage, visibility
from teamlore.memories import store as memories
from teamlore.memories.details import MemoryDetails
from teamlore.memories.entries import SEPARATOR
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, Trust
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, SnakeCase, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.entries import TOOLS, Id, Json, Meta, present
from teamlore_gateway.dialects.cx.listing import ByIds, with_ids
from teamlore_gateway.dialects.cx.selection import GLOBAL, Selector
from teamlore_gateway.registry import operation


class Attributed(SnakeCase):
    scope: Selector | None = None
    created_by: Name = "agent:claude-code"


class Store(Meta, Attributed):
    title: Text
    body: Text
    kind: MemoryKind
    supersedes: Id | None = Field(None, description="The id of the entry that this replaces.")


@operation(Capability.WRITE, TOOLS)
def cx_store(call: Call, request: Store) -> Json:
    """Keep one piece of reusable knowledge. Store a person's correction at once, as feedback. The
    scope defaults to global and is made if need be; cwd_inferred is this repo."""
    scope, is_new = selection.writable(call, request.scope or GLOBAL)
    old = _locked(call, [request.supersedes] if request.supersedes else [], scope)
    if request.supersedes and not old:
        raise _unknown(request.supersedes)
    wording = request.put_on(
        new_wording(request.title, request.body, request.kind),
        created_by=request.created_by,
        supersedes=request.supersedes,
    )
    memory, superseded = _add(call, scope.id, wording), dict[str, str | None](superseded_id=None)
    for uuid, each in old.items():
        waiting = proposals.deactivate(
            call.tx, each, call.principal, "An entry replaces it.", memory
        )
        superseded |= {"proposal_id": waiting.uuid} if waiting else {"superseded_id": uuid}
    return {
        "id": memory.uuid,
        "scope_path": scope.path,
        "kind": request.kind,
        "content_hash": entries.content_hash(scope.path, memory),
        "scope_created": is_new,
        **superseded,
    }


class Exchange(SnakeCase):
    user: Text
    assistant: Text
    title: Annotated[Text, Field(max_length=80)] | None = None


class Deposit(Attributed):
    exchanges: Annotated[list[Exchange], Field(min_length=1, max_length=50)]
    summary: Text | None = None


@operation(Capability.WRITE, TOOLS)
def cx_deposit(call: Call, request: Deposit) -> Json:
    """At the end of a session, keep up to 50 exchanges as observations, with a summary that is
    linked to them. All are stored, or none."""
    scope, _ = selection.writable(call, request.scope or GLOBAL)
    memories.lock_scope(call.tx, scope.id)

    def add(title: str, body: str, *tags: str) -> str:
        wording = replace(
            new_wording(title, body, "observation"),
            tags=["conversation", *tags],
            details=MemoryDetails(created_by=request.created_by),
        )
        return _add(call, scope.id, wording, role=MemoryRole.EXCHANGE).uuid

    ids = [
        add(each.title or one_line(each.user, 80), each.user + SEPARATOR + each.assistant)
        for each in request.exchanges
    ]
    if summary_id := request.summary and add("Session summary", request.summary, "summary"):
        lineage.record(call.tx, summary_id, ids)
    return {
        "deposited": len(ids),
        "entry_ids": ids,
        "summary_id": summary_id,
        "scope_path": scope.path,
    }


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


@operation(Capability.WRITE, TOOLS)
def cx_update(call: Call, request: Update) -> Json:
    """Change an entry's title, body, kind or metadata. To move it to another scope, call cx_store
    with supersedes."""
    if (memory := _locked(call, [request.id]).get(request.id)) is None:
        raise _unknown(request.id)
    if memory.status != ACTIVE:
        raise Conflict(f"Entry {request.id} is superseded or forgotten.", code="memory_inactive")
    changes = present(title=request.title, content=request.body, category=request.kind)
    wording = replace(memories.wording_of(memory), **changes)
    wording = request.meta.put_on(wording) if request.meta else wording
    if request.body or request.kind:
        _refuse_twin(call, memory.scope_id, wording)
    _, waiting = proposals.remember(call.tx, memory.scope_id, wording, call.principal)
    return present(
        id=memory.uuid,
        content_hash=entries.content_hash(call.tx.related(Scope, memory.scope_id).path, memory),
        proposal_id=waiting and waiting.uuid,
    )


@operation(Capability.WRITE, TOOLS)
def cx_forget(call: Call, request: ByIds) -> Json:
    """Take up to 100 entries that no longer hold out of every active read. Their history stays."""
    found, errors = _locked(call, request.ids), []
    counts = dict.fromkeys(("forgotten", "already_inactive", "not_found"), 0)
    for uuid in request.ids:
        if (memory := found.get(uuid)) is None or memory.status != ACTIVE:
            counts["already_inactive" if memory else "not_found"] += 1
        elif not visibility.is_editable(memory):
            errors.append({"id": uuid, "error": visibility.not_editable(memory).message})
        elif proposals.deactivate(call.tx, memory, call.principal, "An agent asked to forget it."):
            errors.append({"id": uuid, "error": "It is reviewed, so a reviewer has been asked."})
        else:
            counts["forgotten"] += 1
    return {**counts, "errors": errors}


def new_wording(title: str, body: str, kind: str) -> Wording:
    """A key is searched too, so one made of the title's words would outlast a change of title."""
    return Wording(new_id().replace("-", "")[-14:], body, kind, title=title)


def _add(call: Call, scope_id: int, wording: Wording, **more: Any) -> Memory:
    _refuse_twin(call, scope_id, wording)
    return memories.write(
        call.tx, scope_id, wording, trust=Trust.ASSERTED, author=call.principal.name, **more
    )


def _refuse_twin(call: Call, scope_id: int, wording: Wording) -> None:
    if twin := entries.twin_of(call.tx, scope_id, wording):
        message = f"Duplicate content: entry {twin.uuid} has the same scope, kind and body."
        raise Conflict(message, code="duplicate_content")


def _locked(call: Call, ids: list[str], *also: Scope) -> dict[str, Memory]:
    held = {each.scope_id for each in with_ids(call, ids).values()}
    for scope_id in sorted(held | {each.id for each in also}):
        memories.lock_scope(call.tx, scope_id)
    return with_ids(call, ids)


def _unknown(uuid: str) -> NotFound:
    return NotFound(f"Entry not found: {uuid}.", code="memory_not_found")
