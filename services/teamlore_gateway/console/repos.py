"""The list of repos, and the pages of one."""

from starlette.responses import Response

from teamlore_gateway.console import pictures
from teamlore_gateway.console.visit import Visit


def index(visit: Visit) -> Response:
    return visit.show("repos.html", page=visit.page("list_scopes"))


def briefing(visit: Visit) -> Response:
    branches = visit.call("list_branches", **visit.scope)
    branch = visit.asked("branch") or next(iter(branches), None)
    found = visit.call("get_briefing", **visit.scope, branch=branch)
    blocks = [block.split("\n") for block in found["text"].split("\n\n")]
    return visit.show(
        "briefing.html", branches=branches, branch=branch, blocks=blocks, tokens=found["tokens"]
    )


def timeline(visit: Visit) -> Response:
    page = visit.page("list_sessions", 10, **visit.scope)
    for row in page["rows"]:
        row["checkpoints"] = visit.call(
            "list_checkpoints", **visit.scope, sessionId=row["sessionId"], limit=3
        )
    return visit.show("timeline.html", page=page)


def session(visit: Visit) -> Response:
    named = visit.scope | {"sessionId": visit.asked("id") or ""}
    return visit.show(
        "session.html",
        turns=visit.page("list_events", 50, **named, fromSeq=visit.asked("from")),
        checkpoints=visit.page("list_checkpoints", 5, "checkpoints", **named),
    )


def sleep(visit: Visit) -> Response:
    return visit.show("sleep.html", page=visit.page("list_sleep_cycles", 1, **visit.scope))


def graph(visit: Visit) -> Response:
    found = visit.call("get_graph", **visit.scope, entity=visit.asked("entity"))
    picture = pictures.neighbourhood(found["entity"], found["links"])
    return visit.show(
        "graph.html", graph=found, picture=picture, links=visit.part(picture["links"])
    )
