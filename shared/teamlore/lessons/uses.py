"""The log of what hooks told agents, by which lessons are counted and weighed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from teamlore.common.lessons import Moment
from teamlore.db.database import Tx
from teamlore.lessons.models import Use
from teamlore.memories.models import Memory
from teamlore.scopes.reach import Reach


@dataclass(frozen=True)
class ReportedUse:
    uuid: str
    moment: Moment
    at: datetime
    memory_uuid: str | None
    signature_digest: str | None


def record(
    tx: Tx, reach: Reach, scope_id: int, conversation: str, reported: Sequence[ReportedUse]
) -> int:
    """Log each use once in the conversation's scope, and count the new ones.

    A memory that is out of reach is ignored. The use of a private one is logged privately.
    """
    named = select(Memory.uuid, Memory.id, Memory.scope_id).where(
        Memory.scope_id.in_(reach.all_ids),
        Memory.uuid.in_([use.memory_uuid for use in reported if use.memory_uuid]),
    )
    memories = {memory.uuid: memory for memory in tx.execute(named)}
    now = tx.now()

    added = 0
    for use in reported:
        memory = memories.get(use.memory_uuid)
        if memory is None and use.signature_digest is None:
            continue
        logged_in = scope_id
        if memory and reach.is_private(memory.scope_id):
            logged_in = memory.scope_id
        insert = tx.upsert(Use).values(
            uuid=use.uuid,
            scope_id=logged_in,
            conversation=conversation,
            moment=use.moment,
            memory_id=memory.id if memory else None,
            signature_digest=use.signature_digest,
            # A laptop's clock may be ahead.
            at=min(use.at, now),
        )
        if tx.scalar(insert.on_conflict_do_nothing().returning(Use.uuid)):
            added += 1
    return added
