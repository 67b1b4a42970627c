"""The HTTP routes."""

import importlib
import math
from collections.abc import Callable

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic.alias_generators import to_snake
from sqlalchemy.exc import OperationalError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from teamlore import errors
from teamlore.access.keyring import Keyring
from teamlore.access.principal import Capability, Principal
from teamlore.errors import RateLimited, TeamloreError
from teamlore.local.connection import AS_AGENT_HEADER
from teamlore_gateway import memforge_routes
from teamlore_gateway.bodies import parse_body, read_body
from teamlore_gateway.call import Backend
from teamlore_gateway.invoke import invoke
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.schemas import openapi_document
from teamlore_gateway.tools import Surface
from teamlore_gateway.transfer import receive_import, send_export


def create_app(backend: Backend, keyring: Keyring, check_origin: OriginCheck) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def identify(request: Request) -> Principal:
        check_origin(request.headers)
        principal = keyring.authenticate(request.headers.get("authorization"))
        return principal.as_agent() if AS_AGENT_HEADER in request.headers else principal

    @app.post("/v1/{name}")
    async def run_operation(name: str, request: Request) -> Response:
        body = await read_body(request)

        def respond() -> Response:
            result = invoke(backend, identify(request), name, parse_body(body), via="http-api")
            return JSONResponse({"result": result})

        return await run_in_threadpool(respond)

    @app.post("/v0/{name}")
    async def run_as_contextforge(name: str, request: Request) -> Response:
        try:
            return await run_operation(to_snake(name), request)
        except (errors.Unauthorized, errors.Forbidden) as refusal:
            refusal.code = f"CONTEXTFORGE_{type(refusal).code.upper()}"
            raise

    @app.get("/export")
    async def export(request: Request) -> Response:
        return await send_export(backend.database, await run_in_threadpool(identify, request))

    @app.post("/import")
    async def import_(request: Request) -> Response:
        principal = await run_in_threadpool(identify, request)
        return await receive_import(backend.database, principal, request)

    @app.get("/healthz")
    async def healthz() -> Response:
        return JSONResponse({"ok": True})

    @app.get("/readyz")
    def readyz() -> Response:
        # Only SQL: writes succeed without Redis, and search without Qdrant.
        with backend.database.read() as tx:
            tx.now()
        return JSONResponse({"ok": True})

    @app.get("/metrics")
    def metrics(request: Request) -> Response:
        # No Host check: Prometheus calls each gateway by its address.
        principal = keyring.authenticate(request.headers.get("authorization"))
        principal.require(Capability.READ)
        principal.require_every_scope()
        return Response(backend.metrics.render(), media_type=CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    def openapi() -> Response:
        return JSONResponse(openapi_document())

    memforge_routes.add_routes(app, backend, identify)

    async def console(request: Request) -> Response:
        # Most starts of a gateway never need the templates.
        site = await run_in_threadpool(importlib.import_module, "teamlore_gateway.console.site")
        answer: Callable[..., Response] = site.Site(backend, keyring, check_origin, identify).answer
        return await run_in_threadpool(answer, request, await read_body(request))

    for path in ("/console", "/console/{page:path}"):
        app.add_route(path, console, ["GET", "POST"])
    # A mounted app would answer /mcp with a redirect.
    app.add_route("/mcp", _McpRoute(backend, identify))  # type: ignore[arg-type]
    app.exception_handler(TeamloreError)(_refuse)
    app.exception_handler(OperationalError)(_refuse_without_database)
    app.exception_handler(HTTPException)(_refuse_route)
    return app


class _McpRoute:
    def __init__(self, backend: Backend, identify: Callable[[Request], Principal]) -> None:
        self._backend = backend
        self._identify = identify
        settings = backend.database.settings
        self._usual = Surface.of(settings.mcp_profile, settings.mcp_tools)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        principal = await run_in_threadpool(self._identify, request)
        asked, surface = request.query_params, self._usual
        if asked.get("profile") or asked.get("tools"):
            surface = Surface.of(asked.get("profile") or surface.profile, asked.get("tools"))
        # The SDK takes over a second to import, and most starts of a gateway never need it.
        transport = await run_in_threadpool(importlib.import_module, "teamlore_gateway.mcp_http")
        await transport.answer(self._backend, principal, surface, scope, receive, send)


async def _refuse(_: Request, error: TeamloreError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    return JSONResponse(errors.as_body(error), error.status, headers)


async def _refuse_without_database(request: Request, _: OperationalError) -> Response:
    return await _refuse(request, errors.database_unavailable())


async def _refuse_route(_: Request, error: HTTPException) -> Response:
    code = "method_not_allowed" if error.status_code == 405 else "not_found"
    refusal = TeamloreError(f"{error.detail}. Operations are at POST /v1/<operation>.", code=code)
    return JSONResponse(errors.as_body(refusal), error.status_code, error.headers)
