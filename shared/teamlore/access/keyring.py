"""Turn a bearer token into its holder."""

import secrets
import threading
import time
from collections.abc import Mapping

from sqlalchemy import select

from teamlore.access.models import Token
from teamlore.access.principal import Capability, Principal
from teamlore.db.database import Database
from teamlore.errors import RateLimited, Unauthorized
from teamlore.ids import digest

TOKEN_PREFIX = "tlore_"
# A token may use this much of a minute's requests at once.
_BURST_SECONDS = 10


def new_secret() -> str:
    """The prefix lets redaction recognise one that is pasted into a conversation."""
    return TOKEN_PREFIX + secrets.token_urlsafe(32)


def token_digest(authorization: str | None) -> str:
    scheme, _, secret = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a bearer token: set TEAMLORE_TOKEN, or run `teamlore login`.")
    return digest(secret.strip())


class Keyring:
    def __init__(self, database: Database, configured: Mapping[str, Principal]) -> None:
        self._database = database
        # Looking up by digest keeps a token's prefix out of the response time.
        self._configured = {digest(token): holder for token, holder in configured.items()}
        self._paid_up_at: dict[str, float] = {}
        self._counting = threading.Lock()

    def authenticate(self, authorization: str | None) -> Principal:
        return self.holder_of(token_digest(authorization))

    def holder_of(self, hashed: str) -> Principal:
        """Stored tokens are read on every request, so a revocation holds at once everywhere."""
        if holder := self._configured.get(hashed):
            return holder
        with self._database.read() as tx:
            token = tx.scalar(select(Token).filter_by(digest=hashed, revoked_at=None))
        if token is None:
            raise Unauthorized("This bearer token is unknown or revoked.")
        self._count_request(token.id)
        return Principal(
            token.name, frozenset(map(Capability, token.capabilities)), frozenset(token.scopes)
        )

    def _count_request(self, token_id: str) -> None:
        per_minute, now = self._database.settings.token_requests_per_minute, time.monotonic()
        with self._counting:
            owed = max(self._paid_up_at.get(token_id, now) - now, 0)
            if owed > _BURST_SECONDS:
                message = f"This token is over its limit of {per_minute:,} requests a minute."
                raise RateLimited(message, retry_after=owed - _BURST_SECONDS)
            self._paid_up_at[token_id] = now + owed + 60 / per_minute
