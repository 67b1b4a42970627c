"""The list of repos, and the pages of one repo."""

from starlette.responses import Response

from teamlore_gateway.console import pictures
from teamlore_gateway.console.visit import Visit

_SESSIONS_SHOWN = 10
_CHECKPOINTS_IN_TIMELINE = 3
_TURNS_SHOWN = 50
_CHECKPOINTS_SHOWN = 5
_CYCLES_SHOWN = 1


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


def sleep(visit: Visit) -> Response:
    page = visit.page("list_sleep_cycles", _CYCLES_SHOWN, **visit.scope)
    return visit.show("sleep.html", page=page)


def graph(visit: Visit) -> Response:
    result = visit.call("get_graph", **visit.scope, entity=visit.parameter("entity"))
    picture = pictures.neighbourhood(result["entity"], result["links"])
    links = visit.slice_page(picture.links)
    return visit.show("graph.html", graph=result, picture=picture, links=links)
