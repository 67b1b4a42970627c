"""Recognise a transaction that lost to another one. It is undone, and may be tried again."""

import sqlite3

from sqlalchemy.exc import OperationalError

# How long a transaction waits for any one lock. It may hold its own for as long as it needs.
LOCK_TIMEOUT_SECONDS = 8

_DEADLOCK_DETECTED = "40P01"
_LOCK_NOT_AVAILABLE = "55P03"


class LockTimeout(OperationalError):
    """The wait for a lock inside this process ran out. It is handled like the database's own."""

    def __init__(self) -> None:
        super().__init__(None, None, TimeoutError("Other writers held the lock for too long."))


def is_contention(error: BaseException) -> bool:
    """Say whether an error is a deadlock or a lock timeout, as opposed to an outage or a bug."""
    if isinstance(error, LockTimeout):
        return True
    if not isinstance(error, OperationalError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    return getattr(error.orig, "sqlstate", None) in (_DEADLOCK_DETECTED, _LOCK_NOT_AVAILABLE)
