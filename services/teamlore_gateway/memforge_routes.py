"""Serve MemForge's HTTP routes. Each calls one operation, and answers in MemForge's envelope."""

import html
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic.alias_generators import to_snake

from teamlore.access.principal import Principal
from teamlore.common.json_types import JsonObject
from teamlore.db.base import utc_now
from teamlore.errors import InvalidRequest, NotFound, TeamloreError
from teamlore_gateway import pauses, slots
from teamlore_gateway.bodies import parse_body, read_body
from teamlore_gateway.call import Backend
from teamlore_gateway.dialects.memforge.caching import was_cached
from teamlore_gateway.dialects.memforge.importing import with_parsed_lines
from teamlore_gateway.dialects.memforge.openapi import memforge_document
from teamlore_gateway.dialects.memforge.route_table import ROUTES
from teamlore_gateway.invoke import invoke, perform
from teamlore_gateway.registry import OPERATIONS

Identify = Callable[[Request], Principal]
_Endpoint = Callable[[Request], Awaitable[Response]]

# Maps each status that MemForge never sends to the one that its clients expect.
_MEMFORGE_STATUSES: dict[int, int] = {
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT: HTTPStatus.INTERNAL_SERVER_ERROR,
}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
}
_NAMESPACE_HEADER = "X-Memforge-Namespace"


def add_routes(app: FastAPI, backend: Backend, identify: Identify) -> None:
    for route in ROUTES:
        app.add_route(
            route.path, _make_endpoint(backend, identify, route.operation), [route.method]
        )
    # A catch-all, so that the 404 for an unknown route also comes in MemForge's envelope.
    unknown_route = _make_endpoint(backend, identify, operation=None)
    for path in ("/memory/{rest:path}", "/pool", "/pool/{rest:path}"):
        app.add_route(path, unknown_route, ["GET", "POST", "PUT", "DELETE"])

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse(
            {"status": "ok", "ts": utc_now().isoformat()}, headers=_SECURITY_HEADERS
        )

    @app.get("/api/spec.json")
    def spec() -> Response:
        return JSONResponse(memforge_document(), headers=_SECURITY_HEADERS)

    @app.get("/api/docs")
    def docs() -> Response:
        descriptions = {
            f"{route.method} {route.path}": OPERATIONS[route.operation].description
            for route in ROUTES
        }
        return _table_page("The MemForge API. /api/spec.json has the arguments.", descriptions)

    @app.get("/admin/cache/dashboard")
    def dashboard(request: Request) -> Response:
        try:
            stats = invoke(backend, identify(request), "memforge_cache_stats", {}, via="http-api")
        except TeamloreError as error:
            return _error_response(error)
        rows = {}
        for group, figures in stats.items():
            for name, figure in figures.items():
                rows[f"{group} {name}"] = figure
        return _table_page("Query cache", rows)


def _make_endpoint(backend: Backend, identify: Identify, operation: str | None) -> _Endpoint:
    """Make the endpoint that calls an operation. If that is None, it always answers 404."""

    async def respond(request: Request, body: bytes) -> Response:
        principal = identify(request)
        if operation is None:
            raise NotFound("There is no such route. /api/docs lists them.")
        arguments = _arguments_of(request, body)
        if operation == "memforge_import":
            arguments = with_parsed_lines(arguments)
        # An operation that uses the cache sets this context variable, for the X-Cache header.
        was_cached.set(None)
        data = await perform(backend, principal, operation, arguments, via="http-api")
        return JSONResponse(
            {"ok": True, "data": data}, headers=_SECURITY_HEADERS | _cache_headers()
        )

    async def answer(request: Request) -> Response:
        try:
            body = await read_body(request)
            return await pauses.admit(partial(respond, request, body))
        except TeamloreError as error:
            return _error_response(error)

    return answer


def _arguments_of(request: Request, body: bytes) -> JsonObject:
    """Gather the arguments in snake case. The path wins, then the body, the query, the header."""
    from_query = {name: value for name, value in request.query_params.items() if value}
    sent = from_query | parse_body(body)
    # The route for a record at a point in time shares an operation in which `t` is optional.
    if request.url.path.endswith("/at") and "t" not in sent:
        raise InvalidRequest("Give the time as t.")
    in_snake_case = {to_snake(name): value for name, value in sent.items()}
    if not in_snake_case.get("namespace"):
        in_snake_case["namespace"] = request.headers.get(_NAMESPACE_HEADER) or None
    return in_snake_case | request.path_params


def _cache_headers() -> dict[str, str]:
    is_hit = was_cached.get()
    if is_hit is None:
        return {}
    return {"X-Cache": "HIT" if is_hit else "MISS"}


def _error_response(error: TeamloreError) -> Response:
    headers = _SECURITY_HEADERS | slots.retry_headers(error)
    status = _MEMFORGE_STATUSES.get(error.status, error.status)
    return JSONResponse({"ok": False, "error": error.message}, status, headers)


def _table_page(title: str, rows: Mapping[str, object]) -> Response:
    table = "".join(
        f"<tr><th>{html.escape(name)}<td>{html.escape(str(value))}" for name, value in rows.items()
    )
    return HTMLResponse(
        f'<!doctype html><html lang="en"><title>teamlore</title><p>{title}<table>{table}</table>',
        headers=_SECURITY_HEADERS,
    )
