"""Erase a person's turns in feeds and in other people's conversations."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Row, func, select

from teamlore.checkpoints import scheduling
from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure import checkpoints, retractions, turns
from teamlore.erasure.deletion import rows_where, select_where
from teamlore.evidence.models import IS_KEPT, REPAIR, Event, Session
from teamlore.memories.models import Lineage


class JoinedTurns(NamedTuple):
    event_ids: list[int]
    # The rows whose lineage a purge must follow.
    source_uuids: list[str]
    # What was made from the checkpoints that have read the turns, such as consolidations.
    derived_uuids: list[str]


def find(tx: Tx, session_ids: Collection[int], name: str) -> JoinedTurns:
    """Find a person's turns in these sessions. This only reads."""
    their_turns = _turns_by_session(tx, session_ids, name)
    events = [turn for of_session in their_turns.values() for turn in of_session]
    source_uuids = [event.uuid for event in events]

    sessions = rows_where(tx, Session, Session.id, their_turns)
    last_seqs = {session.id: session.last_seq for session in sessions if not session.is_feed}
    all_checkpoints = select(Checkpoint.uuid, Checkpoint.session_id, Checkpoint.through_seq)
    outdated_uuids = []
    for checkpoint in select_where(tx, all_checkpoints, Checkpoint.session_id, last_seqs):
        of_session = their_turns[checkpoint.session_id]
        if checkpoint.through_seq < of_session[0].seq:
            continue
        outdated_uuids.append(checkpoint.uuid)
        # What came from a dropped checkpoint passes to the session's last turn, and goes with it.
        if of_session[-1].seq == last_seqs[checkpoint.session_id]:
            source_uuids.append(checkpoint.uuid)

    links = select_where(tx, select(Lineage.derived), Lineage.source, outdated_uuids)
    event_ids = [event.id for event in events]
    return JoinedTurns(event_ids, source_uuids, [link.derived for link in links])


def erase(tx: Tx, session_ids: Collection[int], name: str) -> None:
    """Erase a person's turns in these locked sessions, and have the rest distilled again."""
    their_turns = _turns_by_session(tx, session_ids, name)
    for session in rows_where(tx, Session, Session.id, their_turns):
        of_session = their_turns[session.id]
        retractions.retract(tx, session, [turn.external_id for turn in of_session])
        turns.erase(tx, session, Event.author == name)
        if not session.is_feed:
            _distill_again(tx, session, from_seq=of_session[0].seq)


def _turns_by_session(tx: Tx, session_ids: Collection[int], name: str) -> dict[int, list[Row[Any]]]:
    theirs = select(Event.id, Event.uuid, Event.session_id, Event.seq, Event.external_id)
    theirs = theirs.where(Event.author == name, IS_KEPT, Event.kind != REPAIR).order_by(Event.seq)
    by_session = defaultdict(list)
    for turn in select_where(tx, theirs, Event.session_id, session_ids):
        by_session[turn.session_id].append(turn)
    return by_session


def _distill_again(tx: Tx, session: Session, from_seq: int) -> None:
    """Replace the checkpoints that have read a turn, from the turns that are left."""
    checkpoints.drop(tx, session, after_seq=from_seq - 1)
    covered = select(func.max(Checkpoint.through_seq)).filter_by(session_id=session.id)
    session.distilled_seq = tx.scalar(covered) or 0
    chars = select(func.sum(func.length(Event.content))).filter_by(session_id=session.id)
    session.chars = tx.scalar(chars) or 0
    session.distilled_chars = tx.scalar(chars.where(Event.seq <= session.distilled_seq)) or 0
    scheduling.flush(tx, session)
