"""Load the memories, checkpoints, candidates and turns that search hits stand for."""

from collections.abc import Sequence

from sqlalchemy import BindParameter, Executable, bindparam, select

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.memories.models import Memory
from teamlore.review.models import Proposal
from teamlore.search.models import Source
from teamlore.search.query import Hit

HitRow = Memory | Checkpoint | Proposal | Event

# These statements are built once, because they run on every search.
_IDS: BindParameter[list[int]] = bindparam("ids", expanding=True)
_SELECT_BY_SOURCE: dict[Source, Executable] = {
    Source.MEMORY: select(Memory).where(Memory.id.in_(_IDS)),
    Source.CHECKPOINT: select(Checkpoint).where(Checkpoint.id.in_(_IDS)),
    Source.CANDIDATE: select(Proposal).where(Proposal.id.in_(_IDS)),
    Source.EVIDENCE: select(Event).where(Event.id.in_(_IDS)),
}
_SELECT_SESSIONS = select(Session).where(Session.id.in_(_IDS))


def with_rows(tx: Tx, hits: Sequence[Hit]) -> list[tuple[Hit, HitRow]]:
    """Pair each hit with its row. One whose row was deleted after the search is left out.

    The rows' sessions are read too, in one query, so `tx.related` finds them cached.
    """
    rows: dict[tuple[Source, int], HitRow] = {}
    for source in {hit.source for hit in hits}:
        ids = [hit.source_id for hit in hits if hit.source is source]
        for row in tx.scalars(_SELECT_BY_SOURCE[source], {"ids": ids}):
            rows[source, row.id] = row

    session_ids = set()
    for row in rows.values():
        if not isinstance(row, Memory) and row.session_id:
            session_ids.add(row.session_id)
    if session_ids:
        tx.cache_rows(tx.scalars(_SELECT_SESSIONS, {"ids": list(session_ids)}))

    pairs = []
    for hit in hits:
        if row := rows.get((hit.source, hit.source_id)):
            pairs.append((hit, row))
    return pairs
