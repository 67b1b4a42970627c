"""Promote a memory in a person's own words, with the evidence that they name."""

from collections.abc import Sequence

from sqlalchemy import select

from teamlore.access.principal import Principal
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, Session
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import store as memories
from teamlore.memories.store import Wording
from teamlore.review import decisions, proposals
from teamlore.review.models import MANUAL
from teamlore.review.proposals import Origin, Outcome

_DEFAULT_REASON = "Promoted by hand."


def find_origin(
    tx: Tx,
    scope_id: int,
    *,
    checkpoint_uuid: str | None,
    external_session_id: str | None,
    event_ids: Sequence[str],
) -> Origin:
    """Look up the named evidence. The session defaults to that of the checkpoint or the turns."""
    checkpoint_id = None
    session_id = None
    if checkpoint_uuid:
        named = select(Checkpoint).filter_by(scope_id=scope_id, uuid=checkpoint_uuid)
        checkpoint = tx.scalar(named)
        if checkpoint is None:
            raise NotFound("There is no such checkpoint here.", code="checkpoint_not_found")
        checkpoint_id = checkpoint.id
        session_id = checkpoint.session_id

    if external_session_id:
        session = sessions.find(tx, scope_id, external_session_id)
        if session is None:
            raise sessions.unknown_session(external_session_id)
        session_id = session.id
    elif event_ids and session_id is None:
        with_turns = select(Session.id).filter_by(scope_id=scope_id).join(Event)
        session_id = tx.scalar(with_turns.where(Event.external_id.in_(event_ids)))
    return Origin(session_id=session_id, checkpoint_id=checkpoint_id, event_ids=event_ids)


def promote(
    tx: Tx, scope_id: int, wording: Wording, by: Principal, origin: Origin, reason: str | None
) -> Outcome:
    """Write the memory or, if that takes a reviewer, propose it. The caller holds `lock_scope`."""
    proposal_reason = reason or _DEFAULT_REASON
    current = memories.find(tx, scope_id, wording.key)
    if current and not proposals.may_change(by, current):
        change = proposals.propose_change(
            tx, current, wording, by.name, proposal_reason, origin=origin, even_if_rejected=True
        )
        return Outcome(current, change)

    # Only a proposal can record a version's evidence, so create one and accept it at once.
    record = proposals.add(
        tx,
        scope_id,
        wording,
        JobOptions(),
        author=by.name,
        reason=proposal_reason,
        candidate_type=MANUAL,
        confidence=1,
        stability=1,
        origin=origin,
    )
    return Outcome(decisions.accept(tx, record, wording, by, reason), proposal=None)
