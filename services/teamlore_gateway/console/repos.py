"""The front page, the list of repos, and what one repo knows."""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from teamlore.common.json_types import JsonObject
from teamlore.common.recent_work import BRANCH_IDLE_DAYS
from teamlore.db.base import utc_now
from teamlore_gateway.console import citations
from teamlore_gateway.console.visit import MAX_COUNTED, PAGE_SIZE, Rows, Visit

_SCOPES_READ = 20
_LESSONS_AT_HOME = 5
_WORK_SHOWN = 5
_CONVERSATIONS_AT_HOME = 5
_CONVERSATIONS_OF_FILE = 10
_ANSWER_TOKENS = 1_500
# The periods that the page of counts offers, in days, by the value of `?period=`.
_PERIODS = {"7": 7, "30": 30, "90": 90, "all": None}
_DEFAULT_PERIOD = "30"


def front(visit: Visit) -> Response:
    """Show the visitor's repo if they have only one, and else the list."""
    if visit.scope:
        return home(visit)
    scopes = visit.call("list_scopes", limit=_SCOPES_READ, withPrivate=True, countUpTo=1)
    keys = {scope["scopeKey"] for scope in scopes if scope["scopeType"] in ("repo", "private")}
    if len(keys) != 1 or len(scopes) == _SCOPES_READ:
        return index(visit)
    query = urlencode({**visit.request.query_params, "scope": f"repo:{keys.pop()}"})
    request = Request({**visit.request.scope, "query_string": query.encode()})
    return home(replace(visit, request=request))


def index(visit: Visit) -> Response:
    page = visit.page("list_scopes", withPrivate=True, countUpTo=MAX_COUNTED)
    repo_keys = {scope["scopeKey"] for scope in page.rows if scope["scopeType"] == "repo"}
    # A private part is listed only if the team has nothing in its repo.
    rows = [
        scope
        for scope in page.rows
        if scope["scopeType"] != "private" or scope["scopeKey"] not in repo_keys
    ]
    return visit.show("repos.html", page=page._replace(rows=rows), max_counted=MAX_COUNTED)


def home(visit: Visit) -> Response:
    return visit.show(
        "home.html",
        lessons=_best_lessons(visit, _LESSONS_AT_HOME),
        recent=visit.call("get_recent_work", **visit.scope, limit=_WORK_SHOWN),
        recent_days=BRANCH_IDLE_DAYS,
        conversations=visit.call("list_conversations", **visit.scope, limit=_CONVERSATIONS_AT_HOME),
    )


def ask(visit: Visit) -> Response:
    exchanges = []
    if question := visit.parameter("q"):
        answer = visit.call("recall", **visit.scope, query=question, budgetTokens=_ANSWER_TOKENS)
        exchanges = citations.in_answer(answer["text"])
    return visit.show("ask.html", exchanges=exchanges)


def lessons(visit: Visit) -> Response:
    result, page = _page_of_lessons(visit, trust=visit.parameter("trust"))
    return visit.show("lessons.html", lessons=result, page=page)


def file(visit: Visit) -> Response:
    path = visit.parameter("path")
    if path is None:
        return visit.show("file.html", path=None)
    _, lessons_about = _page_of_lessons(visit, file=path)
    return visit.show(
        "file.html",
        path=path,
        lessons=lessons_about,
        page=visit.page("list_conversations", _CONVERSATIONS_OF_FILE, **visit.scope, file=path),
    )


def _page_of_lessons(visit: Visit, **filters: str | None) -> tuple[JsonObject, Rows]:
    # One extra lesson tells whether there is a next page.
    limit = min(visit.offset() + PAGE_SIZE + 1, MAX_COUNTED)
    result = _best_lessons(visit, limit, **filters)
    return result, visit.slice_page(result["lessons"])


def _best_lessons(visit: Visit, limit: int, **filters: str | None) -> JsonObject:
    """List lessons. `hasMore` says that there may be more than `total`."""
    result: JsonObject = visit.call(
        "list_lessons", **visit.scope, **filters, limit=limit, countUpTo=MAX_COUNTED
    )
    return result | {"hasMore": result["total"] == MAX_COUNTED}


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
        sections=citations.in_briefing(result["sections"]),
        tokens=result["tokens"],
    )


def impact(visit: Visit) -> Response:
    period = visit.parameter("period")
    if period not in _PERIODS:
        period = _DEFAULT_PERIOD
    days = _PERIODS[period]
    since = (utc_now() - timedelta(days=days)).isoformat() if days else None
    stats = visit.call("get_lesson_stats", **visit.scope, since=since)
    return visit.show("impact.html", stats=stats, periods=_PERIODS, period=period)
