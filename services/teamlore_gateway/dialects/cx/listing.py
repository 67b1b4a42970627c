"""Browse, get and statistics."""

from collections import Counter
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, func, select, tuple_

from teamlore.access.principal import Capability
from teamlore.common import scope_paths
from teamlore.common.memory_kinds import MemoryKind, kind_of
from teamlore.common.scope_selectors import INFERRED
from teamlore.db.database import Tx
from teamlore.memories.models import ACTIVE, Lineage, Memory, MemoryRole, Trust
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, SnakeCase
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.entries import TOOLS, Ids, Json, present
from teamlore_gateway.dialects.cx.finding import Limit
from teamlore_gateway.dialects.cx.selection import Choice, Selector
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import operation

_DEFAULTED = "No scope was given, so it was inferred from the folder. `all` lists every scope."


class Browse(SnakeCase):
    scope: Selector | None = None
    include_resolution: bool | None = None
    kind: MemoryKind | None = None
    tag: Name | None = None
    created_by: Name | None = None
    include_superseded: bool = False
    limit: Limit = 20
    cursor: Name | None = None


@operation(Capability.READ, TOOLS)
def cx_browse(call: Call, request: Browse) -> Json:
    """List entries page by page, the last changed first. It is for an inventory, not for search.
    The scope defaults to cwd_inferred."""
    scopes, resolution = selection.many(call, request.scope or Choice(kind=INFERRED))
    labels = entries.labelled(
        [request.kind] if request.kind else None, [request.tag] if request.tag else None
    )
    wanted = select(Memory).where(Memory.scope_id.in_(scopes), *labels)
    wanted = wanted if request.include_superseded else wanted.filter_by(status=ACTIVE)
    wanted = (
        wanted.where(entries.CREATED_BY.in_([request.created_by])) if request.created_by else wanted
    )
    total, now = call.tx.scalar(wanted.with_only_columns(func.count())), call.tx.now()
    if request.cursor:
        last = decode_cursor(request.cursor, "cx_browse", _position)
        wanted = wanted.where(tuple_(Memory.updated_at, Memory.uuid) < last)
    newest = wanted.order_by(Memory.updated_at.desc(), Memory.uuid.desc())
    found = call.tx.scalars(newest.limit(request.limit + 1)).all()
    page, has_more = found[: request.limit], len(found) > request.limit
    rows = [entries.as_row(each, scopes[each.scope_id], now) for each in page]
    header = {"sort_used": "updated_at desc", "total": total, "returned": len(rows)}
    header |= entries.histograms(rows)
    for name in ("scope", "kind"):
        if len({row[name] for row in rows}) == 1:
            header[name], *_ = [row.pop(name) for row in rows]
    if len(creators := {(each.details.created_by or each.author) for each in page}) == 1:
        header["created_by"] = creators.pop()
    position = f"{page[-1].updated_at.isoformat()} {page[-1].uuid}" if has_more else None
    return present(
        header=header,
        entries=rows,
        has_more=has_more,
        next_cursor=position and encode_cursor("cx_browse", position),
        advisory=None if request.scope else _DEFAULTED,
        resolution=None if request.include_resolution is False else resolution,
    )


def _position(text: str) -> tuple[datetime, str]:
    at, uuid = text.split()
    return datetime.fromisoformat(at), uuid


class ByIds(SnakeCase, extra="ignore"):
    ids: Ids


def with_ids(call: Call, ids: list[str], *, or_inherited: bool = False) -> dict[str, Memory]:
    reachable = selection.visible(call).order_by(None)
    is_open: ColumnElement[bool] = Memory.scope_id.in_(reachable.with_only_columns(Scope.id))
    if or_inherited and not call.principal.has_every_scope:
        own = [scope_paths.ROOT, *call.tx.scalars(reachable.with_only_columns(Scope.path))]
        above = select(Scope.id).where(
            Scope.path.in_({up for path in own for up in scope_paths.chain(path)})
        )
        is_open |= (
            Memory.scope_id.in_(above)
            & (Memory.trust == Trust.REVIEWED)
            & (Memory.status == ACTIVE)
        )
    found = select(Memory).where(Memory.uuid.in_(ids), is_open)
    return {
        each.uuid: each for each in call.tx.scalars(found.execution_options(populate_existing=True))
    }


@operation(Capability.READ, TOOLS)
def cx_get(call: Call, request: ByIds) -> Json:
    """The full bodies of up to 100 entries, for when a snippet is not enough."""
    found, ids, now = (
        with_ids(call, request.ids, or_inherited=True),
        list(dict.fromkeys(request.ids)),
        call.tx.now(),
    )
    return present(
        requested=len(request.ids),
        found=len(found),
        missing=[each for each in ids if each not in found] or None,
        entries=[_in_full(call.tx, found[each], now) for each in ids if each in found] or None,
    )


def _in_full(tx: Tx, memory: Memory, now: datetime) -> Json:
    elaborated = select(Lineage.source).filter_by(derived=memory.uuid).order_by(Lineage.source)
    relations = {
        "supersedes": list(filter(None, [memory.details.supersedes])),
        "elaborates": tx.scalars(elaborated).all() if memory.role == MemoryRole.EXCHANGE else [],
    }
    return present(
        id=memory.uuid,
        title=entries.title_of(memory),
        scope=tx.related(Scope, memory.scope_id).path,
        kind=kind_of(memory.category),
        age=entries.age_of(memory, now),
        body=memory.content,
        tags=memory.tags or None,
        confidence=memory.details.confidence,
        superseded_by=None if memory.status == ACTIVE else memory.superseded_by or memory.uuid,
        relations=[{"kind": kind, "id": id_} for kind, ids in relations.items() for id_ in ids]
        or None,
    )


class Stats(SnakeCase):
    tag_sort: Literal["count", "name"] = "count"


@operation(Capability.READ, TOOLS)
def cx_stats(call: Call, request: Stats) -> Json:
    """What the store holds: counts by kind, tag and scope, and the tree of scopes."""
    tx, (scopes, _) = call.tx, selection.many(call, Choice(kind="all"))
    by_scope, by_kind, by_tag = Counter[int](), Counter[str](), Counter[str]()
    own = select(func.count()).select_from(Memory).where(Memory.scope_id.in_(scopes))
    active = own.with_only_columns(Memory.scope_id, Memory.category, Memory.tags).filter_by(
        status=ACTIVE
    )
    for scope_id, category, tags in tx.execute(active.execution_options(yield_per=2_000)):
        by_scope[scope_id] += 1
        by_kind[kind_of(category)] += 1
        by_tag.update(tags)
    relations = (
        own.where(Memory.superseded_by.is_not(None)),
        own.filter_by(role=MemoryRole.EXCHANGE).join(Lineage, Lineage.derived == Memory.uuid),
    )
    tags = sorted(by_tag, key=lambda tag: (-by_tag[tag] * (request.tag_sort == "count"), tag))
    return {
        "active": by_scope.total(),
        "superseded": tx.scalar(own.where(Memory.status != ACTIVE)),
        "scopes": len(scopes),
        "relations": sum(tx.scalar(each) or 0 for each in relations),
        "db_size_bytes": tx.store_bytes() if call.principal.has_every_scope else 0,
        "kinds": dict(by_kind),
        "top_tags": [{"tag": tag, "count": by_tag[tag]} for tag in tags[:10]],
        "scope_tree": [
            as_node(path) | {"entry_count": by_scope[id_]} for id_, path in scopes.items()
        ],
    }


def as_node(path: str) -> Json:
    return dict(zip(("path", "kind", "label"), (path, *scope_paths.leaf(path)), strict=True))
