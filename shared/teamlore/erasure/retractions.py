"""Drop what no person has approved, and rests only on turns which no longer count."""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, select

from teamlore.db.database import Tx, in_batches
from teamlore.erasure.deletion import Deleter
from teamlore.evidence import sessions, withdrawals
from teamlore.evidence.models import Event, Session
from teamlore.lessons.models import FixLesson, KeptParagraph
from teamlore.lessons.store import AUTOMATIC
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, Trust
from teamlore.review.models import LESSON, Proposal, ProposalStatus, Sighting


def apply_rewinds(tx: Tx, session: Session, window: Sequence[Event]) -> None:
    """If the window rewinds the conversation, retract what the abandoned turns proposed."""
    if not any(withdrawals.requests_taken_back(event) for event in window):
        return
    events = sessions.window(tx, session.id, 0, window[-1].seq)
    standing_ids = {event.external_id for event in withdrawals.standing(events)}
    retract(tx, session, {event.external_id for event in events} - standing_ids)


def retract(tx: Tx, session: Session, event_ids: Collection[str]) -> None:
    """Stop these turns of a locked session from supporting a proposal or a derived lesson."""
    memories.lock_scope(tx, session.scope_id)
    retracted = set(event_ids)
    for sighting in tx.scalars(select(Sighting).filter_by(session_id=session.id)).all():
        if retracted.issuperset(sighting.source_event_ids):
            tx.delete(sighting)

    seqs = select(Event.seq).filter_by(session_id=session.id)
    paragraphs = delete(KeptParagraph).filter_by(session_id=session.id)
    for some_ids in in_batches(retracted):
        their_seqs = seqs.where(Event.external_id.in_(some_ids))
        tx.execute_and_count(paragraphs.where(KeptParagraph.seq.in_(their_seqs)))

    is_from_turns = Proposal.checkpoint_id.is_not(None) | (Proposal.candidate_type == LESSON)
    of_session = select(Proposal).filter_by(session_id=session.id).where(is_from_turns)
    unsupported = [
        proposal
        for proposal in tx.scalars(of_session).all()
        if _rests_on(proposal, retracted) and not _was_repeated(tx, proposal)
    ]
    waiting = [proposal for proposal in unsupported if proposal.status == ProposalStatus.PENDING]
    Deleter(tx, session.scope_id).delete_proposals(waiting)
    for proposal in unsupported:
        if proposal.memory_id:
            _retire_if_unreviewed(tx, proposal)


def _rests_on(proposal: Proposal, event_ids: set[str]) -> bool:
    lesson = proposal.details.lesson
    if lesson and lesson.found_by == "fix":
        # It needs both the failure and the run that passed.
        return not event_ids.isdisjoint(proposal.source_event_ids)
    return event_ids.issuperset(proposal.source_event_ids)


def _retire_if_unreviewed(tx: Tx, proposal: Proposal) -> None:
    memory = tx.get_one(Memory, proposal.memory_id)
    if memory.trust == Trust.DERIVED:
        reason = "The turns that it came from were taken back."
        memories.deactivate(tx, memory, author=AUTOMATIC.name, reason=reason)
        # Otherwise it would count as rejected, and silence the hints for its failure.
        tx.execute(delete(FixLesson).filter_by(proposal_id=proposal.id))


def _was_repeated(tx: Tx, proposal: Proposal) -> bool:
    return tx.scalar(select(Sighting).filter_by(proposal_id=proposal.id).limit(1)) is not None
