"""Read the rows that a page's rows point to, so that no view has to read its own."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import Session
from teamlore.memories.models import Memory
from teamlore.scopes.models import Scope


def preload(
    tx: Tx, model: type[Scope | Session | Checkpoint | Memory], row_ids: Iterable[int | None]
) -> None:
    """Read these rows in one statement, for `Tx.get_cached` to find."""
    wanted_ids = {row_id for row_id in row_ids if row_id is not None}
    if wanted_ids:
        tx.cache_rows(tx.scalars(select(model).where(model.id.in_(wanted_ids))))


def preload_scopes_and_sessions(tx: Tx, rows: Sequence[object]) -> None:
    """Read the scope and the session of each row that has one. Most views name them."""
    preload(tx, Scope, [getattr(row, "scope_id", None) for row in rows])
    preload(tx, Session, [getattr(row, "session_id", None) for row in rows])
