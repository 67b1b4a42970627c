"""Erase the text of turns. Their links stay, so the chain still verifies."""

from sqlalchemy import ColumnElement, delete, null, select, update

from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, HotRow, OpenRisk, Session
from teamlore.search import index
from teamlore.search.models import Source


def erase(tx: Tx, session: Session, *conditions: ColumnElement[bool]) -> tuple[int, list[int]]:
    """In the locked session. Returns how many turns, and the ids of their chunks."""
    blank = update(Event).values(content="", details=null(), salt="").returning(Event.id)
    chosen = blank.where(Event.session_id == session.id, IS_KEPT, Event.kind != REPAIR, *conditions)
    event_ids = tx.connection().scalars(chosen).all()
    erased = select(Event.seq).where(Event.session_id == session.id, ~IS_KEPT)
    tx.rows_changed(delete(HotRow).where(HotRow.session_id == session.id, HotRow.seq.in_(erased)))
    closed = OpenRisk.external_id.in_(erased.with_only_columns(Event.external_id))
    tx.rows_changed(delete(OpenRisk).where(OpenRisk.session_id == session.id, closed))
    return len(event_ids), index.remove(tx, session.scope_id, Source.EVIDENCE, *event_ids)
