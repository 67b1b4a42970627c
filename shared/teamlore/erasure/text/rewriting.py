"""Put a marker in the place of a string, and bring what depends on those rows up to date."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError
from sqlalchemy import delete, select, update

from teamlore.checkpoints.models import Checkpoint
from teamlore.db.database import Tx
from teamlore.erasure.deletion import Deleter, rows_where
from teamlore.erasure.documents import SearchableRow, documents_of
from teamlore.erasure.text import chains
from teamlore.erasure.text.columns import DELETED
from teamlore.erasure.text.search import Hit
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import Event, Session
from teamlore.graph import store as graph
from teamlore.memories import seals
from teamlore.memories import store as memories
from teamlore.memories.details import DetailsColumn, MemoryDetails
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory
from teamlore.providers.models import JournalledReply
from teamlore.review.models import Proposal
from teamlore.search import index
from teamlore.search.models import Source

_SOURCES_BY_MODEL: dict[Any, list[Source]] = {
    Event: [Source.EVIDENCE],
    Checkpoint: [Source.CHECKPOINT],
    Memory: [Source.MEMORY],
    Proposal: [Source.CANDIDATE, Source.REJECTED],
}
_UUID_CHARS_IN_KEY = 8


def scopes_of(hits: Sequence[Hit]) -> set[int]:
    return set(_by_scope(hits))


def sessions_of(tx: Tx, hits: Sequence[Hit]) -> set[int]:
    """List the ids of the sessions whose rows or turns are among the hits."""
    events = rows_where(tx, Event, Event.id, _ids(hits, "events"))
    return {event.session_id for event in events} | _ids(hits, "sessions")


def rewrite(tx: Tx, hits: Sequence[Hit], actor: str) -> list[int]:
    """Apply the hits' changes, under their locks. Return the ids of the chunks that went."""
    for hit in hits:
        if hit.scope_id is None:
            _apply(tx, hit)
    chunk_ids = []
    for scope_id, in_scope in sorted(_by_scope(hits).items()):
        chunk_ids += _rewrite_scope(tx, scope_id, in_scope, actor)
    return chunk_ids


def _rewrite_scope(tx: Tx, scope_id: int, hits: Sequence[Hit], actor: str) -> list[int]:
    memory_ids = _ids(hits, "memories") | _ids(hits, "memory_versions", "memory_id")
    changed_memories = rows_where(tx, Memory, Memory.id, memory_ids)
    well_sealed = [memory for memory in changed_memories if _is_well_sealed(tx, memory)]

    for hit in hits:
        if hit.table is not Event.__table__:
            _apply(tx, hit)
    # The rows that are loaded still have their old text.
    tx.expire_all()
    _rewrite_turns(tx, hits, actor)
    tx.flush()
    tx.expire_all()

    deleter = Deleter(tx, scope_id)
    for memory in well_sealed:
        seals.reseal(tx.settings, memories.history(tx, memory))
    # The graph spells names in its own way, so sleep makes this part of it again.
    deleter.forget_usage(changed_memories)
    graph.drop_unmentioned(tx, scope_id)
    # A model may have reworded the string, so the scope's whole journal goes.
    tx.execute_and_count(delete(JournalledReply).filter_by(scope_id=scope_id))

    for model, sources in _SOURCES_BY_MODEL.items():
        ids = sorted(_ids(hits, model.__tablename__))
        for source in sources:
            deleter.unindex(source, ids)
        rows: list[SearchableRow] = rows_where(tx, model, model.id, ids)
        for row in rows:
            index.add(tx, scope_id, list(documents_of(row)))
    return deleter.chunk_ids


def _rewrite_turns(tx: Tx, hits: Sequence[Hit], actor: str) -> None:
    changes_by_id = {hit.identity["id"]: hit.changes for hit in hits if hit.table.name == "events"}
    session_ids = {event.session_id for event in rows_where(tx, Event, Event.id, changes_by_id)}
    for session in rows_where(tx, Session, Session.id, session_ids):
        chains.rewrite_turns(tx, session, changes_by_id, actor)


def _apply(tx: Tx, hit: Hit) -> None:
    table = hit.table
    if table.name in DELETED:
        tx.execute_and_count(delete(table).filter_by(**hit.identity))
        return
    values = dict(hit.changes)
    if "details" in values and isinstance(table.c.details.type, DetailsColumn):
        values["details"] = _as_details(values["details"])
    if "content" in values and "fingerprint" in table.c:
        values["fingerprint"] = fingerprint(values["content"])
    if "key" in values and table is Memory.__table__:
        values["key"] = _free_key(tx, tx.get_one(Memory, hit.identity["id"]), values["key"])
    tx.execute_and_count(update(table).filter_by(**hit.identity).values(values))


def _as_details(stored: Any) -> MemoryDetails:
    try:
        return MemoryDetails.model_validate(stored)
    except ValidationError:
        raise InvalidRequest("That string is part of a stored time. Nothing was erased.") from None


def _free_key(tx: Tx, memory: Memory, key: str) -> str:
    """Two keys may have differed only in what is erased."""
    if tx.scalar(select(Memory.id).filter_by(scope_id=memory.scope_id, key=key)) is None:
        return key
    return f"{key}-{memory.uuid[-_UUID_CHARS_IN_KEY:]}"


def _is_well_sealed(tx: Tx, memory: Memory) -> bool:
    return seals.fault(tx.settings, memory, memories.history(tx, memory)) is None


def _by_scope(hits: Sequence[Hit]) -> dict[int, list[Hit]]:
    by_scope = defaultdict(list)
    for hit in hits:
        if hit.scope_id is not None:
            by_scope[hit.scope_id].append(hit)
    return by_scope


def _ids(hits: Sequence[Hit], table: str, column: str = "id") -> set[int]:
    return {hit.identity[column] for hit in hits if hit.table.name == table}
