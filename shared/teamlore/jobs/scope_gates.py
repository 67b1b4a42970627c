"""Each scope has a gate. An erasure or a move closes it, so that no job starts until that commits.

SQLite needs none, since no job can be claimed there while another transaction writes.
"""

from collections.abc import Collection

from sqlalchemy import Boolean, ColumnElement, Integer, bindparam, cast, func, select, true

from teamlore.db.database import Tx
from teamlore.jobs.models import Job

# A gate is an advisory lock with two keys: this and the scope's id. `Tx.lock` uses a single key.
_GATES = 1
_CLOSE = select(func.pg_advisory_xact_lock(_GATES, bindparam("scope")))


def close(tx: Tx, scope_ids: Collection[int]) -> None:
    """Close the gates until the transaction ends. It waits for claims that are passing them."""
    if not tx.on_sqlite:
        for scope_id in sorted(scope_ids):
            tx.execute(_CLOSE, {"scope": scope_id})


def is_open(on_sqlite: bool) -> ColumnElement[bool]:
    """Return the SQL that tries a job's gate, and holds it open until the transaction ends."""
    if on_sqlite:
        return true()
    scope_id = cast(Job.scope_id, Integer)
    return func.pg_try_advisory_xact_lock_shared(_GATES, scope_id, type_=Boolean)
