"""Call the gateway in spite of a restart, since a long upload may well meet one."""

from typing import Any

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from teamlore import Client, Unavailable
from teamlore.common.json_types import JsonObject

_MAX_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5


def call_with_retries(client: Client, operation: str, arguments: JsonObject) -> Any:
    """Call an operation, which must be idempotent."""
    retrying = Retrying(
        retry=retry_if_exception_type(Unavailable),
        stop=stop_after_attempt(_MAX_ATTEMPTS),
        wait=wait_exponential(_FIRST_PAUSE_SECONDS),
        reraise=True,
    )
    return retrying(client.call, operation, arguments)
