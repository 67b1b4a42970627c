"""Store snapshots and context commits. Each is a checkpoint that has a name and no session."""

from sqlalchemy import select

from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.ids import new_id
from teamlore.memories import lineage


def find(tx: Tx, scope_id: int, source: str, name: str) -> Checkpoint | None:
    return tx.scalar(
        select(Checkpoint).filter_by(scope_id=scope_id, source=source, source_ref=name)
    )


def add(
    tx: Tx, scope_id: int, source: str, name: str, *, text: str, details: JsonObject, event: Event
) -> Checkpoint:
    """Store a record as derived from its event, so that purging the log purges it too."""
    checkpoint = Checkpoint(
        uuid=new_id(),
        scope_id=scope_id,
        source=source,
        source_ref=name,
        details=details,
        # A record covers no turns, and no job made it.
        from_seq=0,
        through_seq=0,
        covers_from=event.created_at,
        covers_to=event.created_at,
        author=event.author,
        provider=source,
        job_id="",
        summary_short=event.content,
        summary_text=text,
        handoff=Handoff().as_json(),
    )
    tx.add(checkpoint)
    tx.flush()
    lineage.record(tx, checkpoint.uuid, [event.uuid])
    return checkpoint
