"""When a thing was said, which may be long before it was stored or approved.

The time is read from the turns that a proposal cites, so it holds for stores of any release.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import groupby

from sqlalchemy import func, select

from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import Event
from teamlore.memories import store as memories
from teamlore.memories.entries import is_joined, stated_at
from teamlore.memories.models import Memory, MemoryVersion, Trust
from teamlore.review.models import Action, Proposal, Sighting


def of_proposal(tx: Tx, proposal: Proposal) -> datetime:
    """Return when a proposal's text was last said or, if it cites no turn, when it was made."""
    # A merge's text is that of the memory that would stay.
    if proposal.action == Action.MERGE:
        survivor = memories.find(tx, proposal.scope_id, proposal.key)
        if survivor:
            return of_memory(tx, survivor)

    sightings = tx.scalars(select(Sighting).filter_by(proposal_id=proposal.id)).all()
    origins: list[Proposal | Sighting] = [proposal, *sightings]
    times = [_time_of_last_turn(tx, origin) for origin in origins]
    return max((time for time in times if time), default=proposal.created_at)


def _time_of_last_turn(tx: Tx, origin: Proposal | Sighting) -> datetime | None:
    if not origin.source_event_ids:
        return None
    # A turn whose text has expired still has its time.
    last_time = select(func.max(Event.created_at)).where(
        Event.session_id == origin.session_id, Event.external_id.in_(origin.source_event_ids)
    )
    return tx.scalar(last_time)


def of_memory(tx: Tx, memory: Memory) -> datetime:
    """Return when a memory's present text was said."""
    return of_memories(tx, [memory])[memory.id]


def of_memories(tx: Tx, rows: Collection[Memory]) -> dict[int, datetime]:
    """Return when each memory's present text was said, by its id."""
    times = {memory.id: stated_at(memory) for memory in rows}
    for batch in in_batches(memory.id for memory in rows if not is_joined(memory)):
        versions = tx.scalars(
            select(MemoryVersion)
            .where(MemoryVersion.memory_id.in_(batch))
            .order_by(MemoryVersion.memory_id, MemoryVersion.version)
        ).all()
        for memory_id, history in groupby(versions, key=lambda version: version.memory_id):
            version = _last_statement(list(history))
            proposal = _proposal_of(tx, version)
            times[memory_id] = of_proposal(tx, proposal) if proposal else version.created_at
    return times


def proposal_behind(tx: Tx, memory: Memory) -> Proposal | None:
    """Return the proposal that a memory's present text came from, if any."""
    history = memories.history(tx, memory)
    return _proposal_of(tx, _last_statement(history)) if history else None


def _last_statement(history: Sequence[MemoryVersion]) -> MemoryVersion:
    """Find the last version with new text. A new tag, or a worker's rewording, says nothing new."""
    statement = history[0]
    content = statement.content
    for version in history[1:]:
        is_by_worker = version.trust == Trust.DERIVED and version.proposal_uuid is None
        if version.content != content and not is_by_worker:
            statement = version
        content = version.content
    return statement


def _proposal_of(tx: Tx, version: MemoryVersion) -> Proposal | None:
    if version.proposal_uuid is None:
        return None
    return tx.scalar(select(Proposal).filter_by(uuid=version.proposal_uuid))
