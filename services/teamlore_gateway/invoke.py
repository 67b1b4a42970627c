"""Run an operation by name, for any transport."""

import difflib
import time
from collections.abc import Iterable, Mapping
from typing import Any

import structlog
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from sqlalchemy.exc import OperationalError, TimeoutError

from teamlore.access.principal import Principal
from teamlore.common.sanitize import sanitize
from teamlore.common.text import one_line
from teamlore.errors import (
    InvalidRequest,
    LimitExceeded,
    NotFound,
    TeamloreError,
    database_unavailable,
    first_line,
)
from teamlore.ids import new_id
from teamlore.logs import log, log_crash
from teamlore_gateway.arguments import OVER_LIMIT
from teamlore_gateway.call import Backend, Call
from teamlore_gateway.loading import load_operations
from teamlore_gateway.registry import OPERATIONS, Operation

_LIMIT_ERRORS = frozenset({OVER_LIMIT, "too_long", "string_too_long"})
_PROBLEMS_SHOWN = 5
_MOST_NAME_CHARS = 80
_MOST_PATH_CHARS = 120

load_operations()


def invoke(
    backend: Backend, principal: Principal, name: str, arguments: Mapping[str, Any], *, via: str
) -> Any:
    """Run an operation and return its result as JSON values.

    Every failure is a `TeamloreError`. `via` names the transport.
    """
    operation = _find(name)
    started = time.monotonic()
    outcome = "ok"
    with structlog.contextvars.bound_contextvars(request=new_id(), operation=name):
        try:
            return _run(backend, principal, operation, arguments, via)
        except TeamloreError as error:
            outcome = error.code
            raise
        finally:
            seconds = time.monotonic() - started
            backend.metrics.latency.labels(name, outcome).observe(seconds)
            # Reads that succeed are mostly polling, and would drown the rest.
            if operation.writes or outcome != "ok":
                log.info("request", by=principal.name, outcome=outcome, ms=round(seconds * 1_000))


def _run(
    backend: Backend,
    principal: Principal,
    operation: Operation,
    arguments: Mapping[str, Any],
    via: str,
) -> Any:
    principal.require(operation.capability)
    try:
        request = _parse(operation, arguments)
        with Call(backend, principal, via, writes=operation.writes) as call:
            result = operation.handler(call, request)
            return operation.result_adapter.dump_python(result, mode="json", serialize_as_any=True)
    except TeamloreError:
        raise
    except (OperationalError, TimeoutError) as error:
        log.warning("outage", cause=first_line(error))
        raise database_unavailable() from error
    except Exception as error:
        log_crash("operation_crashed", error)
        request_id = structlog.contextvars.get_contextvars()["request"]
        raise TeamloreError(
            f"The gateway failed; its log says where (request {request_id})."
        ) from error


def _find(name: str) -> Operation:
    if name not in OPERATIONS:
        raise NotFound(
            f"There is no operation {one_line(name, _MOST_NAME_CHARS)!r}.{_hint(name, OPERATIONS)}",
            code="unknown_operation",
        )
    return OPERATIONS[name]


def _parse(operation: Operation, arguments: Mapping[str, Any]) -> BaseModel:
    try:
        return operation.request_type.model_validate(sanitize(arguments))
    except ValidationError as error:
        problems = error.errors(include_input=False)
    message = " ".join(_explain(operation, problem) for problem in problems[:_PROBLEMS_SHOWN])
    if any(problem["type"] in _LIMIT_ERRORS for problem in problems):
        raise LimitExceeded(message)
    raise InvalidRequest(message)


def _explain(operation: Operation, problem: ErrorDetails) -> str:
    """Put one of pydantic's problems into a sentence that names the argument."""
    where = one_line(".".join(map(str, problem["loc"])), _MOST_PATH_CHARS)
    if problem["type"] == "extra_forbidden":
        fields = operation.request_type.model_fields
        known = [field.alias or name for name, field in fields.items()]
        return f"{where}: {operation.name} has no such argument.{_hint(where, known)}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}." if where else f"{message}."


def _hint(name: str, known: Iterable[str]) -> str:
    """Suggest the known name that a misspelt one is closest to, if any is close."""
    close = difflib.get_close_matches(name[:_MOST_NAME_CHARS], list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
