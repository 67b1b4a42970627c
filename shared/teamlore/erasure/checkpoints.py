"""Drop a session's checkpoints, so that its turns can be distilled again."""

from sqlalchemy import func, select, update

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure.deletion import Deleter, delete_where, rows_where
from teamlore.evidence.models import IS_KEPT, Event, Session
from teamlore.memories import lineage
from teamlore.memories.models import Lineage
from teamlore.review.models import Proposal


def are_irreplaceable(tx: Tx, session: Session) -> bool:
    """Say whether turns were erased for their age, so that only checkpoints are left of them."""
    erased = select(func.count()).where(Event.session_id == session.id, ~IS_KEPT)
    return tx.execute(erased).scalar_one() > session.replaced_events


def drop(tx: Tx, session: Session, after_seq: int) -> None:
    """Delete the checkpoints of the turns after `after_seq`, and keep what was made from them."""
    outdated = select(Checkpoint).filter_by(session_id=session.id)
    checkpoints = tx.scalars(outdated.where(Checkpoint.through_seq > after_seq)).all()
    ids = [checkpoint.id for checkpoint in checkpoints]
    tx.execute(update(Proposal).where(Proposal.checkpoint_id.in_(ids)).values(checkpoint_id=None))
    Deleter(tx, session.scope_id).delete_checkpoints(checkpoints)
    uuids = [checkpoint.uuid for checkpoint in checkpoints]

    # A purge of the session must still find those rows, so they now derive from one of its turns.
    last_turn = select(Event.uuid).filter_by(session_id=session.id, seq=session.last_seq)
    heir = tx.execute(last_turn).scalar_one()
    for link in rows_where(tx, Lineage, Lineage.source, uuids):
        lineage.record(tx, link.derived, [heir])
    delete_where(tx, Lineage.source, uuids)
