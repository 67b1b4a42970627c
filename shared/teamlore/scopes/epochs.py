"""Tell those who hold text or vectors outside a transaction that some were erased meanwhile."""

from sqlalchemy import ColumnElement, bindparam, func, select, update

from teamlore.db.database import Tx
from teamlore.scopes.models import Scope

_OF_SCOPE = select(Scope.erasures).where(Scope.id == bindparam("scope"))
_HELD = _OF_SCOPE.with_for_update(read=True)


def advance(tx: Tx, which: ColumnElement[bool]) -> None:
    tx.rows_changed(update(Scope).where(which).values(erasures=Scope.erasures + 1))


def of_scope(tx: Tx, scope_id: int) -> int:
    return tx.connection().execute(_OF_SCOPE, {"scope": scope_id}).scalar_one()


def is_still(tx: Tx, scope_id: int, epoch: int) -> bool:
    """It waits for a purge that is under way, and holds off the next until the commit."""
    return tx.connection().execute(_HELD, {"scope": scope_id}).scalar_one() == epoch


def of_store(tx: Tx) -> int:
    return int(tx.scalar(select(func.sum(Scope.erasures))) or 0)
