"""Add memories that come from another memory system. Nothing that is stored is ever changed."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from functools import partial

from teamlore.common import erased_spellings, leaked_text
from teamlore.db.database import Tx
from teamlore.evidence import erased_texts
from teamlore.memories import by_uuid, store
from teamlore.memories.details import MemoryDetails
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryRole, Trust
from teamlore.memories.store import ImportedIdentity, Wording
from teamlore.scopes import tree
from teamlore.scopes.tree import ScopeName

# Stored UUIDs derive from this. With another value, a second import would add everything again.
_UUID_NAMESPACE = uuid.UUID("6d0c1f0e-5b7a-4c1d-9a53-0f6e2b8c7d41")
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


def add_all(
    tx: Tx, scope_name: ScopeName, memories: Sequence[ForeignMemory], author: str
) -> list[Arrival]:
    """Lock the scope, and add each memory as asserted unless it is known or its key is taken."""
    if not memories:
        return []
    scope = tree.ensure(tx, scope_name)
    store.lock_scope(tx, scope.id)
    other_aliases = [alias for alias in tree.aliases_of(tx, scope) if alias != scope_name.alias]
    arrivals = []
    for memory in memories:
        earlier_uuid = _earlier_uuid(tx, other_aliases, memory)
        memory_uuid = earlier_uuid or _uuid_under(scope_name.alias, memory)
        arrivals.append(_add(tx, scope.id, memory_uuid, memory, author))
    return arrivals


def _uuid_under(alias: str, memory: ForeignMemory) -> str:
    # The scope's name is part of the UUID, so one source can be imported into two scopes.
    return str(uuid.uuid5(_UUID_NAMESPACE, f"{alias}\n{memory.source_id}"))


def _earlier_uuid(tx: Tx, aliases: Sequence[str], memory: ForeignMemory) -> str | None:
    """Find the UUID that an import gave the memory under another of the scope's names."""
    for alias in aliases:
        memory_uuid = _uuid_under(alias, memory)
        if by_uuid.is_or_was_stored(tx, memory_uuid):
            return memory_uuid
    return None


def _add(tx: Tx, scope_id: int, memory_uuid: str, foreign: ForeignMemory, author: str) -> Arrival:
    wording = _without_erased_text(tx, foreign.wording)
    if not wording.key:
        wording = replace(wording, key=_new_key(tx, scope_id, wording))

    stored = by_uuid.find(tx, [memory_uuid], [scope_id]).get(memory_uuid)
    if stored is None and by_uuid.is_or_was_stored(tx, memory_uuid):
        return Arrival.KNOWN
    stored = stored or store.find(tx, scope_id, wording.key)
    if stored:
        has_said_it = _has_said(tx, stored, wording.content, is_active=foreign.is_active)
        return Arrival.KNOWN if has_said_it else Arrival.DIFFERENT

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


def _has_said(tx: Tx, memory: Memory, content: str, *, is_active: bool) -> bool:
    """Say whether any version of the memory had this text and this status."""
    for version in store.history(tx, memory):
        was_active = version.status == ACTIVE
        if was_active == is_active and version.content.split() == content.split():
            return True
    return False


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
