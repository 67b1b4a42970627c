"""The HTTP routes."""

import importlib
from collections.abc import Callable
from functools import partial

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from teamlore import errors
from teamlore.access.keyring import Keyring
from teamlore.access.principal import Capability, Principal
from teamlore.common.json_types import JsonObject
from teamlore.common.protocol import AS_AGENT_HEADER
from teamlore.errors import TeamloreError
from teamlore_gateway import mcp_callers, memforge_routes, outages, pauses, slots
from teamlore_gateway.bodies import parse_body, read_body
from teamlore_gateway.call import Backend
from teamlore_gateway.console.signing_in import SignIns
from teamlore_gateway.console.site import Site
from teamlore_gateway.dialects.contextforge import remote_client
from teamlore_gateway.invoke import perform
from teamlore_gateway.origins import OriginCheck
from teamlore_gateway.schemas import openapi_document
from teamlore_gateway.tools import ToolSet
from teamlore_gateway.transfer import receive_import, send_export

Identify = Callable[[Request], Principal]
# Turns the name and arguments that a route was sent into those of an operation.
Translate = Callable[[str, JsonObject], tuple[str, JsonObject]]


def create_app(backend: Backend, keyring: Keyring, check_origin: OriginCheck) -> FastAPI:
    """Build the app with all of the gateway's routes."""

    def identify(request: Request) -> Principal:
        check_origin(request.headers)
        principal = keyring.authenticate(request.headers.get("authorization"))
        if AS_AGENT_HEADER in request.headers:
            # An agent uses a person's token, without its review and operator capabilities.
            return principal.as_agent()
        return principal

    app = FastAPI(openapi_url=None)
    _add_operation_routes(app, backend, identify)
    _add_transfer_routes(app, backend, identify)
    _add_monitoring_routes(app, backend, keyring)
    memforge_routes.add_routes(app, backend, identify)
    console = Site(SignIns(backend, keyring, identify), check_origin)
    app.router.routes.extend(console.routes())
    # A route and not a mount, which would redirect /mcp to /mcp/.
    app.add_route("/mcp", _McpRoute(backend, identify))  # type: ignore[arg-type]

    # Starlette's types admit only handlers that take any Exception.
    app.add_exception_handler(TeamloreError, _error_response)  # type: ignore[arg-type]
    app.add_exception_handler(HTTPException, _routing_error_response)  # type: ignore[arg-type]
    app.add_exception_handler(SQLAlchemyError, _outage_response)
    app.add_exception_handler(OSError, _outage_response)
    return app


def _add_operation_routes(app: FastAPI, backend: Backend, identify: Identify) -> None:
    async def run(name: str, request: Request, translate: Translate | None = None) -> Response:
        body = await read_body(request)

        async def respond() -> Response:
            principal = identify(request)
            operation = name
            arguments = parse_body(body)
            if translate:
                operation, arguments = translate(name, arguments)
            result = await perform(backend, principal, operation, arguments, via="http-api")
            return JSONResponse({"result": result})

        return await pauses.admit(respond)

    @app.post("/v1/{name}")
    async def run_operation(name: str, request: Request) -> Response:
        return await run(name, request)

    # ContextForge's clients call the same operations here, by camelCase names.
    @app.post("/v0/{name}")
    async def run_as_contextforge(name: str, request: Request) -> Response:
        try:
            return await run(name, request, remote_client.translate)
        except (errors.Unauthorized, errors.Forbidden) as refusal:
            # Those clients expect the class's general code, such as CONTEXTFORGE_FORBIDDEN.
            general_code = type(refusal).code
            refusal.code = f"CONTEXTFORGE_{general_code.upper()}"
            raise

    @app.get("/openapi.json")
    def openapi() -> Response:
        return JSONResponse(openapi_document())


def _add_transfer_routes(app: FastAPI, backend: Backend, identify: Identify) -> None:
    @app.get("/export")
    async def export_store(request: Request) -> Response:
        principal = await run_in_threadpool(identify, request)
        return await send_export(backend.database, principal)

    @app.post("/import")
    async def import_store(request: Request) -> Response:
        principal = await run_in_threadpool(identify, request)
        return await receive_import(backend.database, principal, request)


def _add_monitoring_routes(app: FastAPI, backend: Backend, keyring: Keyring) -> None:
    # Probes have a thread and a connection of their own, so they never queue behind requests.
    probe_thread = CapacityLimiter(1)

    @app.get("/healthz")
    async def healthz() -> Response:
        return JSONResponse({"ok": True})

    @app.get("/readyz")
    async def readyz() -> Response:
        # Only the database is checked: writes succeed without Redis, and search without Qdrant.
        await to_thread.run_sync(backend.database.probe, limiter=probe_thread)
        return JSONResponse({"ok": True})

    @app.get("/metrics")
    def metrics(request: Request) -> Response:
        # No Host check: Prometheus calls each gateway by its address.
        principal = keyring.authenticate(request.headers.get("authorization"))
        principal.require(Capability.READ)
        principal.require_every_scope()
        return Response(backend.metrics.render(), media_type=CONTENT_TYPE_LATEST)


class _McpRoute:
    """Serves `/mcp`. The query string may choose a profile or a list of tools."""

    def __init__(self, backend: Backend, identify: Identify) -> None:
        self._backend = backend
        self._identify = identify
        settings = backend.database.settings
        self._default_tools = ToolSet.of(settings.mcp_profile, settings.mcp_tools)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        principal = await slots.admit(partial(self._identify, request))
        profile = request.query_params.get("profile")
        tool_names = request.query_params.get("tools")
        if mcp_callers.is_agent(profile, request.headers.get("user-agent", "")):
            principal = principal.as_agent()
        tool_set = self._default_tools
        if profile or tool_names:
            tool_set = ToolSet.of(profile or tool_set.profile, tool_names)
        # The SDK takes over a second to import, and most starts of a gateway never need it.
        transport = await run_in_threadpool(importlib.import_module, "teamlore_gateway.mcp_http")
        await transport.answer(self._backend, principal, tool_set, scope, receive, send)


async def _error_response(_: Request, error: TeamloreError) -> Response:
    headers = slots.retry_headers(error)
    if error.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(errors.as_body(error), error.status, headers)


async def _outage_response(request: Request, error: Exception) -> Response:
    outage = outages.report(error)
    if outage is None:
        raise error
    return await _error_response(request, outage)


async def _routing_error_response(_: Request, error: HTTPException) -> Response:
    code = "method_not_allowed" if error.status_code == 405 else "not_found"
    refusal = TeamloreError(f"{error.detail}. Operations are at POST /v1/<operation>.", code=code)
    return JSONResponse(errors.as_body(refusal), error.status_code, error.headers)
