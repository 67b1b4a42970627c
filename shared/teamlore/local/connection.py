"""Authenticated HTTP to a gateway, with the standard library so that commands start quickly."""

import contextlib
import http.client
import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from teamlore import errors
from teamlore.common import limits
from teamlore.common.home import PREFIX, home_directory, read_json_object
from teamlore.errors import InvalidRequest, LimitExceeded, RateLimited, Unavailable
from teamlore.local.login import saved_login

AS_AGENT_HEADER = "Teamlore-As-Agent"
_BLOCK_BYTES = 256 * 1024
_RATE_LIMIT_WAITS = 5
_LONGEST_WAIT_SECONDS = 15


class Connection:
    """Safe to share between threads: each request has its own socket."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 120,
        as_agent: bool = False,
        starts_gateway: bool = True,
    ) -> None:
        """Unless `starts_gateway`, it starts no gateway and does not wait out a rate limit."""
        self._starts_gateway = starts_gateway
        self.configured_url = url or os.environ.get(PREFIX + "URL") or None
        self._token = (token or os.environ.get(PREFIX + "TOKEN") or "").strip()
        self._gives_up_review = False
        if not (self.configured_url and self._token) and (login := saved_login()):
            self.configured_url = self.configured_url or login[0]
            # A saved token goes only to the gateway that it was saved for.
            if not self._token and self.configured_url.rstrip("/") == login[0].rstrip("/"):
                # It is the person's own, and their agent must not review with it.
                self._token, self._gives_up_review = login[1], as_agent
        self._timeout = timeout
        self._as_agent = as_agent
        self._embedded: tuple[str, str] | None = None
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidRequest(f"{PREFIX}TOKEN must be printable ASCII.", code="invalid_setting")

    def post(self, path: str, body: object) -> Any:
        """Send JSON and return the JSON reply, or raise the error that it holds."""
        try:
            data = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        except TypeError as error:
            raise InvalidRequest(f"The arguments are not JSON: {error}.") from None
        if len(data) > limits.BODY_BYTES:
            raise body_too_large()
        for _ in range(_RATE_LIMIT_WAITS if self._starts_gateway else 0):
            try:
                return self._send(path, data)
            except RateLimited as refusal:
                if refusal.retry_after > _LONGEST_WAIT_SECONDS:
                    raise
                time.sleep(refusal.retry_after)
        return self._send(path, data)

    def url(self) -> str:
        return self._target()[0].rstrip("/")

    def upload(self, path: str, pieces: Iterable[bytes]) -> Any:
        """Stream a body of any length, and return the JSON reply."""
        return self._send(path, pieces)

    def download(self, path: str) -> Iterator[bytes]:
        with self._response("GET", path, None) as (url, response):
            if response.status != 200:
                _read_reply(url, response)
            while block := response.read(_BLOCK_BYTES):
                yield block

    def _send(self, path: str, body: bytes | Iterable[bytes]) -> Any:
        with self._response("POST", path, body) as (url, response):
            return _read_reply(url, response)

    @contextlib.contextmanager
    def _response(
        self, method: str, path: str, body: bytes | Iterable[bytes] | None
    ) -> Iterator[tuple[str, http.client.HTTPResponse]]:
        url, token = self._target()
        try:
            try:
                socket, prefix = _open(url, self._timeout)
            except ConnectionRefusedError:
                if self.configured_url:
                    raise
                # It left while idle or was replaced.
                url, token = self._target(refresh=True)
                socket, prefix = _open(url, self._timeout)
            with contextlib.closing(socket):
                socket.request(method, prefix + path, body, self._headers(token))
                yield url, socket.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(
                f"Cannot reach the gateway at {url} ({errors.first_line(error)})."
            ) from error

    def _target(self, *, refresh: bool = False) -> tuple[str, str]:
        if self.configured_url:
            return self.configured_url, self._token
        if not self._starts_gateway:
            url, token = _running_gateway(self._as_agent)
            return url, self._token or token
        if self._embedded is None or refresh:
            from teamlore.local.embedded import EmbeddedGateway

            # Replacing on a reconnect would let two clients stop each other's gateway for ever.
            address = EmbeddedGateway().connect(replace_outdated=not refresh)
            self._embedded = address.url, address.agent_token if self._as_agent else address.token
        url, token = self._embedded
        return url, self._token or token

    def _headers(self, token: str) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if self._gives_up_review:
            headers[AS_AGENT_HEADER] = "1"
        return headers


def _running_gateway(as_agent: bool) -> tuple[str, str]:
    address = read_json_object(home_directory() / "gateway.json") or {}
    try:
        # The file may be left from a crash, and the port someone else's by now.
        os.kill(address["pid"], 0)
        return address["url"], address["agent_token" if as_agent else "token"]
    except (OSError, KeyError):
        raise Unavailable("The embedded gateway is not running.") from None


def body_too_large() -> LimitExceeded:
    return LimitExceeded(f"The request body is over the limit of {limits.BODY_BYTES >> 20} MB.")


def _open(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
    try:
        parts = urlsplit(url)
        if parts.scheme in kinds and parts.hostname:
            socket = kinds[parts.scheme](parts.hostname, parts.port, timeout=timeout)
            socket.connect()
            return socket, parts.path.rstrip("/")
    except ValueError:
        pass
    raise InvalidRequest(
        f"{PREFIX}URL must look like https://host or http://host:port.", code="invalid_setting"
    )


def _read_reply(url: str, response: http.client.HTTPResponse) -> Any:
    status, data = response.status, response.read()
    try:
        reply = json.loads(data)
        if status == 200 and isinstance(reply, dict) and reply.keys() & {"result", "jsonrpc"}:
            return reply
        error = errors.from_status(status, reply["error"]["code"], reply["error"]["message"])
        if isinstance(error, RateLimited):
            error.retry_after = abs(int(response.getheader("Retry-After", "1")))
    except (ValueError, KeyError, TypeError):
        error = Unavailable(f"{url} answered with status {status}, and not as a teamlore gateway.")
    raise error
