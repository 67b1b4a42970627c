"""What a failed provider call means for the bill and for the next attempt."""

import email.utils
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from teamlore.common.redaction import redact
from teamlore.common.text import one_line, storable

FailureCode = Literal[
    "provider_error",
    "provider_timeout",
    "provider_busy",
    # A wrong key, no credit or no such model: no request can succeed until someone acts.
    "provider_refused",
    # The provider works, but rejects this request.
    "request_refused",
    # An agent's program is missing, does not start, or is not logged in.
    "agent_unusable",
    "agent_usage_limit",
]

_TIMEOUT_STATUS = 408
_FIRST_SERVER_ERROR_STATUS = 500
# 529 is Anthropic's "overloaded".
_BUSY_STATUSES = (429, 503, 529)
_ACCOUNT_STATUSES = (401, 402, 403, 404)
_BAD_REQUEST_STATUSES = (400, 413, 422, 501)

_ACCOUNT_WORDS = ("api key", "api_key", "credit balance")
_FORMAT_WORDS = ("response_format", "json_schema", "grammar", "structured output")
# Not httpx's ConnectError: litellm also raises that for a reset after the request was sent.
_CONNECT_ERROR_NAMES = ("ConnectionRefusedError", "ClientConnectorError", "gaierror")

_MAX_MESSAGE_CHARS = 240
_MAX_CAUSE_DEPTH = 12
_MAX_RETRY_AFTER_SECONDS = 3_600


@dataclass(eq=False)
class ProviderFailure(Exception):
    """A provider call that gave no answer."""

    code: FailureCode
    message: str
    # False only if the call provably did not run.
    may_have_run: bool
    retry_after: float | None = None

    @property
    def is_transient(self) -> bool:
        return self.code in ("provider_error", "provider_timeout", "provider_busy")

    @property
    def stops_every_call(self) -> bool:
        return self.code == "provider_refused" or self.parks_at_once

    @property
    def parks_at_once(self) -> bool:
        return self.code in ("agent_unusable", "agent_usage_limit")


def no_connection() -> ProviderFailure:
    return ProviderFailure("provider_error", "It does not accept connections.", may_have_run=False)


def timed_out() -> ProviderFailure:
    return ProviderFailure("provider_timeout", "It did not answer in time.", may_have_run=True)


def safe_message(text: str) -> str:
    """Make a provider's words short and safe to store."""
    return one_line(redact(storable(text)), _MAX_MESSAGE_CHARS).removeprefix("litellm.")


def classify(error: BaseException) -> ProviderFailure:
    """Turn what litellm raised into a failure, with a message that is safe to store."""
    if _never_connected(error):
        return no_connection()
    if isinstance(error, TimeoutError):
        return timed_out()
    return classify_status(getattr(error, "status_code", None), str(error), _retry_after(error))


def classify_status(
    status: int | None, text: str, retry_after: float | None = None
) -> ProviderFailure:
    """Turn a provider's HTTP status and error text into a failure."""
    message = safe_message(text)
    if status == _TIMEOUT_STATUS:
        return timed_out()
    if status in _BUSY_STATUSES:
        return ProviderFailure(
            "provider_busy", message, may_have_run=False, retry_after=retry_after
        )
    if status in _ACCOUNT_STATUSES or _mentions(message, _ACCOUNT_WORDS):
        is_client_error = status is not None and status < _FIRST_SERVER_ERROR_STATUS
        was_rejected = is_client_error or "AuthenticationError" in message
        return ProviderFailure("provider_refused", message, may_have_run=not was_rejected)
    if status in _BAD_REQUEST_STATUSES:
        return ProviderFailure("request_refused", message, may_have_run=False)
    if _mentions(message, _FORMAT_WORDS):
        return ProviderFailure("request_refused", message, may_have_run=True)
    return ProviderFailure("provider_error", message, may_have_run=True, retry_after=retry_after)


def _mentions(message: str, words: tuple[str, ...]) -> bool:
    return any(word in message.lower() for word in words)


def _never_connected(error: BaseException) -> bool:
    """Say whether the error, or one that led to it, is a failure to connect."""
    cause: BaseException | None = error
    for _ in range(_MAX_CAUSE_DEPTH):
        if cause is None:
            break
        class_and_bases = type(cause).__mro__
        if any(base.__name__ in _CONNECT_ERROR_NAMES for base in class_and_bases):
            return True
        cause = cause.__cause__ or cause.__context__
    return False


def _retry_after(error: BaseException) -> float | None:
    """Return the seconds that the response's Retry-After header asks for, within bounds."""
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    lower_case_headers = {name.lower(): value for name, value in headers.items()}
    header = lower_case_headers.get("retry-after")
    if not header:
        return None
    seconds = _parse_retry_after(header)
    if seconds is None or math.isnan(seconds):
        return None
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _parse_retry_after(header: str) -> float | None:
    """Read either form of the header: a number of seconds, or a date."""
    try:
        return float(header)
    except ValueError:
        date = email.utils.parsedate_tz(header)
    if date is None:
        return None
    return email.utils.mktime_tz(date) - time.time()
