"""Drop the waiting proposals that rest only on turns which no longer count."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.erasure.deletion import Deleter
from teamlore.evidence import sessions, withdrawals
from teamlore.evidence.models import Event, Session
from teamlore.review.models import Proposal, ProposalStatus, Sighting


def apply_rewinds(tx: Tx, session: Session, window: Sequence[Event]) -> None:
    """If the window rewinds the conversation, retract what the abandoned turns proposed."""
    if not any(withdrawals.requests_taken_back(event) for event in window):
        return
    events = sessions.window(tx, session.id, 0, window[-1].seq)
    standing_ids = {event.external_id for event in withdrawals.standing(events)}
    retract(tx, session, {event.external_id for event in events} - standing_ids)


def retract(tx: Tx, session: Session, event_ids: Collection[str]) -> None:
    """Stop these turns of a locked session from supporting any waiting proposal."""
    retracted = set(event_ids)
    for sighting in tx.scalars(select(Sighting).filter_by(session_id=session.id)).all():
        if retracted.issuperset(sighting.source_event_ids):
            tx.delete(sighting)

    waiting = select(Proposal).filter_by(session_id=session.id, status=ProposalStatus.PENDING)
    unsupported = [
        proposal
        for proposal in tx.scalars(waiting.where(Proposal.checkpoint_id.is_not(None))).all()
        if retracted.issuperset(proposal.source_event_ids) and not _was_repeated(tx, proposal)
    ]
    Deleter(tx, session.scope_id).delete_proposals(unsupported)


def _was_repeated(tx: Tx, proposal: Proposal) -> bool:
    return tx.scalar(select(Sighting).filter_by(proposal_id=proposal.id).limit(1)) is not None
