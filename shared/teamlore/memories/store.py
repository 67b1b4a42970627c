"""Write memories, version by version."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Text, cast, func, or_, select, update

from teamlore.common.json_types import JsonObject
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.ids import canonical_json, new_id
from teamlore.memories import seals, visibility
from teamlore.memories.details import NO_DETAILS, MemoryDetails
from teamlore.memories.entries import entries_of, is_joined, stated_at
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import (
    ACTIVE,
    INACTIVE,
    Memory,
    MemoryRole,
    MemoryVersion,
    SleepProgress,
    Trust,
)
from teamlore.search import index
from teamlore.search.models import Source, Standing


@dataclass(frozen=True)
class Wording:
    """What a memory, or a proposal for one, says."""

    key: str
    content: str
    category: str = "note"
    tags: list[str] = field(default_factory=list)
    importance: int = 0
    title: str | None = None
    cites: JsonObject | None = field(default=None, compare=False)
    details: MemoryDetails = field(default=NO_DETAILS, compare=False)

    def restates(self, memory: Memory) -> bool:
        """The same words about the same content of its files."""
        pinned = [(cites or {}).get("files") for cites in (self.cites, memory.cites)]
        same_files = self.cites is None or pinned[0] == pinned[1]
        same_details = self.details is NO_DETAILS or self.details == memory.details
        return (
            memory.status == ACTIVE and self == wording_of(memory) and same_files and same_details
        )

    def searchable(self) -> str:
        return "\n".join(filter(None, (self.title, self.content, self.key, " ".join(self.tags))))


class ImportedIdentity(NamedTuple):
    """Of a memory that comes from another system."""

    uuid: str
    created_at: datetime
    updated_at: datetime


def wording_of(row: object) -> Wording:
    return Wording(**{name: getattr(row, name) for name in Wording.__dataclass_fields__})


def documents(memory: Memory) -> list[index.Document]:
    texts = entries_of(memory) if is_joined(memory) else [wording_of(memory).searchable()]
    about = (
        Standing[memory.trust.upper()],
        memory.author,
        stated_at(memory),
        None,
        memory.importance,
    )
    return [index.Document(Source.MEMORY, memory.id, text, *about) for text in texts]


def find(tx: Tx, scope_id: int, key: str) -> Memory | None:
    return tx.scalar(select(Memory).filter_by(scope_id=scope_id, key=key))


def unknown_memory(key: str) -> NotFound:
    return NotFound(f"There is no memory {key!r}.", code="memory_not_found")


def find_same_text(tx: Tx, scope_id: int, content: str) -> Memory | None:
    same = select(Memory).filter_by(scope_id=scope_id, fingerprint=fingerprint(content))
    return tx.scalar(same.filter_by(status=ACTIVE).limit(1))


def labelled(tags: Sequence[str] | None = None, **columns: str | None) -> list[ColumnElement[bool]]:
    """Conditions for any one of the tags, and for each column that is given."""
    # LIKE would ignore case on SQLite, and the two databases share no JSON operator for this.
    listed = func.replace(func.replace(cast(Memory.tags, Text), '["', ',"'), '"]', '",')
    needles = (canonical_json([tag]).replace('["', ',"').replace('"]', '",') for tag in tags or [])
    has_tag = [func.replace(listed, needle, "") != listed for needle in needles]
    equal = [getattr(Memory, name) == value for name, value in columns.items() if value]
    return [*equal, or_(*has_tag)] if has_tag else equal


def lock_scope(tx: Tx, scope_id: int) -> None:
    """Take before reading a memory or proposal that is to change. A new key has no row to lock."""
    index.lock_scope(tx, scope_id)


def write(
    tx: Tx,
    scope_id: int,
    wording: Wording,
    *,
    trust: Trust,
    author: str,
    reason: str | None = None,
    proposal_uuid: str | None = None,
    status: str = ACTIVE,
    true_since: datetime | None = None,
    role: MemoryRole = MemoryRole.FACT,
    past: ImportedIdentity | None = None,
) -> Memory:
    """Add a version under `lock_scope`. Writing what is already there adds none."""
    uuid, created_at, now = past or (new_id(), (now := tx.now()), now)
    memory = find(tx, scope_id, wording.key)
    if memory and role is not MemoryRole.MIRROR:
        visibility.require_editable(memory)
    if memory and memory.role == MemoryRole.TASK:
        # Agents keep it current, which a review would stop.
        trust = Trust.ASSERTED
    if memory is None:
        memory = Memory(uuid=uuid, scope_id=scope_id, version=0, created_at=created_at, role=role)
        tx.add(memory)
    elif status == ACTIVE and wording.restates(memory) and memory.trust in (trust, Trust.REVIEWED):
        return memory
    else:
        index.remove(tx, scope_id, Source.MEMORY, memory.id)
        if status != ACTIVE or wording.content != memory.content:
            _close_versions(tx, memory, min(true_since or now, now))
    version = {**vars(wording), "status": status, "trust": trust, "author": author}
    for name, value in version.items():
        setattr(memory, name, value)
    memory.version += 1
    memory.expires_at = wording.details.expires_at
    memory.fingerprint = fingerprint(wording.content)
    memory.updated_at, memory.superseded_by, memory.examined = now, None, SleepProgress.NOT
    tx.flush()
    del version["key"]
    before = tx.get(MemoryVersion, (memory.id, memory.version - 1)) if memory.version > 1 else None
    added = MemoryVersion(
        **version,
        memory_id=memory.id,
        version=memory.version,
        proposal_uuid=proposal_uuid,
        reason=reason,
        created_at=now,
    )
    added.link = seals.link(tx.settings, added, before.link if before else None)
    tx.add(added)
    if status == ACTIVE and memory.role != MemoryRole.REFLECTION:
        index.add(tx, scope_id, documents(memory))
    return memory


def deactivate(
    tx: Tx,
    memory: Memory,
    *,
    successor: Memory | None = None,
    status: str = INACTIVE,
    **change: Any,
) -> Memory:
    """Take it out of search and briefings. `change` is as for `write`, and it keeps its trust."""
    if memory.status == ACTIVE:
        kept = Trust(memory.trust)
        write(tx, memory.scope_id, wording_of(memory), trust=kept, status=status, **change)
        memory.superseded_by = successor.uuid if successor else None
    return memory


def wording_in(memory: Memory, version: MemoryVersion) -> Wording:
    names = Wording.__dataclass_fields__.keys() - {"key"}
    return Wording(memory.key, **{name: getattr(version, name) for name in names})


def history(tx: Tx, memory: Memory) -> list[MemoryVersion]:
    """Oldest first."""
    versions = select(MemoryVersion).filter_by(memory_id=memory.id)
    return list(tx.scalars(versions.order_by(MemoryVersion.version)))


def _close_versions(tx: Tx, memory: Memory, at: datetime) -> None:
    still_open = update(MemoryVersion).filter_by(memory_id=memory.id, status=ACTIVE)
    tx.execute(still_open.filter_by(valid_until=None).values(valid_until=at))
