"""Count a scope's erasures, so that whoever holds its text outside a transaction notices one.

The count is the scope's epoch. Read it with the text, and check it before storing anything that
was made from that text.
"""

from sqlalchemy import ColumnElement, bindparam, func, select, update

from teamlore.db.database import Tx
from teamlore.scopes.models import Scope

_EPOCH = select(Scope.erasures).where(Scope.id == bindparam("scope"))
_LOCKED_EPOCH = _EPOCH.with_for_update(read=True)


def advance(tx: Tx, which: ColumnElement[bool]) -> None:
    """Record that something was erased in the scopes that match."""
    tx.execute_and_count(update(Scope).where(which).values(erasures=Scope.erasures + 1))


def of_scope(tx: Tx, scope_id: int) -> int:
    return tx.connection().execute(_EPOCH, {"scope": scope_id}).scalar_one()


def is_still(tx: Tx, scope_id: int, epoch: int) -> bool:
    """Say whether nothing was erased since this epoch.

    It waits for a purge that is under way, and holds off the next one until the commit.
    """
    return tx.connection().execute(_LOCKED_EPOCH, {"scope": scope_id}).scalar_one() == epoch


def of_store(tx: Tx) -> int:
    """Return a number that rises whenever anything is erased in any scope."""
    return int(tx.scalar(select(func.sum(Scope.erasures))) or 0)
