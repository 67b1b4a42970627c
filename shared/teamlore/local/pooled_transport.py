"""Send requests with httpx, which keeps connections open and can go through a proxy."""

import contextlib
import functools
import os
import ssl
import threading
import weakref
from collections.abc import Iterator

import httpx

from teamlore.errors import InvalidRequest
from teamlore.local.transport import Request, Response

# The gateway closes an idle connection after five seconds. Dropping it sooner avoids a race.
_IDLE_SECONDS = 3


class _ThreadPools(threading.local):
    """Each thread's connections, so that no thread can close one that another is using."""

    def __init__(self) -> None:
        # By process id and proxy. After a fork, a child must not use its parent's sockets.
        self.pools: dict[tuple[int, str | None], httpx.HTTPTransport] = {}


_this_thread = _ThreadPools()


@contextlib.contextmanager
def send_pooled(request: Request, proxy: str | None) -> Iterator[Response]:
    """Send the request on a pooled connection, through the proxy if there is one."""
    try:
        response = _pool_for(proxy).handle_request(_as_httpx(request))
        with contextlib.closing(response):
            yield Response(
                status=response.status_code,
                retry_after=response.headers.get("Retry-After"),
                read=response.read,
                blocks=response.iter_bytes(),
            )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _as_os_error(error) from None


def _as_httpx(request: Request) -> httpx.Request:
    return httpx.Request(
        request.method,
        f"{request.gateway.scheme}://{request.gateway.netloc}{request.path}",
        headers=request.headers,
        content=request.body,
        extensions={"timeout": httpx.Timeout(request.timeout).as_dict()},
    )


def _pool_for(proxy: str | None) -> httpx.HTTPTransport:
    key = (os.getpid(), proxy)
    if key not in _this_thread.pools:
        pool = _new_pool(proxy)
        # This runs when the thread is gone or the program ends, so a client needs no closing.
        weakref.finalize(threading.current_thread(), pool.close)
        _this_thread.pools[key] = pool
    return _this_thread.pools[key]


def _new_pool(proxy: str | None) -> httpx.HTTPTransport:
    # Not an `httpx.Client`, which would carry cookies from one token's calls to another's.
    limits = httpx.Limits(keepalive_expiry=_IDLE_SECONDS)
    try:
        return httpx.HTTPTransport(verify=_tls_context(), proxy=proxy, limits=limits)
    except (ValueError, ImportError, httpx.InvalidURL):
        # The value is not repeated, since it may hold a password.
        raise InvalidRequest(
            "HTTPS_PROXY or HTTP_PROXY must look like http://host:port. "
            "Correct it, or add the gateway's host to NO_PROXY.",
            code="invalid_setting",
        ) from None


@functools.cache
def _tls_context() -> ssl.SSLContext:
    """Trust the system's certificates, as hooks do. httpx's own list lacks a company's CA."""
    return ssl.create_default_context()


def _as_os_error(error: Exception) -> OSError:
    """Return the socket's error, which httpx wraps twice, or else one with httpx's message."""
    wrapper = error.__cause__
    if wrapper and wrapper.args and isinstance(wrapper.args[0], OSError):
        return wrapper.args[0]
    return ConnectionError(str(error))
