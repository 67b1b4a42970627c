"""Call the gateway in spite of a restart or an overload, since a long upload may well meet one."""

from typing import Any

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from teamlore import Client, RateLimited, Unavailable
from teamlore.common.json_types import JsonObject

_MAX_ATTEMPTS = 3
_BACKOFF = wait_exponential(0.5)


def call_with_retries(client: Client, operation: str, arguments: JsonObject) -> Any:
    """Call an operation, which must be idempotent."""
    retrying = Retrying(
        retry=retry_if_exception_type((Unavailable, RateLimited)),
        stop=stop_after_attempt(_MAX_ATTEMPTS),
        wait=_pause_seconds,
        reraise=True,
    )
    return retrying(client.call, operation, arguments)


def _pause_seconds(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, RateLimited):
        return error.retry_after
    return _BACKOFF(state)
