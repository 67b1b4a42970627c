"""The forms of a memory's page, which correct it, deactivate it or go back to a version."""

from starlette.responses import Response

from teamlore.access.principal import Capability
from teamlore.common.json_types import JsonObject
from teamlore.common.text import printable
from teamlore.errors import Conflict, InvalidRequest
from teamlore.memories.models import ACTIVE, INACTIVE
from teamlore_gateway.console.visit import Visit


def change(visit: Visit) -> Response:
    """Make the change that the form asks for. Sending the same form twice is harmless."""
    visit.principal.require(Capability.WRITE)
    # The action may name a version, as in `revert:3`.
    action, _, version = visit.form.get("action", "").partition(":")
    if action == "correct":
        return _correct(visit)
    if action == "deactivate":
        return _deactivate(visit)
    if action == "revert":
        return _revert(visit, version)
    raise InvalidRequest("Choose to correct, deactivate or undo.")


def _correct(visit: Visit) -> Response:
    content = visit.form.get("content", "")
    memory = _provenance(visit)["memory"]
    was_active = memory["status"] == ACTIVE
    # The form showed the text without its control characters.
    if was_active and content.strip() == printable(memory["content"]).strip():
        has_moved = str(memory["version"]) != visit.form.get("seen")
        return visit.done("saved" if has_moved else "unchanged")
    result = visit.call("correct_memory", **_arguments(visit), content=content, reason=_why(visit))
    if result["proposal"]:
        return visit.done("proposed")
    return visit.done("saved" if was_active else "reactivated")


def _deactivate(visit: Visit) -> Response:
    try:
        result = visit.call("deactivate_memory", **_arguments(visit), reason=_why(visit))
    except Conflict:
        if _provenance(visit)["memory"]["status"] != INACTIVE:
            raise
        return visit.done("deactivated")
    return visit.done("proposed" if result["proposal"] else "deactivated")


def _revert(visit: Visit, version: str) -> Response:
    try:
        visit.call("revert_memory", **_arguments(visit), version=version or None)
    except Conflict:
        if not _is_back_at(visit, version):
            raise
    return visit.done("restored")


def _is_back_at(visit: Visit, version: str) -> bool:
    """Say whether the memory now has the text and the status of that version."""
    provenance = _provenance(visit)
    memory = provenance["memory"]
    for earlier in provenance["versions"]:
        if str(earlier["version"]) == version:
            return (earlier["content"], earlier["status"]) == (memory["content"], memory["status"])
    return False


def _provenance(visit: Visit) -> JsonObject:
    key = visit.request.query_params.get("key")
    provenance: JsonObject = visit.call("get_provenance", **visit.scope, key=key)
    return provenance


def _arguments(visit: Visit) -> JsonObject:
    key = visit.request.query_params.get("key")
    return visit.scope | {"key": key, "seenVersion": visit.form.get("seen", "0")}


def _why(visit: Visit) -> str | None:
    return visit.form.get("reason", "").strip() or None
