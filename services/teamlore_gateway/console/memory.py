"""Finding memories, and one memory with its history."""

from datetime import datetime

from starlette.responses import Response

from teamlore.errors import Conflict, InvalidRequest
from teamlore_gateway.console.rendering import as_csv, link, scope_of
from teamlore_gateway.console.visit import PAGE_SIZE, Json, Visit

_COLUMNS = "key title content category tags trust status author version updatedAt".split()
_FILTERS = ("category", "trust", "tag", "status")
_SCOPES_OFFERED, _BEST, _HANDOFFS_READ = 200, 100, 20


def search(visit: Visit) -> Response:
    scopes = visit.call("list_scopes", limit=_SCOPES_OFFERED)
    fullest = max(scopes, key=lambda each: each["memories"], default=None)
    if not (chosen := visit.asked("scope") or (fullest and scope_of(fullest))):
        return visit.show("memories.html", page={"rows": []}, scopes=[])
    asked = _filters(visit) | dict(zip(("scope", "scopeKey"), chosen.split(":", 1), strict=False))
    if query := visit.asked("q"):
        if visit.asked("status") not in (None, "active"):
            raise InvalidRequest(
                "Only active memory is searched. Clear the words to list the rest."
            )
        limit = min(visit.offset() + PAGE_SIZE + 1, _BEST)
        hits = visit.call("search", **asked, query=query, types=["memory"], limit=limit)
        page = visit.part([hit["memory"] for hit in hits])
    else:
        page = visit.page("list_memories", **asked, status=visit.asked("status"))
    return visit.show(
        "memories.html",
        page=page,
        scopes=list(dict.fromkeys([*map(scope_of, scopes), chosen])),
        chosen=chosen,
        export=link("memories.csv", scope=chosen, **{name: visit.asked(name) for name in _FILTERS}),
    )


def export(visit: Visit) -> Response:
    asked = _filters(visit) | visit.scope
    return as_csv(
        "memories", _COLUMNS, visit.every("list_memories", **asked, status=visit.asked("status"))
    )


def _filters(visit: Visit) -> Json:
    tags = [tag] if (tag := visit.asked("tag")) else None
    return {"category": visit.asked("category"), "trust": visit.asked("trust"), "tags": tags}


def show(visit: Visit) -> Response:
    found = visit.call("get_provenance", **_named(visit))
    memory, versions = found["memory"], visit.part(found["versions"])
    return visit.show(
        "memory.html",
        memory=memory,
        versions=versions,
        sources=found["derivedFromKeys"],
        files=_cited_files(visit, memory),
    )


def _named(visit: Visit) -> Json:
    return visit.scope | {"key": visit.request.query_params.get("key")}


def _cited_files(visit: Visit, memory: Json) -> dict[str, Json | None]:
    """Each with the newest handoff that left it otherwise. The gateway has no checkout."""
    cited = (memory["cites"] or {}).get("files", {})
    found, written = dict.fromkeys(cited), datetime.fromisoformat(memory["updatedAt"])
    for checkpoint in (
        visit.call("list_checkpoints", **visit.scope, limit=_HANDOFFS_READ, level=0)[::-1]
        if cited
        else []
    ):
        is_later = datetime.fromisoformat(checkpoint["coversTo"]) > written
        for change in checkpoint["structured"]["changes"] if is_later else []:
            is_new = (
                change["blob"] != cited.get(change["path"])
                if change["blob"]
                else change["seq"] >= checkpoint["fromSeq"]
            )
            if change["path"] in cited and is_new:
                found[change["path"]] = {"action": change["action"], **checkpoint}
    return found


def change(visit: Visit) -> Response:
    form, named = visit.form, _named(visit)
    if (current := visit.call("get_memory", **named)) and str(current["version"]) != form.get(
        "seen"
    ):
        raise Conflict("The memory has changed since you opened it. Look at it again.")
    reason = form.get("reason", "").strip() or None
    match form.get("action", "").partition(":"):
        case "correct", _, _:
            result = visit.call(
                "correct_memory", **named, content=form.get("content"), reason=reason
            )
        case "deactivate", _, _:
            result = visit.call("deactivate_memory", **named, reason=reason)
        case "revert", _, version:
            result = visit.call("revert_memory", **named, version=version or None)
        case _:
            raise InvalidRequest("Choose to correct, deactivate or undo.")
    return visit.done("proposed" if result.get("proposal") else "saved")
