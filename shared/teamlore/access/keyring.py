"""Turn a bearer token into its holder, and limit how many requests a token makes."""

import threading
import time
from collections.abc import Mapping

from teamlore.access import tokens
from teamlore.access.principal import Capability, Principal
from teamlore.access.token_uses import TokenUses
from teamlore.db.base import utc_now
from teamlore.db.database import Database
from teamlore.errors import RateLimited, Unauthorized
from teamlore.ids import digest

# A token may send this many seconds' worth of requests in one burst.
_BURST_SECONDS = 10


def token_digest(authorization: str | None) -> str:
    """Return the digest of the bearer token in an Authorization header."""
    scheme, _, secret = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a bearer token: set TEAMLORE_TOKEN, or run `teamlore login`.")
    return digest(secret.strip())


class Keyring:
    """The tokens that a gateway accepts: those from its settings, and those in the database."""

    def __init__(self, database: Database, configured_tokens: Mapping[str, Principal]) -> None:
        self._database = database
        # Keyed by digest, so that the timing of a look-up reveals nothing about a token.
        self._configured_holders = {
            digest(token): holder for token, holder in configured_tokens.items()
        }
        self._rate_limit = _RateLimit(database.settings.token_requests_per_minute)
        self.uses = TokenUses(database)

    def authenticate(self, authorization: str | None) -> Principal:
        """Return the holder of the token in an Authorization header."""
        return self.holder_of(token_digest(authorization))

    def holder_of(self, secret_digest: str) -> Principal:
        """Return the holder of the token with this digest, and count the request.

        Stored tokens are read on every request, so a revocation takes effect at once everywhere.
        """
        if secret_digest in self._configured_holders:
            return self._configured_holders[secret_digest]
        with self._database.read() as tx:
            token = tokens.find_unrevoked(tx, secret_digest)
        if token is None:
            raise Unauthorized("This bearer token is unknown or revoked.")
        now = utc_now()
        if token.has_expired(now):
            raise Unauthorized(
                f"This token expired on {token.expires_at:%Y-%m-%d at %H:%M} UTC. Ask an operator "
                f"to run `teamlore token rotate {token.id} --expires WHEN`, and then run "
                "`teamlore login` with the new one.",
                code="token_expired",
            )
        self._rate_limit.count_request(token.id)
        self.uses.note(token, now)
        capabilities = frozenset(Capability(name) for name in token.capabilities)
        return Principal(
            token.name,
            capabilities,
            frozenset(token.scopes),
            token_id=token.id,
            expires_at=token.expires_at,
        )


class _RateLimit:
    """A leaky bucket for each token, measured in seconds. At 60 a minute, a request adds one."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        # By token id: when its bucket will have drained.
        self._empty_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def count_request(self, token_id: str) -> None:
        now = time.monotonic()
        with self._lock:
            empty_at = self._empty_at.get(token_id, now)
            seconds_in_bucket = max(empty_at - now, 0)
            if seconds_in_bucket > _BURST_SECONDS:
                raise RateLimited(
                    f"This token is over its limit of {self._per_minute:,} requests a minute.",
                    retry_after=seconds_in_bucket - _BURST_SECONDS,
                )
            seconds_per_request = 60 / self._per_minute
            self._empty_at[token_id] = now + seconds_in_bucket + seconds_per_request
