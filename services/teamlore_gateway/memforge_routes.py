"""MemForge's HTTP routes, each a call of one operation, in its envelope."""

import html
import math
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic.alias_generators import to_snake
from starlette.concurrency import run_in_threadpool

from teamlore.access.principal import Principal
from teamlore.db.base import utc_now
from teamlore.errors import InvalidRequest, NotFound, RateLimited, TeamloreError
from teamlore.version import __version__
from teamlore_gateway.bodies import parse_body, read_body
from teamlore_gateway.call import Backend
from teamlore_gateway.dialects.memforge.caching import was_cached
from teamlore_gateway.invoke import invoke
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.schemas import openapi_document

_READS = "query timeline stats resume entities graph reflections procedures health verify cold"
_WRITES = (
    "add consolidate clear dedup-entities reflect meta-reflect sleep feedback active-recall "
    "hints restore"
)
_AGENT = "/memory/{agent_id}"
# By method and path.
ROUTES = {
    **{("GET", f"{_AGENT}/{name}"): f"memforge_{name}" for name in _READS.split()},
    **{("POST", f"{_AGENT}/{n}"): f"memforge_{n.replace('-', '_')}" for n in _WRITES.split()},
    ("GET", _AGENT + "/audit/{table}/{id}"): "memforge_audit",
    ("GET", _AGENT + "/audit/{table}/{id}/at"): "memforge_audit",
    ("GET", "/admin/cache/stats"): "memforge_cache_stats",
    ("POST", "/admin/cache/clear"): "memforge_cache_clear",
}
Identify = Callable[[Request], Principal]


def add_routes(app: FastAPI, backend: Backend, identify: Identify) -> None:
    def endpoint(name: str | None) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                body = await read_body(request)
                return await run_in_threadpool(_respond, backend, identify, name, request, body)
            except TeamloreError as error:
                return _refusal(error)

        return answer

    for (method, path), name in ROUTES.items():
        app.add_route(path, endpoint(name), [method])
    app.add_route("/memory/{rest:path}", endpoint(None), ["GET", "POST", "PUT", "DELETE"])

    @app.get("/health")
    async def health() -> Response:
        return JSONResponse({"status": "ok", "ts": utc_now().isoformat()})

    @app.get("/api/spec.json")
    def spec() -> Response:
        return JSONResponse(_specification())

    @app.get("/api/docs")
    def docs() -> Response:
        rows = {
            f"{method} {path}": OPERATIONS[name].description
            for (method, path), name in ROUTES.items()
        }
        return _page("The MemForge API. /api/spec.json has the arguments.", rows)

    @app.get("/admin/cache/dashboard")
    def dashboard(request: Request) -> Response:
        try:
            stats = invoke(backend, identify(request), "memforge_cache_stats", {}, via="http-api")
        except TeamloreError as error:
            return _refusal(error)
        return _page(
            "Query cache", {f"{part} {n}": v for part in stats for n, v in stats[part].items()}
        )


def _respond(
    backend: Backend, identify: Identify, name: str | None, request: Request, body: bytes
) -> Response:
    principal = identify(request)
    if name is None:
        raise NotFound("There is no such route. /api/docs lists them.")
    given = {
        **{key: value for key, value in request.query_params.items() if value},
        **parse_body(body),
    }
    if request.url.path.endswith("/at") and "t" not in given:
        raise InvalidRequest("Give the time as t.")
    arguments = {to_snake(key): value for key, value in given.items()} | request.path_params
    was_cached.set(None)
    data = invoke(backend, principal, name, arguments, via="http-api")
    headers = {} if was_cached.get() is None else {"X-Cache": "HIT" if was_cached.get() else "MISS"}
    return JSONResponse({"ok": True, "data": data}, headers=headers)


def _refusal(error: TeamloreError) -> Response:
    waits = (
        {"Retry-After": str(math.ceil(error.retry_after))} if isinstance(error, RateLimited) else {}
    )
    status = {413: 400, 409: 500}.get(error.status, error.status)
    return JSONResponse({"ok": False, "error": error.message}, status, waits)


def _page(title: str, rows: dict[str, Any]) -> Response:
    cells = "".join(f"<tr><th>{html.escape(k)}<td>{html.escape(str(v))}" for k, v in rows.items())
    return HTMLResponse(
        f'<!doctype html><html lang="en"><title>teamlore</title><p>{title}<table>{cells}</table>'
    )


def _specification() -> dict[str, Any]:
    """The native document's operations, under these paths."""
    native, paths = openapi_document(), dict[str, dict[str, Any]]()
    for (method, path), name in ROUTES.items():
        described = native["paths"][f"/v1/{name}"]["post"]
        request = described["requestBody"]["content"]["application/json"]["schema"]
        schema = native["components"]["schemas"][request["$ref"].rpartition("/")[2]]
        fields, required = schema.get("properties", {}), schema.get("required", [])
        places = {
            n: "path" if f"{{{n}}}" in path else "query" if method == "GET" else "body"
            for n in fields
        }
        body = {"properties": {n: fields[n] for n in fields if places[n] == "body"}}
        reply = described["responses"]["200"]["content"]["application/json"]["schema"]
        envelope = {"properties": {"ok": {"const": True}, "data": reply["properties"]["result"]}}
        paths[path] = {
            method.lower(): {
                "description": described["description"],
                "parameters": [
                    {"name": n, "in": place, "required": n in required, "schema": fields[n]}
                    for n, place in places.items()
                    if place != "body"
                ],
                **({"requestBody": _as_json(body)} if method == "POST" else {}),
                "responses": {"200": {"description": "The result.", **_as_json(envelope)}},
            }
        }
    return native | {
        "info": {"title": "teamlore: MemForge's API", "version": __version__},
        "paths": paths,
    }


def _as_json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"type": "object", **schema}}}}
