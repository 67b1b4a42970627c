"""The lists of a repo's conversations: everyone's, with search and filters, and one's own."""

from collections import defaultdict

from starlette.responses import Response

from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import FEED_SESSIONS
from teamlore_gateway.console.visit import Rows, Visit

_FILTERS = ("person", "branch", "file", "since", "until")
_CONVERSATIONS_SHOWN = 15
_MAX_HITS = 50
_HITS_PER_CONVERSATION = 3


def show(visit: Visit) -> Response:
    filters = {name: visit.parameter(name) for name in _FILTERS}
    branches = visit.call("list_branches", **visit.scope)
    values = {"branches": branches, "is_filtered": any(filters.values())}
    try:
        if query := visit.parameter("q"):
            page = _matching(visit, query, filters)
        else:
            page = visit.page("list_conversations", _CONVERSATIONS_SHOWN, **visit.scope, **filters)
    except InvalidRequest as error:
        # The form stays, so that the visitor can mend what they typed.
        return visit.show("timeline.html", error.status, problem=error.message, **values)
    return visit.show("timeline.html", page=page, **values)


def _matching(visit: Visit, query: str, filters: JsonObject) -> Rows:
    """List the conversations that hold the best matching turns, each with its `hits`."""
    hits = visit.call(
        "search", **visit.scope, **filters, query=query, types=["evidence"], limit=_MAX_HITS
    )
    by_session = defaultdict(list)
    for hit in hits:
        session_id = hit["evidence"]["sessionId"]
        if session_id not in FEED_SESSIONS:
            by_session[session_id].append(hit)

    page = visit.slice_page(list(by_session))
    conversations = []
    for session_id in page.rows:
        resolved = visit.call("resolve_reference", **visit.scope, reference=session_id)
        best_hits = by_session[session_id][:_HITS_PER_CONVERSATION]
        conversations.append(resolved["conversation"] | {"hits": best_hits})
    return page._replace(rows=conversations)


def own(visit: Visit) -> Response:
    only = "private" if visit.parameter("only") == "private" else "mine"
    page = visit.page("list_conversations", _CONVERSATIONS_SHOWN, **visit.scope, only=only)
    return visit.show("yours.html", page=page, only=only)
