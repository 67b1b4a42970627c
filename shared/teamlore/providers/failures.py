"""What a failed provider call means for the bill and for the next attempt."""

import email.utils
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from teamlore.common.redaction import redact
from teamlore.common.text import one_line, storable

_LONGEST_RETRY_AFTER_SECONDS = 3_600
_FORMAT_WORDS = ("response_format", "json_schema", "grammar", "structured output")
# Not httpx's ConnectError: litellm also raises that for a reset after the request was sent.
_NEVER_CONNECTED = ("ConnectionRefusedError", "ClientConnectorError", "gaierror")


@dataclass(eq=False)
class ProviderFailure(Exception):
    code: Literal[
        "provider_error", "provider_timeout", "provider_busy", "provider_refused", "request_refused"
    ]
    message: str
    # False only if the call provably did not run.
    may_have_run: bool
    retry_after: float | None = None

    @property
    def is_transient(self) -> bool:
        return self.code in ("provider_error", "provider_timeout", "provider_busy")


def classify(error: BaseException) -> ProviderFailure:
    causes = [kind.__name__ for each in _chain(error) for kind in type(each).__mro__]
    status = getattr(error, "status_code", None)
    said = one_line(redact(storable(str(error))), 240).removeprefix("litellm.")
    if any(name in _NEVER_CONNECTED for name in causes):
        return ProviderFailure("provider_error", "It does not accept connections.", False)
    if isinstance(error, TimeoutError) or status == 408:
        return ProviderFailure("provider_timeout", "It did not answer in time.", True)
    if status in (429, 503, 529):
        return ProviderFailure("provider_busy", said, False, _retry_after(error))
    # A wrong key, no credit or no such model: no request can succeed until someone acts.
    if status in (401, 402, 403, 404) or any(
        w in said.lower() for w in ("api key", "api_key", "credit balance")
    ):
        refused = status is not None and status < 500
        return ProviderFailure(
            "provider_refused", said, not refused and "AuthenticationError" not in said
        )
    if status in (400, 413, 422, 501):
        return ProviderFailure("request_refused", said, False)
    if any(word in said.lower() for word in _FORMAT_WORDS):
        return ProviderFailure("request_refused", said, True)
    return ProviderFailure("provider_error", said, True, _retry_after(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _retry_after(error: BaseException) -> float | None:
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or {}
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after")
    if not value:
        return None
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return None if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER_SECONDS)
