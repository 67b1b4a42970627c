"""Distill stored turns again, with today's rules or model. The turns themselves do not change."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from sqlalchemy import exists, select

from teamlore.access.principal import Capability, Principal
from teamlore.checkpoints import scheduling
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Database, Tx
from teamlore.erasure import checkpoints
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, Session
from teamlore.jobs.models import Lane
from teamlore.memories import store as memories


class Outcome(Enum):
    QUEUED = auto()
    PRUNED = auto()
    OF_ANOTHER_AUTHOR = auto()
    # It has no checkpoint to replace.
    NOT_DISTILLED = auto()


def distilled_sessions(tx: Tx, scope_id: int, after_id: int, limit: int) -> Sequence[int]:
    """List the next ids of a scope's sessions that have a checkpoint."""
    distilled = select(Session.id).where(Session.scope_id == scope_id, Session.id > after_id)
    distilled = distilled.where(exists().where(Checkpoint.session_id == Session.id))
    return tx.scalars(distilled.order_by(Session.id).limit(limit)).all()


def redistill(database: Database, session_ids: Sequence[int], by: Principal) -> Counter[Outcome]:
    """Replace these sessions' checkpoints by bulk jobs that make new ones.

    Each gets a transaction of its own, so that no two session locks are ever held together.
    """
    outcomes: Counter[Outcome] = Counter()
    for session_id in session_ids:
        with database.write() as tx:
            outcomes[_restart(tx, sessions.lock(tx, session_id), by)] += 1
    return outcomes


def _restart(tx: Tx, session: Session, by: Principal) -> Outcome:
    if not tx.scalar(select(exists().where(Checkpoint.session_id == session.id))):
        return Outcome.NOT_DISTILLED
    by_others = exists().where(Event.session_id == session.id, IS_KEPT, Event.author != by.name)
    if not by.can(Capability.OPERATOR) and tx.scalar(select(by_others)):
        return Outcome.OF_ANOTHER_AUTHOR
    if checkpoints.are_irreplaceable(tx, session):
        return Outcome.PRUNED

    scheduling.assign(tx, session, Lane.BULK, batch_id=None)
    memories.lock_scope(tx, session.scope_id)
    checkpoints.drop(tx, session, after_seq=0)
    # `learned_seq` stays, so no turn is read for lessons twice.
    session.distilled_seq = 0
    session.distilled_chars = 0
    scheduling.flush(tx, session)
    return Outcome.QUEUED
