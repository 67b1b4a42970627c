"""Turn the names and labels that a caller filters by into the ids that a search takes."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.evidence.filters import HistoryFilter, sessions_passing
from teamlore.evidence.models import Session
from teamlore.memories import store
from teamlore.memories.models import Memory, Trust
from teamlore.search.query import Filters


def resolve_filters(
    tx: Tx,
    scope_ids: Collection[int],
    *,
    session_name: str | None = None,
    history: HistoryFilter | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    category: str | None = None,
    tags: Sequence[str] | None = None,
    trust: Trust | None = None,
) -> Filters:
    """Build a search's filters. With a category, tags or a trust, only memories can match."""
    session_ids = None
    if session_name:
        named = select(Session.id).where(
            Session.scope_id.in_(scope_ids), Session.external_id == session_name
        )
        session_ids = set(tx.scalars(named))
    if history and history != HistoryFilter():
        passing = sessions_passing(tx, scope_ids, history) or set()
        session_ids = passing if session_ids is None else session_ids & passing

    memory_ids = None
    if labels := store.labelled(tags, category=category, trust=trust):
        labelled = select(Memory.id).where(Memory.scope_id.in_(scope_ids), *labels)
        memory_ids = tx.scalars(labelled).all()

    return Filters(session_ids=session_ids, since=since, until=until, memory_ids=memory_ids)
