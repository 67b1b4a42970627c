"""Context Matters' export, out and in."""

from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common import limits, scope_paths
from teamlore.common.memory_kinds import MemoryKind, kind_of
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, Tombstone, Trust
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Moment, Name, Query, SnakeCase, Text
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.entries import TOOLS, Id, Json, Meta, present
from teamlore_gateway.dialects.cx.listing import as_node
from teamlore_gateway.dialects.cx.selection import Choice, Selector
from teamlore_gateway.dialects.cx.writing import new_wording
from teamlore_gateway.registry import operation


class Export(SnakeCase):
    scope: Selector | None = None
    format: Literal["json"] = "json"


@operation(Capability.READ, TOOLS)
def cx_export(call: Call, request: Export) -> Json:
    """Every active entry in full, as JSON for a backup. The default is all scopes."""
    scopes, _ = selection.many(call, request.scope or Choice(kind="all"))
    active = select(Memory).where(Memory.scope_id.in_(scopes), Memory.status == ACTIVE)
    found = call.tx.scalars(active.order_by(Memory.created_at, Memory.id))
    rows = [_exported(each, scopes[each.scope_id]) for each in found]
    made = call.tx.execute(select(Scope.path, Scope.created_at).where(Scope.id.in_(scopes)))
    return {
        "entries": sorted(rows, key=lambda row: row["scope_path"]),
        "scopes": [
            present(**as_node(path), parent_path=path.rpartition("/")[0] or None, created_at=at)
            for path, at in sorted(made)
        ],
        "exported_at": call.tx.now(),
        "count": len(rows),
    }


def _exported(memory: Memory, path: str) -> Json:
    return present(
        id=memory.uuid,
        scope_path=path,
        kind=kind_of(memory.category),
        title=entries.title_of(memory),
        body=memory.content,
        content_hash=entries.content_hash(path, memory),
        meta=entries.meta_of(memory) or None,
        created_by=(memory.details.created_by or memory.author),
        created_at=memory.created_at,
        updated_at=memory.updated_at,
    )


class OpenMeta(Meta, extra="ignore"):
    pass


class Exported(SnakeCase, extra="ignore"):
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
    entries: Annotated[list[Exported], Field(max_length=limits.BATCH_EVENTS)]
    dry_run: bool = False


@operation(Capability.WRITE, ())
def cx_import(call: Call, request: Import) -> dict[str, int]:
    """Add the entries of a cx_export with their ids and times. Those that are here are skipped."""
    tx, added = call.tx, 0
    chosen = {scope_paths.checked(each.scope_path) for each in request.entries}
    scopes = {
        path: selection.writable(call, Choice(kind="path", path=path))[0].id
        for path in sorted(chosen)
    }
    for scope_id in sorted(scopes.values()):
        memories.lock_scope(tx, scope_id)
    for each in [] if request.dry_run else request.entries:
        scope_id = scopes[each.scope_path]
        wording = each.meta.put_on(
            new_wording(each.title, each.body, each.kind), created_by=each.created_by
        )
        is_known = tx.get(Tombstone, each.id) or tx.scalar(
            select(Memory.id).filter_by(uuid=each.id)
        )
        if not (is_known or each.superseded_by or entries.twin_of(tx, scope_id, wording)):
            memories.write(
                tx,
                scope_id,
                wording,
                trust=Trust.ASSERTED,
                author=call.principal.name,
                role=MemoryRole.EXCHANGE
                if wording.tags[:1] == ["conversation"]
                else MemoryRole.FACT,
                past=memories.ImportedIdentity(each.id, each.created_at, each.updated_at),
            )
            added += 1
    if request.dry_run:
        tx.rollback()
    return {"added": added, "skipped": len(request.entries) - added}
