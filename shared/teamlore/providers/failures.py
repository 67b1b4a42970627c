"""What a failed provider call means for the bill and for the next attempt."""

import email.utils
import math
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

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
    # A content filter declined this request.
    "model_refused",
    # An agent's program is missing, does not start, or is not logged in.
    "agent_unusable",
    "agent_usage_limit",
]

_TIMEOUT_STATUS = 408
_UNREADABLE_STATUS = 422
_FIRST_SERVER_ERROR_STATUS = 500
# 529 is Anthropic's "overloaded".
_BUSY_STATUSES = (429, 503, 529)
_ACCOUNT_STATUSES = (401, 402, 403, 404)
_BAD_REQUEST_STATUSES = (400, 413, 422, 501)

_ACCOUNT_WORDS = ("api key", "api_key", "credit balance")
_FORMAT_WORDS = ("response_format", "json_schema", "grammar", "structured output")
# Not httpx's ConnectError: litellm also raises that for a reset after the request was sent.
_CONNECT_ERROR_NAMES = ("ConnectionRefusedError", "ClientConnectorError", "gaierror")

# OpenAI gives this code with status 429, but waiting does not mend it.
_NO_CREDIT_CODE = "insufficient_quota"
# Gemini names its wait in the error's body.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')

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
    def is_about_the_request(self) -> bool:
        return self.code in ("request_refused", "model_refused")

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
    if _find_cause(error, *_CONNECT_ERROR_NAMES):
        return no_connection()
    if isinstance(error, TimeoutError):
        return timed_out()
    if import_error := _find_cause(error, "ImportError"):
        message = safe_message(f"A Python package that it needs is missing: {import_error}")
        return ProviderFailure("provider_refused", message, may_have_run=False)
    if _find_cause(error, "ContentPolicyViolationError"):
        return ProviderFailure("model_refused", safe_message(str(error)), may_have_run=False)
    if _error_code(error) == _NO_CREDIT_CODE:
        return ProviderFailure("provider_refused", safe_message(str(error)), may_have_run=False)
    if _is_unreadable_answer(error):
        return ProviderFailure("provider_error", safe_message(str(error)), may_have_run=True)
    return classify_status(_status(error), str(error), _retry_after(error))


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


def _find_cause(error: BaseException, *class_names: str) -> Any:
    """Find the first error of one of these classes, among this one and those that led to it."""
    for cause in _causes(error):
        class_and_bases = type(cause).__mro__
        if any(base.__name__ in class_names for base in class_and_bases):
            return cause
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    cause: BaseException | None = error
    for _ in range(_MAX_CAUSE_DEPTH):
        if cause is None:
            return
        yield cause
        cause = cause.__cause__ or cause.__context__


def _is_unreadable_answer(error: BaseException) -> bool:
    """litellm makes up a status of 422 for a 200 that it cannot parse, which was billed."""
    if _find_cause(error, "HTTPStatusError"):
        return False
    return any(
        getattr(cause, "status_code", None) == _UNREADABLE_STATUS for cause in _causes(error)
    )


def _status(error: BaseException) -> int | None:
    """Return the provider's own status. litellm reports an overloaded provider's as 500."""
    if http_error := _find_cause(error, "HTTPStatusError"):
        return int(http_error.response.status_code)
    return getattr(error, "status_code", None)


def _error_code(error: BaseException) -> object:
    """Return the code in the body of an error in OpenAI's format."""
    body = getattr(error, "body", None)
    return body.get("code") if isinstance(body, dict) else None


def _retry_after(error: BaseException) -> float | None:
    """Return the seconds that the provider asks us to wait, within bounds."""
    seconds = _asked_wait(error)
    if seconds is None or math.isnan(seconds):
        return None
    return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)


def _asked_wait(error: BaseException) -> float | None:
    sent_headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    headers = {name.lower(): value for name, value in sent_headers.items()}
    if milliseconds := _parse_number(headers.get("retry-after-ms", "")):
        return milliseconds / 1_000
    if header := headers.get("retry-after"):
        return _parse_retry_after(header)
    if match := _RETRY_DELAY.search(str(error)):
        return _parse_number(match[1])
    return None


def _parse_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _parse_retry_after(header: str) -> float | None:
    """Read either form of the header: a number of seconds, or a date."""
    seconds = _parse_number(header)
    if seconds is not None:
        return seconds
    date = email.utils.parsedate_tz(header)
    if date is None:
        return None
    return email.utils.mktime_tz(date) - time.time()
