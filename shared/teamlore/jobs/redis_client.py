"""Reach Redis with the same TLS options from the broker, the cache and `doctor`."""

from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

from teamlore.errors import InvalidRequest
from teamlore.settings import Settings

if TYPE_CHECKING:
    from redis import Redis

_CERTIFICATE_CHECKS = ("required", "optional", "none")


def url(settings: Settings) -> str:
    """Return Redis's URL in a form that Celery and redis-py read alike."""
    if settings.redis_url is None:
        raise ValueError("TEAMLORE_REDIS_URL is not set")
    if not settings.redis_url.startswith("rediss://"):
        return settings.redis_url

    address, _, query = settings.redis_url.partition("?")
    options = dict(parse_qsl(query))
    # Unless it is told to, Celery checks no certificate.
    check = options.get("ssl_cert_reqs", "required")
    # Celery's manual spells it CERT_REQUIRED, which redis-py refuses.
    check = check.lower().removeprefix("cert_")
    if check not in _CERTIFICATE_CHECKS:
        raise InvalidRequest(
            "Bad setting. In TEAMLORE_REDIS_URL, ssl_cert_reqs must be required, optional or none.",
            code="invalid_setting",
        )
    options["ssl_cert_reqs"] = check
    return f"{address}?{urlencode(options)}"


def connect(settings: Settings, *, timeout: float) -> "Redis":
    """Make a client that tries each command once, and waits `timeout` seconds for it.

    It connects at its first command. A malformed URL raises `ValueError`.
    """
    # Imported late, so that a gateway without Redis starts faster.
    from redis import Redis

    return Redis.from_url(
        url(settings), retry=None, socket_timeout=timeout, socket_connect_timeout=timeout
    )
