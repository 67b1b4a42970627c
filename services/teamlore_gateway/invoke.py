"""Run an operation by name, for any transport."""

import contextlib
import inspect
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import structlog
from sqlalchemy.exc import OperationalError

from teamlore.access.principal import Principal
from teamlore.common.text import one_line
from teamlore.db.contention import is_contention
from teamlore.errors import NotFound, TeamloreError, first_line
from teamlore.ids import new_id
from teamlore.logs import log, log_crash
from teamlore_gateway import outages, pauses, slots
from teamlore_gateway.call import Backend, Call
from teamlore_gateway.loading import load_operations
from teamlore_gateway.parsing import did_you_mean, parse_request, warning_about_ignored
from teamlore_gateway.registry import OPERATIONS, Operation
from teamlore_gateway.write_turns import QueueFull

_MAX_NAME_CHARS = 80
# A call that loses a lock is run again until this much time has passed, and at least once.
RETRY_SECONDS = 20

load_operations()


def invoke(
    backend: Backend, principal: Principal, name: str, arguments: Mapping[str, Any], *, via: str
) -> Any:
    """Perform an operation in the calling thread, which sleeps if the operation waits for a job."""
    return pauses.run_here(perform(backend, principal, name, arguments, via=via))


async def perform(
    backend: Backend, principal: Principal, name: str, arguments: Mapping[str, Any], *, via: str
) -> Any:
    """Run an operation and return its result as JSON values. It blocks, so run it through `pauses`.

    Every failure is a `TeamloreError`. `via` names the transport.
    """
    operation = _find_operation(name)
    started = time.monotonic()
    outcome = "ok"
    with structlog.contextvars.bound_contextvars(request=new_id(), operation=name):
        try:
            with _as_teamlore_errors():
                return await _run(backend, principal, operation, arguments, via)
        except TeamloreError as error:
            outcome = error.code
            raise
        finally:
            seconds = time.monotonic() - started
            backend.metrics.latency.labels(name, outcome).observe(seconds)
            # Successful reads are mostly polling, and would flood the log.
            if operation.writes or outcome != "ok":
                log.info("request", by=principal.name, outcome=outcome, ms=round(seconds * 1_000))


@contextlib.contextmanager
def _as_teamlore_errors() -> Iterator[None]:
    try:
        yield
    except TeamloreError:
        raise
    except Exception as error:
        if outage := outages.report(error):
            raise outage from error
        log_crash("operation_crashed", error)
        request_id = structlog.contextvars.get_contextvars()["request"]
        raise TeamloreError(
            f"The gateway failed; its log says where (request {request_id})."
        ) from error


async def _run(
    backend: Backend,
    principal: Principal,
    operation: Operation,
    arguments: Mapping[str, Any],
    via: str,
) -> Any:
    """Run the handler, and again after a deadlock or a lock timeout if it has stored nothing."""
    if operation.capability:
        principal.require(operation.capability)
    if principal.is_read_only:
        backend = replace(backend, searcher=backend.searcher.without_spending())
    deadline = time.monotonic() + RETRY_SECONDS
    attempt = 0
    while True:
        attempt += 1
        # Parsed for each attempt, since a handler may change its request.
        request = parse_request(operation, arguments)
        repo = getattr(request, "scope_key", None) or ""
        call = Call(
            backend, principal, via, operation=operation.name, writes=operation.writes, repo=repo
        )
        try:
            with call:
                result = operation.handler(call, request)
                if inspect.iscoroutine(result):
                    result = await result
                # `serialize_as_any` keeps the fields that a subclass adds to the declared type.
                reply = operation.result_adapter.dump_python(
                    result, mode="json", serialize_as_any=True
                )
                if warning := warning_about_ignored(operation, arguments):
                    reply["warning"] = warning
                return reply
        except QueueFull:
            if call.has_committed:
                raise outages.interrupted() from None
            raise slots.overloaded() from None
        except OperationalError as error:
            if call.has_committed or not is_contention(error):
                raise
            log.info("contention", attempt=attempt, cause=first_line(error))
            if attempt > 1 and time.monotonic() > deadline:
                cause = "Other work, such as an import or a purge, has locked this data."
                raise slots.try_later(cause, code="busy") from error


def _find_operation(name: str) -> Operation:
    if name not in OPERATIONS:
        shown_name = one_line(name, _MAX_NAME_CHARS)
        hint = did_you_mean(name, OPERATIONS)
        raise NotFound(f"There is no operation {shown_name!r}.{hint}", code="unknown_operation")
    return OPERATIONS[name]
