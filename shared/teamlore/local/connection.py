"""Authenticated requests to a gateway, and the errors that its replies hold."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import SplitResult, urlsplit

from teamlore import errors
from teamlore.common import limits
from teamlore.common.home import PREFIX, erased_texts_path
from teamlore.common.json_types import JsonObject
from teamlore.common.protocol import AS_AGENT_HEADER, body_too_large
from teamlore.errors import InvalidRequest, RateLimited, TeamloreError, Unauthorized, Unavailable
from teamlore.local.endpoint import Endpoint, EndpointFinder
from teamlore.local.proxies import proxy_for
from teamlore.local.transport import NETWORK_ERRORS, Body, Request, Response, send_directly

_MAX_RATE_LIMIT_RETRIES = 5
_MAX_RETRY_WAIT_SECONDS = 15


class Connection:
    """Sends requests to one gateway. It is safe to share between threads, and needs no closing.

    With `keep_alive`, sockets are reused. That imports httpx, so it pays off only in a long run.

    With `starts_gateway=False` it is quick enough for a hook: it starts no embedded gateway, does
    not retry after a refusal, and uses no proxy.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 120,
        as_agent: bool = False,
        starts_gateway: bool = True,
        keep_alive: bool = False,
    ) -> None:
        self._finder = EndpointFinder(url, token, as_agent=as_agent, starts_gateway=starts_gateway)
        self._timeout = timeout
        self._as_agent = as_agent
        self._starts_gateway = starts_gateway
        self._keep_alive = keep_alive

    @property
    def configured_url(self) -> str | None:
        """The team gateway's URL, or None if requests go to the embedded gateway."""
        return self._finder.configured_url

    def url(self) -> str:
        """Return the gateway's URL. This may start the embedded gateway."""
        return self._finder.find().url.rstrip("/")

    def post(self, path: str, body: JsonObject) -> Any:
        """Send JSON and return the JSON reply, or raise the error that it holds."""
        data = _encode(_without_erased_text(body))
        try:
            return self._post_within_rate_limit(path, data)
        except Unauthorized:
            # An agent's MCP server keeps running while the person replaces their token.
            if not self._finder.reload_saved_token():
                raise
        return self._post_within_rate_limit(path, data)

    def upload(self, path: str, blocks: Iterable[bytes]) -> Any:
        """Stream a body of any length, and return the JSON reply."""
        return self._post(path, blocks)

    def download(self, path: str) -> Iterator[bytes]:
        """Stream a reply of any length."""
        with self._exchange("GET", path, None) as (url, response):
            if response.status != HTTPStatus.OK:
                raise _error_in(_parse(response), response, url)
            yield from response.blocks

    def _post_within_rate_limit(self, path: str, data: bytes) -> Any:
        retries = _MAX_RATE_LIMIT_RETRIES if self._starts_gateway else 0
        deadline = time.monotonic() + self._timeout
        for _ in range(retries):
            try:
                return self._post(path, data)
            except RateLimited as refusal:
                if refusal.retry_after > _MAX_RETRY_WAIT_SECONDS:
                    raise
                # A refusal can be slow, if the request first waited for a lock.
                if time.monotonic() + refusal.retry_after > deadline:
                    raise
                time.sleep(refusal.retry_after)
        return self._post(path, data)

    def _post(self, path: str, body: Body) -> Any:
        with self._exchange("POST", path, body) as (url, response):
            reply = _parse(response)
        if response.status == HTTPStatus.OK and _is_gateway_reply(reply):
            return reply
        raise _error_in(reply, response, url)

    @contextlib.contextmanager
    def _exchange(self, method: str, path: str, body: Body) -> Iterator[tuple[str, Response]]:
        """Send one request, and yield the gateway's URL and its response."""
        endpoint = self._finder.find()
        try:
            with contextlib.ExitStack() as stack:
                try:
                    response = stack.enter_context(self._send(endpoint, method, path, body))
                except ConnectionRefusedError:
                    if self.configured_url:
                        raise
                    # The embedded gateway exited while idle, or was replaced. Nothing was sent yet.
                    endpoint = self._finder.find(reconnect=True)
                    response = stack.enter_context(self._send(endpoint, method, path, body))
                yield endpoint.url, response
        except NETWORK_ERRORS as error:
            cause = errors.first_line(error)
            raise Unavailable(f"Cannot reach the gateway at {endpoint.url} ({cause}).") from error

    def _send(
        self, endpoint: Endpoint, method: str, path: str, body: Body
    ) -> contextlib.AbstractContextManager[Response]:
        gateway = _split_url(endpoint.url)
        request = Request(
            method=method,
            gateway=gateway,
            path=gateway.path.rstrip("/") + path,
            headers=self._headers(endpoint.token),
            body=body,
            timeout=self._timeout,
        )
        proxy = None
        if self.configured_url and self._starts_gateway:
            proxy = proxy_for(gateway)
        if proxy or self._keep_alive:
            from teamlore.local.pooled_transport import send_pooled

            return send_pooled(request, proxy)
        return send_directly(request)

    def _headers(self, token: str) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        # The token may be a person's. This makes the gateway drop `review` and `operator`.
        if self._as_agent:
            headers[AS_AGENT_HEADER] = "1"
        return headers


def _without_erased_text(body: JsonObject) -> JsonObject:
    if not os.path.exists(erased_texts_path()):  # noqa: PTH110
        return body
    # Imported here, so that a hook pays for it only on a machine that has erased something.
    from teamlore.local import erased_texts

    return erased_texts.erase_from_request(body)


def _encode(body: object) -> bytes:
    try:
        data = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    except TypeError as error:
        raise InvalidRequest(f"The arguments are not JSON: {error}.") from None
    if len(data) > limits.BODY_BYTES:
        raise body_too_large()
    return data


def _split_url(url: str) -> SplitResult:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            # Each of these raises a ValueError if that part is malformed.
            parts.hostname.encode("idna")
            _ = parts.port
            return parts
    raise InvalidRequest(
        f"{PREFIX}URL must look like https://host or http://host:port.", code="invalid_setting"
    )


def _parse(response: Response) -> Any:
    """Read the body as JSON. Return None if it is something else, such as a proxy's error page."""
    data = response.read()
    try:
        return json.loads(data)
    except ValueError:
        return None


def _is_gateway_reply(reply: object) -> bool:
    """Tell whether this is an operation's result or an MCP message."""
    return isinstance(reply, dict) and ("result" in reply or "jsonrpc" in reply)


def _error_in(reply: Any, response: Response, url: str) -> TeamloreError:
    status = response.status
    try:
        error = errors.from_status(status, reply["error"]["code"], reply["error"]["message"])
        if isinstance(error, RateLimited):
            # One second by default. A negative value would make `time.sleep` raise.
            error.retry_after = abs(int(response.retry_after or 1))
    except (ValueError, KeyError, TypeError):
        return Unavailable(f"{url} answered with status {status}, and not as a teamlore gateway.")
    return error
