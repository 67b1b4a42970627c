"""The pages that find memories, and that show one memory with its history."""

from datetime import datetime

from starlette.responses import RedirectResponse, Response

from teamlore.access import grants
from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeType
from teamlore_gateway.console.rendering import as_csv, link, scope_of
from teamlore_gateway.console.visit import MAX_COUNTED, PAGE_SIZE, Rows, Visit

_CSV_COLUMNS = "key title content category tags trust status author version updatedAt".split()
_FILTERS = ("category", "trust", "tag", "status")
_MAX_SCOPES_OFFERED = 200
_MAX_HITS = 100
_MAX_CHECKPOINTS_READ = 20


def search(visit: Visit) -> Response:
    """List or search one scope's memories. The default scope is the one with the most."""
    scopes = visit.call("list_scopes", limit=_MAX_SCOPES_OFFERED, countUpTo=MAX_COUNTED)
    chosen = visit.parameter("scope")
    if chosen is None:
        if not scopes:
            return visit.show("memories.html", page=Rows([]), scopes=[])
        largest = max(scopes, key=lambda scope: scope["memories"])
        chosen = scope_of(largest)

    offered = [scope_of(scope) for scope in scopes]
    if chosen not in offered:
        offered.append(chosen)
    scope_type, _, key = chosen.partition(":")
    scope = {"scope": scope_type, "scopeKey": key or None}
    labels = visit.call("get_memory_labels", **scope)
    hint = None
    try:
        page = _matching_memories(visit, scope | _filter_arguments(visit, labels))
    except InvalidRequest as refusal:
        page = Rows([])
        hint = refusal.message
    filters = {name: visit.parameter(name) for name in _FILTERS}
    return visit.show(
        "memories.html",
        page=page,
        hint=hint,
        labels=labels,
        scopes=offered,
        chosen=chosen,
        export=link("memories.csv", scope=chosen, **filters),
    )


def _matching_memories(visit: Visit, arguments: JsonObject) -> Rows:
    status = visit.parameter("status")
    query = visit.parameter("q")
    if query is None:
        return visit.page("list_memories", **arguments, status=status)
    if status not in (None, "active"):
        raise InvalidRequest("Only active memory is searched. Clear the words to list the rest.")
    # Fetch one extra hit, to learn whether there is a next page.
    limit = min(visit.offset() + PAGE_SIZE + 1, _MAX_HITS)
    hits = visit.call("search", **arguments, query=query, types=["memory"], limit=limit)
    return visit.slice_page([hit["memory"] for hit in hits])


def export(visit: Visit) -> Response:
    labels = visit.call("get_memory_labels", **visit.scope)
    arguments = _filter_arguments(visit, labels) | visit.scope
    memories = visit.all_rows("list_memories", **arguments, status=visit.parameter("status"))
    return as_csv("memories", _CSV_COLUMNS, memories)


def _filter_arguments(visit: Visit, labels: JsonObject) -> JsonObject:
    tags = None
    if typed := visit.parameter("tag"):
        # The operations tell tags apart by case, so each stored spelling is passed.
        tags = [typed, *(tag for tag in labels["tags"] if tag.casefold() == typed.casefold())]
    return {
        "category": visit.parameter("category"),
        "trust": visit.parameter("trust"),
        "tags": tags,
    }


def show(visit: Visit) -> Response:
    key = visit.request.query_params.get("key")
    provenance = visit.call("get_provenance", **visit.scope, key=key)
    memory = provenance["memory"]
    # A repo's page also opens the shared memories that are in its briefing.
    is_inherited = memory["scopeType"] != visit.scope["scope"]
    is_shared = memory["scopeType"] == ScopeType.SHARED
    if is_inherited and is_shared and grants.allows(visit.principal, tree.SHARED):
        return RedirectResponse(visit.here(scope=scope_of(memory)), 303)
    return visit.show(
        "memory.html",
        memory=memory,
        is_inherited=is_inherited,
        versions=visit.slice_page(provenance["versions"]),
        sources=provenance["derivedFromKeys"],
        files=_cited_files(visit, memory),
    )


def _cited_files(visit: Visit, memory: JsonObject) -> dict[str, JsonObject | None]:
    """Map each file that the memory cites to the newest later checkpoint that changed it, or None.

    The gateway has no checkout, so it knows only the changes that checkpoints record.
    """
    cited_blobs = (memory["cites"] or {}).get("files", {})
    if not cited_blobs:
        return {}
    changed_by: dict[str, JsonObject | None] = dict.fromkeys(cited_blobs)
    written_at = datetime.fromisoformat(memory["updatedAt"])
    # Level 0 leaves out the consolidations, which summarise other checkpoints.
    newest_first = visit.call(
        "list_checkpoints", **visit.scope, limit=_MAX_CHECKPOINTS_READ, level=0
    )
    for checkpoint in reversed(newest_first):
        if datetime.fromisoformat(checkpoint["coversTo"]) <= written_at:
            continue
        for change in checkpoint["structured"]["changes"]:
            path = change["path"]
            if path in cited_blobs and _is_new_change(change, cited_blobs[path], checkpoint):
                changed_by[path] = {"action": change["action"], **checkpoint}
    return changed_by


def _is_new_change(change: JsonObject, cited_blob: str | None, checkpoint: JsonObject) -> bool:
    """Say whether a change left the file different from the version that the memory cites."""
    if change["blob"]:
        return bool(change["blob"] != cited_blob)
    # With no blob id to compare, count only a change made in this checkpoint's own turns.
    # A checkpoint also repeats the changes of its session's earlier ones.
    return bool(change["seq"] >= checkpoint["fromSeq"])
