"""The list of repos, and the pages of one repo."""

from starlette.responses import Response

from teamlore_gateway.console.visit import Visit

_SESSIONS_SHOWN = 10
_CHECKPOINTS_IN_TIMELINE = 3
_TURNS_SHOWN = 50
_CHECKPOINTS_SHOWN = 5


def index(visit: Visit) -> Response:
    return visit.show("repos.html", page=visit.page("list_scopes"))


def briefing(visit: Visit) -> Response:
    branches = visit.call("list_branches", **visit.scope)
    branch = visit.parameter("branch")
    if branch is None and branches:
        branch = branches[0]
    result = visit.call("get_briefing", **visit.scope, branch=branch, includeSections=True)
    return visit.show(
        "briefing.html",
        branches=branches,
        branch=branch,
        sections=result["sections"],
        tokens=result["tokens"],
    )


def timeline(visit: Visit) -> Response:
    page = visit.page("list_sessions", _SESSIONS_SHOWN, **visit.scope)
    for session in page.rows:
        session["checkpoints"] = visit.call(
            "list_checkpoints",
            **visit.scope,
            sessionId=session["sessionId"],
            limit=_CHECKPOINTS_IN_TIMELINE,
        )
    return visit.show("timeline.html", page=page)


def session(visit: Visit) -> Response:
    arguments = visit.scope | {"sessionId": visit.parameter("id") or ""}
    turns = visit.page("list_events", _TURNS_SHOWN, **arguments, fromSeq=visit.parameter("from"))
    # The two lists are paged separately, so the second has its own cursor in the URL.
    cursor_parameter = "checkpoints"
    checkpoints = visit.page("list_checkpoints", _CHECKPOINTS_SHOWN, cursor_parameter, **arguments)
    return visit.show("session.html", turns=turns, checkpoints=checkpoints)
