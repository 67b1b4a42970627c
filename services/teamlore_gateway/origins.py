"""Refuse requests that a web page in someone's browser could have caused."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from teamlore.errors import Forbidden

_LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})


class OriginCheck:
    def __init__(self, allowed_hosts: str | None, bound_to: str) -> None:
        named = {name.strip().lower() for name in (allowed_hosts or "").split(",")} - {""}
        # On a public address with no names given, the gateway cannot know what it is called.
        self._any_host = not named and not bound_to.startswith(("127.", "::1"))
        self._hosts = _LOOPBACK_NAMES | named | {bound_to}

    def __call__(self, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not (self._any_host or _hostname(host) in self._hosts):
            raise Forbidden(
                "The Host header is no name of this gateway. Add it to TEAMLORE_ALLOWED_HOSTS.",
                code="host_not_allowed",
            )
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise Forbidden("Requests from another origin are refused.", code="origin_not_allowed")


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
