"""A memory, a proposal or a checkpoint in the one form that is shown for all three."""

from datetime import datetime

from sqlalchemy import select

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import references
from teamlore.evidence.models import IS_KEPT, Event
from teamlore.lessons import listing
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, Memory
from teamlore.reading.lookup import Record
from teamlore.reading.syntax import Turns
from teamlore.review.models import Proposal
from teamlore.review.overruled import overruled_behind
from teamlore.scopes.reach import PRIVATE_MARK, Reach

_MAX_SOURCES = 5


class ShownRecord(Shape):
    # "memory", "proposal" or "checkpoint".
    type: str
    # A memory's key, or else an id.
    name: str
    # How far to trust it, such as "reviewed" or "asserted, inactive".
    standing: str
    author: str
    at: datetime
    text: str
    # References to the turns that it comes from.
    sources: list[str]


def describe(tx: Tx, reach: Reach, record: Record) -> ShownRecord:
    """Describe a record for a reader of these scopes."""
    if isinstance(record, Memory):
        return _memory(tx, reach, record)
    if isinstance(record, Proposal):
        return _proposal(tx, reach, record)
    return _checkpoint(tx, reach, record)


def _memory(tx: Tx, reach: Reach, memory: Memory) -> ShownRecord:
    labels = [memory.trust_label]
    if memory.status != ACTIVE:
        labels.append(f"{memory.status}: no longer in use")
    elif not visibility.is_current(memory, tx.now()):
        labels.append("expired")
    if reach.is_private(memory.scope_id):
        labels.append(PRIVATE_MARK)

    sources = []
    if memory.scope_id not in reach.own_ids:
        # Its turns are in another scope, which the reader may have no right to.
        labels.append("shared")
    elif turn := listing.source_turns(tx, [memory]).get(memory.id):
        named = references.sessions_named(tx, [memory.scope_id], turn.session_id, limit=1)
        sources = [_cite(tx, reach, each.id, Turns(turn.seq, turn.seq)) for each in named]

    text = f"{memory.title}\n{memory.content}" if memory.title else memory.content
    if package := memory.details.package:
        text = f"In {package}: {text}"
    return ShownRecord(
        type="memory",
        name=memory.key,
        standing=", ".join(labels),
        author=memory.author,
        at=memory.updated_at,
        text=text,
        sources=sources,
    )


def _proposal(tx: Tx, reach: Reach, proposal: Proposal) -> ShownRecord:
    labels = [proposal.status]
    if proposal.action:
        labels.append(f"{proposal.action.replace('_', ' ')} {proposal.target_key}")
    sources = []
    if proposal.session_id:
        turns = select(Event.seq).filter_by(session_id=proposal.session_id).where(IS_KEPT)
        turns = turns.where(Event.external_id.in_(proposal.source_event_ids))
        for seq in tx.scalars(turns.order_by(Event.seq).limit(_MAX_SOURCES)).all():
            sources.append(_cite(tx, reach, proposal.session_id, Turns(seq, seq)))
    return ShownRecord(
        type="proposal",
        name=proposal.uuid,
        standing=", ".join(labels),
        author=proposal.author,
        at=proposal.created_at,
        text=proposal.content,
        sources=sources,
    )


def _checkpoint(tx: Tx, reach: Reach, checkpoint: Checkpoint) -> ShownRecord:
    sources = []
    if checkpoint.session_id:
        turns = Turns(checkpoint.from_seq, checkpoint.through_seq)
        sources.append(_cite(tx, reach, checkpoint.session_id, turns))
    return ShownRecord(
        type="checkpoint",
        name=checkpoint.uuid,
        standing=f"written by {checkpoint.provider}",
        author=checkpoint.author,
        at=checkpoint.covers_to,
        text=overruled_behind(tx, checkpoint).marked(checkpoint.summary_text),
        sources=sources,
    )


def _cite(tx: Tx, reach: Reach, session_id: int, turns: Turns) -> str:
    short_ids = references.short_ids(tx, reach.own_ids, [session_id])
    return f"{short_ids[session_id]}{turns}"
