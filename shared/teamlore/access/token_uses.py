"""Keep track of when each token was last used, without making a request wait for a write."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta

from sqlalchemy import update

from teamlore.access.models import Token
from teamlore.db.database import Database

# A token's time is saved no more often than this.
_PRECISION = timedelta(minutes=1)


class TokenUses:
    """Requests call `note`, and a background thread calls `save`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # By token id.
        self._unsaved: dict[str, datetime] = {}
        self._lock = threading.Lock()
        # The thread that saves replaces this, to be woken.
        self.on_noted: Callable[[], None] = lambda: None

    def note(self, token: Token, now: datetime) -> None:
        if token.last_used_at and now - token.last_used_at < _PRECISION:
            return
        with self._lock:
            self._unsaved[token.id] = now
        self.on_noted()

    def save(self) -> None:
        """Write the noted times. If that fails, each token's next request notes it again."""
        with self._lock:
            uses = self._unsaved
            self._unsaved = {}
        for token_id, used_at in uses.items():
            # Another gateway may have saved a time meanwhile.
            is_stale = Token.last_used_at.is_(None) | (Token.last_used_at <= used_at - _PRECISION)
            statement = update(Token).where(Token.id == token_id, is_stale)
            with self._database.write() as tx:
                tx.execute_and_count(statement.values(last_used_at=used_at))
