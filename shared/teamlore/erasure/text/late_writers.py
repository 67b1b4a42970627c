"""Wait for the uploads that began before a string was erased, and so may still store it.

PostgreSQL lists who has read a table until they commit. Watching that list holds nobody up, as
queueing for a lock would.
"""

import time

from sqlalchemy import func, select, text

from teamlore.db import contention
from teamlore.db.database import Tx

_PAUSE_SECONDS = 0.02
# Only a transaction that writes has a `transactionid`. An export or a backup has none.
_WRITERS = text("""
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'erased_texts'::regclass
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND pid <> pg_backend_pid()
    INTERSECT
    SELECT virtualtransaction FROM pg_locks WHERE locktype = 'transactionid'
""")


def enlist(tx: Tx) -> None:
    """Have a transaction count as a writer before it has written a row."""
    if not tx.on_sqlite:
        tx.execute(select(func.txid_current()))


def wait_for(tx: Tx) -> bool:
    """Wait until the writers that have read the erased strings end. Say whether they all did."""
    deadline = time.monotonic() + contention.LOCK_TIMEOUT_SECONDS
    writers = set(tx.scalars(_WRITERS))
    while writers and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)
        writers &= set(tx.scalars(_WRITERS))
    return not writers
