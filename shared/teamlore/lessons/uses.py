"""The log of what hooks told agents, by which lessons are counted and weighed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from teamlore.common.lessons import Moment
from teamlore.db.database import Tx
from teamlore.lessons.models import Use
from teamlore.memories.models import Memory
from teamlore.scopes import tree
from teamlore.scopes.models import Scope


@dataclass(frozen=True)
class ReportedUse:
    uuid: str
    moment: Moment
    at: datetime
    memory_uuid: str | None
    signature_digest: str | None


def record(tx: Tx, scope: Scope, conversation: str, reported: Sequence[ReportedUse]) -> int:
    """Log each use once, and count the new ones. A memory that is not the scope's is ignored."""
    scope_ids = [scope.id, *(ancestor.id for ancestor in tree.ancestors(tx, scope))]
    named = select(Memory.uuid, Memory.id).where(
        Memory.scope_id.in_(scope_ids),
        Memory.uuid.in_([use.memory_uuid for use in reported if use.memory_uuid]),
    )
    memory_ids = {memory.uuid: memory.id for memory in tx.execute(named)}
    now = tx.now()

    added = 0
    for use in reported:
        memory_id = memory_ids.get(use.memory_uuid)
        if memory_id is None and use.signature_digest is None:
            continue
        insert = tx.upsert(Use).values(
            uuid=use.uuid,
            scope_id=scope.id,
            conversation=conversation,
            moment=use.moment,
            memory_id=memory_id,
            signature_digest=use.signature_digest,
            # A laptop's clock may be ahead.
            at=min(use.at, now),
        )
        if tx.scalar(insert.on_conflict_do_nothing().returning(Use.uuid)):
            added += 1
    return added
