"""What was proposed from turns that are now distilled a second time."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.memories import store as memories
from teamlore.review.models import LESSON, MANUAL, UPDATE, Proposal, ProposalStatus, Sighting

# Every distill runs these statements, so they are built once.
_SESSION = bindparam("session", type_=Proposal.session_id.type)
_ORPHANS = (
    select(Proposal)
    .filter_by(session_id=_SESSION, checkpoint_id=None)
    .where(Proposal.candidate_type.not_in((LESSON, MANUAL, UPDATE)))
    .order_by(Proposal.id)
)
_CITED_BY_OWN = select(Proposal.source_event_ids).where(
    Proposal.session_id == _SESSION,
    Proposal.candidate_type.not_in((MANUAL, UPDATE)),
    Proposal.status != ProposalStatus.SKIPPED,
)
_CITED_BY_REPEATS = select(Sighting.source_event_ids).filter_by(session_id=_SESSION)
_CITED = _CITED_BY_OWN.union_all(_CITED_BY_REPEATS)


def adopt(tx: Tx, checkpoint: Checkpoint, window: Sequence[Event]) -> int:
    """Give a new checkpoint the candidates of the dropped one that it replaces, and count them."""
    event_ids = {event.external_id for event in window}
    orphans = tx.scalars(_ORPHANS, {"session": checkpoint.session_id})
    adopted = [row for row in orphans if event_ids.intersection(row.source_event_ids)]
    if adopted:
        memories.lock_scope(tx, checkpoint.scope_id)
    for position, proposal in enumerate(adopted):
        proposal.checkpoint_id = checkpoint.id
        proposal.position = position
    return len(adopted)


def cited_event_ids(tx: Tx, session_id: int | None) -> set[str]:
    """Return the ids of a session's turns that a candidate or a lesson already rests on."""
    cited = tx.scalars(_CITED, {"session": session_id})
    return {event_id for ids in cited for event_id in ids}
