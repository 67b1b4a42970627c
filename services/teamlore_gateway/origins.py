"""Refuse requests that a web page in someone's browser could have caused."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from teamlore.errors import Forbidden

_LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


class OriginCheck:
    """Checks the Host header against DNS rebinding, and the Origin header against other sites."""

    def __init__(self, allowed_hosts: str | None, bound_to: str) -> None:
        names = {name.strip().lower() for name in (allowed_hosts or "").split(",")}
        names.discard("")
        is_on_loopback = bound_to.startswith(("127.", "::1"))
        # On a public address with no names given, the gateway cannot know its own host name.
        self._allows_any_host = not names and not is_on_loopback
        self._allowed_hosts = _LOOPBACK_NAMES | names | {bound_to}

    def __call__(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if not self._allows_any_host and _hostname(host) not in self._allowed_hosts:
            raise Forbidden(
                "The Host header is no name of this gateway. Add it to TEAMLORE_ALLOWED_HOSTS.",
                code="host_not_allowed",
            )
        origin = headers.get("origin")
        if origin is None:
            return
        _, _, origin_host = origin.lower().partition("://")
        if origin_host != host:
            raise Forbidden("Requests from another origin are refused.", code="origin_not_allowed")


def _hostname(host: str) -> str | None:
    """Drop the port and brackets: "[::1]:80" gives "::1". A malformed host gives None."""
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
