"""Add to a scope's hot tier, and read it."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, select

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import HOT_SESSION, Event, EventRole, HotRow, Session
from teamlore.evidence.sessions import NewEvent
from teamlore.graph.extraction import extract
from teamlore.ids import digest
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.review import proposals
from teamlore.review.models import Action

_REPEAT_WINDOW = timedelta(hours=1)
_SUPERSEDED_CONFIDENCE = 0.3
_MOST_NOTED = 10
_PREFERENCE = re.compile(
    r"\b(?:I|we|user) (?:\w+ly |always |never |don't |do not )?"
    r"(?:prefer|use|like|love|recommend|dislike|hate|avoid)s?\b[^.!?\n]{1,200}",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"\b(?:changed|switched|moved|migrated|renamed)\b.{1,100} to\b|\bno longer\b|\binstead of\b"
    r"|\b(?:actually|correction)[,:]",
    re.IGNORECASE,
)


def rows(scope_id: int, *columns: Any) -> Select[Any]:
    return (
        select(*columns)
        .select_from(HotRow)
        .join(Session, Session.id == HotRow.session_id)
        .join(Event, (Event.session_id == HotRow.session_id) & (Event.seq == HotRow.seq))
        .where(Session.scope_id == scope_id, Session.external_id == HOT_SESSION)
    )


def add(
    tx: Tx, scope_id: int, content: str, details: JsonObject, author: str
) -> tuple[Event, bool]:
    """The row, and whether it was there already."""
    session = sessions.lock_or_create(tx, scope_id, HOT_SESSION, author)
    memories.lock_scope(tx, scope_id)
    now = tx.now()
    same = select(HotRow).filter_by(session_id=session.id, content_hash=digest(content))
    for row in tx.scalars(same.where(HotRow.seen_at > now - _REPEAT_WINDOW)).all():
        (earlier,) = sessions.window(tx, session.id, row.seq - 1, row.seq)
        # A row never changes, so new hints need a new one.
        if details.get("hints") in (None, (earlier.details or {}).get("hints")):
            row.seen_at = now
            return earlier, True
    details = details | {"metadata": details["metadata"] | _noticed(content)}
    event = NewEvent(EventRole.USER, content, details=details)
    sessions.append(tx, session, [event], author=author, branch=None)
    return sessions.window(tx, session.id, session.last_seq - 1, session.last_seq)[0], False


def _noticed(content: str) -> JsonObject:
    found = {
        "_preferences": _PREFERENCE.findall(content)[:_MOST_NOTED],
        "_correction_detected": bool(_CORRECTION.search(content)),
        "_extracted_entities": [e.name for e in extract(content).entities.values()][:_MOST_NOTED],
    }
    return {name: value for name, value in found.items() if value}


def supersede(tx: Tx, memory: Memory, author: str) -> None:
    """An agent says that what it has just added replaces this."""
    wording, why = memories.wording_of(memory), "An agent added something that replaces it."
    if memory.trust == Trust.REVIEWED:
        proposals.propose_change(tx, memory, wording, author, why, Action.DEACTIVATE)
    elif memory.status == ACTIVE:
        metadata = memory.details.metadata | {"_superseded": True}
        marked = replace(wording, details=memory.details.changed(metadata=metadata))
        kept = Trust(memory.trust)
        memories.write(tx, memory.scope_id, marked, trust=kept, author=author, reason=why)
        memory.confidence = min(memory.confidence, _SUPERSEDED_CONFIDENCE)
