"""Find memories by their UUIDs. Unlike row ids, these survive an export and an import."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select

from teamlore.db.database import Tx
from teamlore.memories import store
from teamlore.memories.models import ACTIVE, Memory, Tombstone, Trust
from teamlore.scopes.models import ScopeIds


def find(
    tx: Tx, uuids: Collection[str], scope_ids: ScopeIds, inherited: ScopeIds | None = None
) -> dict[str, Memory]:
    """Find memories in these scopes, and active reviewed ones in the `inherited` scopes."""
    is_readable: ColumnElement[bool] = Memory.scope_id.in_(scope_ids)
    if inherited is not None:
        is_inheritable = (Memory.trust == Trust.REVIEWED) & (Memory.status == ACTIVE)
        is_readable |= Memory.scope_id.in_(inherited) & is_inheritable
    statement = select(Memory).where(Memory.uuid.in_(uuids), is_readable)
    # A row that this transaction read before it took a lock may have changed since.
    memories = tx.scalars(statement.execution_options(populate_existing=True))
    return {memory.uuid: memory for memory in memories}


def find_and_lock(
    tx: Tx, uuids: Collection[str], scope_ids: ScopeIds, also_lock: Collection[int] = ()
) -> dict[str, Memory]:
    """Lock the memories' scopes, and the scopes in `also_lock`, and then load the memories."""
    their_scope_ids = {memory.scope_id for memory in find(tx, uuids, scope_ids).values()}
    # Locking in the order of the ids prevents deadlocks.
    for scope_id in sorted({*their_scope_ids, *also_lock}):
        store.lock_scope(tx, scope_id)
    return find(tx, uuids, scope_ids)


def is_or_was_stored(tx: Tx, uuid: str) -> bool:
    """Say whether the store holds this memory, or has purged it."""
    if tx.get(Tombstone, uuid):
        return True
    return bool(tx.scalar(select(exists().where(Memory.uuid == uuid))))
