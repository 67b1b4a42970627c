"""Erase the text of turns. Their hashes stay, so the session's hash chain still verifies."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, exists, null, update

from teamlore.blame import store as line_digests
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, FileEdit, HotRow, OpenRisk, Session
from teamlore.lessons.models import Fix, KeptParagraph
from teamlore.search import index
from teamlore.search.models import Source

# The rows that go with a turn, and how each names a turn of its session.
_ROWS_ABOUT_TURNS: list[tuple[Any, ColumnElement[bool]]] = [
    (HotRow, Event.seq == HotRow.seq),
    (FileEdit, Event.seq == FileEdit.seq),
    (KeptParagraph, Event.seq == KeptParagraph.seq),
    (Fix, Event.seq.in_([Fix.failed_seq, Fix.explained_seq, Fix.seq])),
    (OpenRisk, Event.external_id == OpenRisk.external_id),
]


class ErasedTurns(NamedTuple):
    event_ids: list[int]
    chunk_ids: list[int]


def erase(tx: Tx, session: Session, *conditions: ColumnElement[bool]) -> ErasedTurns:
    """Erase the turns of a locked session that meet the conditions, and take them out of search."""
    erased = erase_but_for_digests(tx, session, *conditions)
    line_digests.drop_orphans(tx, session.id)
    return erased


def erase_sessions(tx: Tx, scope_id: int, session_ids: Collection[int]) -> None:
    """Erase every turn of these locked sessions, which must be few enough for one statement."""
    _erase_text(tx, scope_id, session_ids)
    line_digests.drop_orphans(tx, *session_ids)


def erase_but_for_digests(
    tx: Tx, session: Session, *conditions: ColumnElement[bool]
) -> ErasedTurns:
    """Erase turns that are about to be appended again, and keep the digests of their lines."""
    return _erase_text(tx, session.scope_id, [session.id], *conditions)


def _erase_text(
    tx: Tx, scope_id: int, session_ids: Collection[int], *conditions: ColumnElement[bool]
) -> ErasedTurns:
    # The scope comes before its paragraphs and fixes, as it does for the jobs that write them.
    index.lock_scope(tx, scope_id)
    # An empty salt marks an event as erased. The records of chain repairs are never erased.
    blanking = (
        update(Event)
        .where(Event.session_id.in_(session_ids), IS_KEPT, Event.kind != REPAIR, *conditions)
        .values(content="", details=null(), salt="")
        .returning(Event.id)
    )
    event_ids = sorted(tx.connection().scalars(blanking))

    for model, is_its_turn in _ROWS_ABOUT_TURNS:
        is_erased = exists().where(Event.session_id == model.session_id, is_its_turn, ~IS_KEPT)
        tx.execute_and_count(delete(model).where(model.session_id.in_(session_ids), is_erased))

    chunk_ids = index.remove(tx, scope_id, Source.EVIDENCE, *event_ids)
    return ErasedTurns(event_ids, chunk_ids)
