"""Run an operation by name, for any transport."""

import difflib
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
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

_LIMIT_ERROR_TYPES = frozenset({OVER_LIMIT, "too_long", "string_too_long"})
_MAX_PROBLEMS_SHOWN = 5
_MAX_NAME_CHARS = 80
_MAX_PATH_CHARS = 120

load_operations()


def invoke(
    backend: Backend, principal: Principal, name: str, arguments: Mapping[str, Any], *, via: str
) -> Any:
    """Run an operation and return its result as JSON values.

    Every failure is a `TeamloreError`. `via` names the transport.
    """
    operation = _find_operation(name)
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
            # Successful reads are mostly polling, and would flood the log.
            if operation.writes or outcome != "ok":
                log.info("request", by=principal.name, outcome=outcome, ms=round(seconds * 1_000))


def _run(
    backend: Backend,
    principal: Principal,
    operation: Operation,
    arguments: Mapping[str, Any],
    via: str,
) -> Any:
    if operation.capability:
        principal.require(operation.capability)
    if principal.is_read_only:
        backend = replace(backend, searcher=backend.searcher.without_spending())
    try:
        request = _parse_request(operation, arguments)
        call = Call(backend, principal, via, operation=operation.name, writes=operation.writes)
        with call:
            result = operation.handler(call, request)
            # `serialize_as_any` keeps the fields that a subclass adds to the declared type.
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


def _find_operation(name: str) -> Operation:
    if name not in OPERATIONS:
        shown_name = one_line(name, _MAX_NAME_CHARS)
        hint = _did_you_mean(name, OPERATIONS)
        raise NotFound(f"There is no operation {shown_name!r}.{hint}", code="unknown_operation")
    return OPERATIONS[name]


def _parse_request(operation: Operation, arguments: Mapping[str, Any]) -> BaseModel:
    try:
        return operation.request_type.model_validate(sanitize(arguments))
    except ValidationError as error:
        problems = error.errors(include_input=False)
    message = " ".join(_explain(operation, problem) for problem in problems[:_MAX_PROBLEMS_SHOWN])
    if any(problem["type"] in _LIMIT_ERROR_TYPES for problem in problems):
        raise LimitExceeded(message)
    raise InvalidRequest(message)


def _explain(operation: Operation, problem: ErrorDetails) -> str:
    """Put one of pydantic's problems into a sentence that names the argument."""
    # Such as "events.0.role".
    path = ".".join(str(part) for part in problem["loc"])
    argument = one_line(path, _MAX_PATH_CHARS)
    if problem["type"] == "extra_forbidden":
        fields = operation.request_type.model_fields
        known = [field.alias or name for name, field in fields.items()]
        hint = _did_you_mean(argument, known)
        return f"{argument}: {operation.name} has no such argument.{hint}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{argument}: {message}." if argument else f"{message}."


def _did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the known name that a misspelt one is closest to, if any is close."""
    close = difflib.get_close_matches(name[:_MAX_NAME_CHARS], list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
