"""Add memories that come from another memory system. Nothing that is stored is ever changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from sqlalchemy import exists, select

from teamlore.common import erased_spellings, leaked_text
from teamlore.db.database import Tx
from teamlore.evidence import erased_texts
from teamlore.memories import by_uuid, import_names, store
from teamlore.memories.details import MemoryDetails
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryRole, Tombstone, Trust
from teamlore.memories.store import ImportedIdentity, Wording
from teamlore.scopes import tree
from teamlore.scopes.tree import ScopeName

_REASON = "Imported from another memory system."


@dataclass(frozen=True)
class ForeignMemory:
    """A memory as another system holds it."""

    # Names it in its source, in the same way on every reading.
    source_id: str
    # If its key is empty, one is made from its content.
    wording: Wording
    role: MemoryRole = MemoryRole.FACT
    is_active: bool = True
    created_at: datetime | None = None
    updated_at: datetime | None = None
    weight: float | None = None
    confidence: float | None = None


class Arrival(Enum):
    """What became of a foreign memory."""

    ADDED = auto()
    # It is stored already, or it was and has been edited or purged since.
    KNOWN = auto()
    # The memory that is stored in its place has never said this.
    DIFFERENT = auto()


class _Destination(NamedTuple):
    scope_id: int
    # The name that the caller gave the scope.
    alias: str
    # All the names under which its memories may have been imported or purged.
    aliases: list[str]


def add_all(
    tx: Tx, scope_name: ScopeName, memories: Sequence[ForeignMemory], author: str
) -> list[Arrival]:
    """Lock the scope, and add each memory as asserted unless it or its key is or was there."""
    if not memories:
        return []
    scope = tree.ensure(tx, scope_name)
    store.lock_scope(tx, scope.id)
    aliases = import_names.related_aliases(tx, scope) | {scope_name.alias}
    destination = _Destination(scope.id, scope_name.alias, sorted(aliases))
    return [_add(tx, destination, memory, author) for memory in memories]


def _add(tx: Tx, destination: _Destination, foreign: ForeignMemory, author: str) -> Arrival:
    scope_id = destination.scope_id
    wording = _without_erased_text(tx, foreign.wording)
    if not wording.key:
        wording = replace(wording, key=_new_key(tx, scope_id, wording))
    memory_uuid = import_names.of_source(destination.alias, foreign.source_id)
    uuids = [import_names.of_source(alias, foreign.source_id) for alias in destination.aliases]
    key_names = [import_names.of_key(alias, wording.key) for alias in destination.aliases]

    imported_before = list(by_uuid.find(tx, uuids, [scope_id]).values())
    if imported_before:
        return _compare(tx, imported_before[0], wording.content, is_active=foreign.is_active)
    # It may have been purged, or have moved to another scope.
    if _has_tombstone(tx, uuids) or by_uuid.is_or_was_stored(tx, memory_uuid):
        return Arrival.KNOWN
    with_its_key = store.find(tx, scope_id, wording.key)
    if with_its_key:
        return _compare(tx, with_its_key, wording.content, is_active=foreign.is_active)
    if _has_tombstone(tx, key_names):
        return Arrival.KNOWN

    memory = store.write(
        tx,
        scope_id,
        wording,
        trust=Trust.ASSERTED,
        author=author,
        reason=_REASON,
        status=ACTIVE if foreign.is_active else INACTIVE,
        role=foreign.role,
        imported=_identity(memory_uuid, foreign, tx.now()),
    )
    if foreign.weight is not None:
        memory.weight = foreign.weight
    if foreign.confidence is not None:
        memory.confidence = foreign.confidence
    return Arrival.ADDED


def _new_key(tx: Tx, scope_id: int, wording: Wording) -> str:
    """Make the key that `remember` would, unless the text is here under another title."""
    key = key_from_content(wording.content)
    same_text = store.find(tx, scope_id, key)
    if same_text and wording.title and same_text.title != wording.title:
        return key_from_content(f"{wording.title}: {wording.content}")
    return key


def _identity(memory_uuid: str, foreign: ForeignMemory, now: datetime) -> ImportedIdentity:
    # A time in the future would keep the memory ahead of all that is written until then.
    updated_at = min(foreign.updated_at or foreign.created_at or now, now)
    created_at = min(foreign.created_at or updated_at, updated_at)
    return ImportedIdentity(memory_uuid, created_at, updated_at)


def _has_tombstone(tx: Tx, names: Sequence[str]) -> bool:
    return bool(tx.scalar(select(exists().where(Tombstone.uuid.in_(names)))))


def _compare(tx: Tx, memory: Memory, content: str, *, is_active: bool) -> Arrival:
    """Count it as known if any version of the stored memory had this text and this status."""
    for version in store.history(tx, memory):
        was_active = version.status == ACTIVE
        if was_active == is_active and version.content.split() == content.split():
            return Arrival.KNOWN
    return Arrival.DIFFERENT


def _without_erased_text(tx: Tx, wording: Wording) -> Wording:
    """Put a marker in the place of each string that an operator has erased here."""
    erased = erased_texts.load(tx)
    if not erased:
        return wording
    erase = partial(erased_spellings.erase_from, known=erased)
    details = leaked_text.in_every_string(wording.details.as_stored(), erase)
    return replace(
        wording,
        key=erase(wording.key),
        title=erase(wording.title) if wording.title else None,
        content=erase(wording.content),
        category=erase(wording.category),
        tags=[erase(tag) for tag in wording.tags],
        details=MemoryDetails.model_validate(details or {}),
    )
