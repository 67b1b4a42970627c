"""Count a scope's erasures, so that code which holds its text can detect a purge.

The count is the scope's epoch. Read it with the text, and check it before storing anything that
was made from that text.
"""

from sqlalchemy import ColumnElement, bindparam, func, select, update

from teamlore.db.database import Tx
from teamlore.scopes.models import Scope

_EPOCH = select(Scope.erasures).where(Scope.id == bindparam("scope"))
# FOR SHARE: it conflicts with the UPDATE in `advance`, but not with other readers.
_LOCKED_EPOCH = _EPOCH.with_for_update(read=True)


def advance(tx: Tx, condition: ColumnElement[bool]) -> None:
    """Record that something was erased in the scopes that match."""
    tx.execute_and_count(update(Scope).where(condition).values(erasures=Scope.erasures + 1))


def of_scope(tx: Tx, scope_id: int) -> int:
    """Read the scope's current epoch."""
    return tx.connection().execute(_EPOCH, {"scope": scope_id}).scalar_one()


def is_still(tx: Tx, scope_id: int, epoch: int) -> bool:
    """Say whether nothing was erased since this epoch.

    The row lock waits for a running purge, and blocks the next until this transaction ends.
    """
    return tx.connection().execute(_LOCKED_EPOCH, {"scope": scope_id}).scalar_one() == epoch


def of_store(tx: Tx) -> int:
    """Return a number that rises whenever anything is erased in any scope."""
    return int(tx.scalar(select(func.sum(Scope.erasures))) or 0)
