"""Export and import entries in Context Matters' JSON format."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from teamlore.access.principal import Capability
from teamlore.common import limits, scope_paths
from teamlore.common.memory_kinds import MemoryKind, kind_of
from teamlore.memories import by_kind, by_uuid, stocktaking
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.memories.stocktaking import Stock
from teamlore.scopes import by_path
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Moment, Name, Query, SnakeCase, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.arguments import TOOLS, Id, Meta, new_wording
from teamlore_gateway.dialects.cx.entries import OMIT_IF_NONE
from teamlore_gateway.dialects.cx.selection import EVERY_SCOPE, Choice, Selector
from teamlore_gateway.dialects.cx.writing import DEPOSIT_TAG
from teamlore_gateway.registry import operation


class Export(SnakeCase):
    scope: Selector | None = None
    format: Literal["json"] = "json"


class ExportedMeta(BaseModel):
    tags: Annotated[list[str] | None, OMIT_IF_NONE] = None
    confidence: Annotated[str | None, OMIT_IF_NONE] = None
    source: Annotated[str | None, OMIT_IF_NONE] = None
    expires_at: Annotated[datetime | None, OMIT_IF_NONE] = None
    priority: Annotated[int | None, OMIT_IF_NONE] = None


class ExportedEntry(BaseModel):
    id: str
    scope_path: str
    kind: str
    title: str
    body: str
    content_hash: str
    meta: Annotated[ExportedMeta | None, OMIT_IF_NONE]
    created_by: str
    created_at: datetime
    updated_at: datetime


class ExportedScope(BaseModel):
    path: str
    kind: str
    label: str
    parent_path: Annotated[str | None, OMIT_IF_NONE]
    created_at: datetime


class ExportedEntries(BaseModel):
    entries: list[ExportedEntry]
    scopes: list[ExportedScope]
    exported_at: datetime
    count: int


@operation(Capability.READ, TOOLS)
def cx_export(call: Call, request: Export) -> ExportedEntries:
    """Every active entry in full, as JSON for a backup. The default is all scopes."""
    paths = selection.resolve_many(call, request.scope or EVERY_SCOPE).paths
    active = Stock(list(paths), include_tasks=True).oldest_first(call.tx)
    exported = [_exported_entry(memory, paths[memory.scope_id]) for memory in active]
    scopes = [_exported_scope(scope) for scope in by_path.at_paths(call.tx, list(paths.values()))]
    return ExportedEntries(
        entries=sorted(exported, key=lambda entry: entry.scope_path),
        scopes=sorted(scopes, key=lambda scope: scope.path),
        exported_at=call.tx.now(),
        count=len(exported),
    )


def _exported_entry(memory: Memory, path: str) -> ExportedEntry:
    meta = ExportedMeta(
        tags=memory.tags or None,
        confidence=memory.details.confidence,
        source=memory.details.source,
        expires_at=memory.expires_at,
        priority=memory.importance or None,
    )
    has_meta = meta != ExportedMeta()
    return ExportedEntry(
        id=memory.uuid,
        scope_path=path,
        kind=kind_of(memory.category),
        title=entries.title_of(memory),
        body=memory.content,
        content_hash=entries.content_hash(path, memory),
        meta=meta if has_meta else None,
        created_by=stocktaking.creator_of(memory),
        created_at=memory.created_at,
        updated_at=memory.updated_at,
    )


def _exported_scope(scope: Scope) -> ExportedScope:
    level, label = scope_paths.leaf(scope.path)
    parent_path, _, _ = scope.path.rpartition("/")
    return ExportedScope(
        path=scope.path,
        kind=level,
        label=label,
        parent_path=parent_path or None,
        created_at=scope.created_at,
    )


class OpenMeta(Meta, extra="ignore"):
    # Context Matters allows any other metadata keys. They are accepted here, and dropped.
    pass


class EntryToImport(SnakeCase, extra="ignore"):
    id: Id
    scope_path: Query
    kind: MemoryKind
    title: Text
    body: Text
    meta: OpenMeta = OpenMeta()
    created_by: Name
    created_at: Moment
    updated_at: Moment
    superseded_by: Id | None = None


class Import(SnakeCase):
    entries: Annotated[list[EntryToImport], Field(max_length=limits.BATCH_EVENTS)]
    dry_run: bool = False


class ImportedEntries(BaseModel):
    added: int
    skipped: int


@operation(Capability.WRITE, profiles=())
def cx_import(call: Call, request: Import) -> ImportedEntries:
    """Add the entries of a cx_export with their ids and times. Those that are here are skipped."""
    scope_ids = {}
    paths = {scope_paths.require_valid(entry.scope_path) for entry in request.entries}
    for path in sorted(paths):
        scope, _ = selection.resolve_for_writing(call, Choice(kind="path", path=path))
        scope_ids[path] = scope.id
    # Lock in the order of the ids, so that two imports cannot deadlock.
    for scope_id in sorted(scope_ids.values()):
        memories.lock_scope(call.tx, scope_id)

    added = 0
    for entry in request.entries:
        if _import_entry(call, scope_ids[entry.scope_path], entry):
            added += 1
    if request.dry_run:
        call.discard()
    return ImportedEntries(added=added, skipped=len(request.entries) - added)


def _import_entry(call: Call, scope_id: int, entry: EntryToImport) -> bool:
    """Add an entry unless it is superseded or already stored, and say whether it was added."""
    if entry.superseded_by or by_uuid.is_or_was_stored(call.tx, entry.id):
        return False
    wording = new_wording(entry.title, entry.body, entry.kind, entry.created_by)
    wording = entry.meta.applied_to(wording)
    duplicate = by_kind.find_duplicate(call.tx, scope_id, wording)
    if duplicate:
        return False
    is_deposited = bool(wording.tags) and wording.tags[0] == DEPOSIT_TAG
    memories.write(
        call.tx,
        scope_id,
        wording,
        trust=Trust.ASSERTED,
        author=call.principal.name,
        role=MemoryRole.EXCHANGE if is_deposited else MemoryRole.FACT,
        imported=memories.ImportedIdentity(entry.id, entry.created_at, entry.updated_at),
    )
    return True
