"""Context Matters' browse, get and statistics."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel

from teamlore.access.principal import Capability
from teamlore.common import scope_paths
from teamlore.common.memory_kinds import MemoryKind, kind_of
from teamlore.common.scope_selectors import INFERRED
from teamlore.db.database import Tx
from teamlore.memories import by_uuid, lineage, stocktaking
from teamlore.memories.by_kind import Labels
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.memories.stocktaking import Position, Stock
from teamlore.scopes import by_path
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Name, SnakeCase
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.cx import entries, selection
from teamlore_gateway.dialects.cx.arguments import TOOLS, ByIds, Limit
from teamlore_gateway.dialects.cx.entries import OMIT_IF_NONE, Bucket, EntryRow
from teamlore_gateway.dialects.cx.inference import Resolution
from teamlore_gateway.dialects.cx.selection import EVERY_SCOPE, Choice, Selector
from teamlore_gateway.paging import decode_cursor, encode_cursor
from teamlore_gateway.registry import operation

_NO_SCOPE_GIVEN = "No scope was given, so it was inferred from the folder. `all` lists every scope."
_TAGS_LISTED = 10


class Browse(SnakeCase):
    scope: Selector | None = None
    include_resolution: bool | None = None
    kind: MemoryKind | None = None
    tag: Name | None = None
    created_by: Name | None = None
    include_superseded: bool = False
    limit: Limit = 20
    cursor: Name | None = None


class BrowseHeader(BaseModel):
    sort_used: str = "updated_at desc"
    total: int
    returned: int
    kinds_histogram: list[Bucket]
    tags_histogram: list[Bucket]
    # Each is set if every entry of the page has the same value.
    scope: Annotated[str | None, OMIT_IF_NONE]
    kind: Annotated[str | None, OMIT_IF_NONE]
    created_by: Annotated[str | None, OMIT_IF_NONE]


class Browsed(BaseModel):
    header: BrowseHeader
    entries: list[EntryRow]
    has_more: bool
    next_cursor: Annotated[str | None, OMIT_IF_NONE]
    advisory: Annotated[str | None, OMIT_IF_NONE]
    resolution: Annotated[Resolution | None, OMIT_IF_NONE]


@operation(Capability.READ, TOOLS)
def cx_browse(call: Call, request: Browse) -> Browsed:
    """List entries page by page, the last changed first. It is for an inventory, not for search.
    The scope defaults to cwd_inferred."""
    paths, resolution = selection.resolve_many(call, request.scope or Choice(kind=INFERRED))
    labels = Labels(
        kinds=[request.kind] if request.kind else None,
        tags=[request.tag] if request.tag else None,
    )
    listing = Stock(list(paths), labels, request.created_by, request.include_superseded)
    after = None
    if request.cursor:
        after = decode_cursor(request.cursor, "cx_browse", _parse_position)
    # Fetch one extra entry, to learn whether there is a next page.
    memories = listing.last_changed(call.tx, request.limit + 1, after)
    page = memories[: request.limit]
    next_cursor = None
    if len(memories) > request.limit:
        last = page[-1]
        next_cursor = encode_cursor("cx_browse", f"{last.updated_at.isoformat()} {last.uuid}")

    now = call.tx.now()
    rows = [entries.as_row(memory, paths[memory.scope_id], now) for memory in page]
    header = BrowseHeader(
        total=listing.count(call.tx),
        returned=len(rows),
        kinds_histogram=entries.kinds_histogram(page),
        tags_histogram=entries.tags_histogram(page),
        scope=_only_value({row.scope for row in rows}),
        kind=_only_value({row.kind for row in rows}),
        created_by=_only_value({stocktaking.creator_of(memory) for memory in page}),
    )
    # The rows do not repeat what the header says.
    for row in rows:
        if header.scope:
            row.scope = None
        if header.kind:
            row.kind = None
    return Browsed(
        header=header,
        entries=rows,
        has_more=next_cursor is not None,
        next_cursor=next_cursor,
        advisory=None if request.scope else _NO_SCOPE_GIVEN,
        resolution=None if request.include_resolution is False else resolution,
    )


def _parse_position(text: str) -> Position:
    updated_at, uuid = text.split()
    return Position(datetime.fromisoformat(updated_at), uuid)


def _only_value(values: set[str | None]) -> str | None:
    return values.pop() if len(values) == 1 else None


class EntryRelation(BaseModel):
    kind: Literal["supersedes", "elaborates"]
    id: str


class FullEntry(BaseModel):
    id: str
    title: str
    scope: str
    kind: str
    age: str
    body: str
    tags: Annotated[list[str] | None, OMIT_IF_NONE]
    confidence: Annotated[str | None, OMIT_IF_NONE]
    superseded_by: Annotated[str | None, OMIT_IF_NONE]
    relations: Annotated[list[EntryRelation] | None, OMIT_IF_NONE]


class FullEntries(BaseModel):
    requested: int
    found: int
    missing: Annotated[list[str] | None, OMIT_IF_NONE]
    entries: Annotated[list[FullEntry] | None, OMIT_IF_NONE]


@operation(Capability.READ, TOOLS)
def cx_get(call: Call, request: ByIds) -> FullEntries:
    """The full bodies of up to 100 entries, for when a snippet is not enough."""
    tx = call.tx
    scope_ids = by_path.ids_among(call.visible_scope_ids)
    # A token for only some scopes may also read the reviewed memories of their ancestors.
    ancestor_ids = None
    if not call.principal.has_every_scope:
        ancestor_ids = by_path.ids_above(tx, call.visible_scope_ids)
    memories = by_uuid.find(tx, request.ids, scope_ids, ancestor_ids)
    now = tx.now()
    full_entries = []
    missing = []
    distinct_ids = dict.fromkeys(request.ids)
    for uuid in distinct_ids:
        if uuid in memories:
            full_entries.append(_full_entry(tx, memories[uuid], now))
        else:
            missing.append(uuid)
    return FullEntries(
        requested=len(request.ids),
        found=len(memories),
        missing=missing or None,
        entries=full_entries or None,
    )


def _full_entry(tx: Tx, memory: Memory, now: datetime) -> FullEntry:
    relations = []
    if memory.details.supersedes:
        relations.append(EntryRelation(kind="supersedes", id=memory.details.supersedes))
    if memory.role == MemoryRole.EXCHANGE:
        for source in lineage.sources_of(tx, memory.uuid):
            relations.append(EntryRelation(kind="elaborates", id=source))
    superseded_by = None
    if memory.status != ACTIVE:
        # In Context Matters, a forgotten entry is superseded by itself.
        superseded_by = memory.superseded_by or memory.uuid
    return FullEntry(
        id=memory.uuid,
        title=entries.title_of(memory),
        scope=tx.get_cached(Scope, memory.scope_id).path,
        kind=kind_of(memory.category),
        age=entries.age_of(memory, now),
        body=memory.content,
        tags=memory.tags or None,
        confidence=memory.details.confidence,
        superseded_by=superseded_by,
        relations=relations or None,
    )


class Stats(SnakeCase):
    tag_sort: Literal["count", "name"] = "count"


class TagCount(BaseModel):
    tag: str
    count: int


class ScopeNode(BaseModel):
    path: str
    kind: str
    label: str
    entry_count: int


class StoreStats(BaseModel):
    active: int
    superseded: int
    scopes: int
    relations: int
    db_size_bytes: int
    kinds: dict[str, int]
    top_tags: list[TagCount]
    scope_tree: list[ScopeNode]


@operation(Capability.READ, TOOLS)
def cx_stats(call: Call, request: Stats) -> StoreStats:
    """What the store holds: counts by kind, tag and scope, and the tree of scopes."""
    paths = selection.resolve_many(call, EVERY_SCOPE).paths
    totals = stocktaking.totals(call.tx, list(paths))

    tags = [TagCount(tag=tag, count=count) for tag, count in sorted(totals.by_tag.items())]
    if request.tag_sort == "count":
        tags.sort(key=lambda tag: -tag.count)
    scope_tree = []
    for scope_id, path in paths.items():
        level, label = scope_paths.leaf(path)
        entry_count = totals.by_scope_id[scope_id]
        scope_tree.append(ScopeNode(path=path, kind=level, label=label, entry_count=entry_count))
    return StoreStats(
        active=totals.by_scope_id.total(),
        superseded=totals.inactive,
        scopes=len(paths),
        relations=totals.links,
        db_size_bytes=call.tx.store_bytes() if call.principal.has_every_scope else 0,
        kinds=totals.by_kind,
        top_tags=tags[:_TAGS_LISTED],
        scope_tree=scope_tree,
    )
