"""Erase the text of turns. Their hashes stay, so the session's hash chain still verifies."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, null, select, update

from teamlore.blame import store as line_digests
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, FileEdit, HotRow, OpenRisk, Session
from teamlore.lessons.models import Fix, KeptParagraph
from teamlore.search import index
from teamlore.search.models import Source


class ErasedTurns(NamedTuple):
    event_ids: list[int]
    chunk_ids: list[int]


def erase(tx: Tx, session: Session, *conditions: ColumnElement[bool]) -> ErasedTurns:
    """Erase the turns of a locked session that meet the conditions, and take them out of search."""
    erased = erase_but_for_digests(tx, session, *conditions)
    line_digests.drop_orphans(tx, session.id)
    return erased


def erase_but_for_digests(
    tx: Tx, session: Session, *conditions: ColumnElement[bool]
) -> ErasedTurns:
    """Erase turns that are about to be appended again, and keep the digests of their lines."""
    # The scope comes before its paragraphs and fixes, as it does for the jobs that write them.
    index.lock_scope(tx, session.scope_id)
    in_session = Event.session_id == session.id
    # An empty salt marks an event as erased. The records of chain repairs are never erased.
    blanking = (
        update(Event)
        .where(in_session, IS_KEPT, Event.kind != REPAIR, *conditions)
        .values(content="", details=null(), salt="")
        .returning(Event.id)
    )
    event_ids = list(tx.connection().scalars(blanking))

    erased_seqs = select(Event.seq).where(in_session, ~IS_KEPT)
    hot_rows = delete(HotRow).filter_by(session_id=session.id)
    tx.execute_and_count(hot_rows.where(HotRow.seq.in_(erased_seqs)))

    edits = delete(FileEdit).filter_by(session_id=session.id)
    tx.execute_and_count(edits.where(FileEdit.seq.in_(erased_seqs)))

    paragraphs = delete(KeptParagraph).filter_by(session_id=session.id)
    tx.execute_and_count(paragraphs.where(KeptParagraph.seq.in_(erased_seqs)))

    fixes = delete(Fix).filter_by(session_id=session.id)
    for quoted_seq in (Fix.failed_seq, Fix.explained_seq, Fix.seq):
        tx.execute_and_count(fixes.where(quoted_seq.in_(erased_seqs)))

    erased_external_ids = select(Event.external_id).where(in_session, ~IS_KEPT)
    open_risks = delete(OpenRisk).filter_by(session_id=session.id)
    tx.execute_and_count(open_risks.where(OpenRisk.external_id.in_(erased_external_ids)))

    chunk_ids = index.remove(tx, session.scope_id, Source.EVIDENCE, *event_ids)
    return ErasedTurns(event_ids, chunk_ids)
