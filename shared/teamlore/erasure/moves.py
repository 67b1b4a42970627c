"""Keep a purged session's candidate, by moving it to another session that contains its text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, delete, null, select, update

from teamlore.db.database import Tx, in_batches
from teamlore.erasure.deletion import select_where
from teamlore.erasure.plans import Move, Target
from teamlore.evidence.models import IS_KEPT, Event
from teamlore.review.models import Proposal, Sighting

# Each sighting adds its session and a few turns to the parameters of one statement.
_SIGHTINGS_AT_ONCE = 500


def find(tx: Tx, target: Target) -> dict[int, Move]:
    """Find, by proposal id, a turn that stays and contains the candidate. This only reads."""
    purged_ids = set(target.session_ids)
    of_candidates = select(
        Sighting.proposal_id, Sighting.session_id, Sighting.source_event_ids, Proposal.content
    ).join(Proposal)
    of_candidates = of_candidates.order_by(Sighting.session_id)
    sightings = select_where(tx, of_candidates, Proposal.session_id, purged_ids)
    elsewhere = [sighting for sighting in sightings if sighting.session_id not in purged_ids]

    moves: dict[int, Move] = {}
    for batch in in_batches(elsewhere, _SIGHTINGS_AT_ONCE):
        turns = _cited_turns(tx, batch, target.person)
        for sighting in batch:
            words = sighting.content.casefold().rstrip(".!")
            for turn in turns[sighting.session_id]:
                is_cited = turn.external_id in sighting.source_event_ids
                if is_cited and words in turn.content.casefold():
                    move = Move(turn.session_id, turn.external_id, turn.author)
                    moves.setdefault(sighting.proposal_id, move)
    return moves


def _cited_turns(
    tx: Tx, sightings: Sequence[Row[Any]], erased_person: str | None
) -> defaultdict[int, list[Event]]:
    """List, by session id, the turns that stay and that these sightings may cite."""
    session_ids = {sighting.session_id for sighting in sightings}
    cited_ids = {turn_id for sighting in sightings for turn_id in sighting.source_event_ids}
    cited = select(Event).where(Event.session_id.in_(session_ids), Event.external_id.in_(cited_ids))
    turns = defaultdict(list)
    for turn in tx.scalars(cited.where(IS_KEPT).order_by(Event.seq)):
        if turn.author != erased_person:
            turns[turn.session_id].append(turn)
    return turns


def apply(tx: Tx, moves: Mapping[int, Move]) -> None:
    if not moves:
        return
    rows = [
        {
            "proposal": proposal_id,
            "session": move.session_id,
            "turn_ids": [move.external_id],
            "speaker": move.author,
        }
        for proposal_id, move in moves.items()
    ]
    sighting = delete(Sighting).filter_by(
        proposal_id=bindparam("proposal"), session_id=bindparam("session")
    )
    moving = (
        update(Proposal)
        .filter_by(id=bindparam("proposal"))
        .values(session_id=bindparam("session"), source_event_ids=bindparam("turn_ids"))
        .values(author=bindparam("speaker"), checkpoint_id=None, audit=null())
    )
    tx.flush()
    tx.connection().execute(sighting, rows)
    tx.connection().execute(moving, rows)
