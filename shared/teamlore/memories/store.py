"""Find memories, and write them version by version."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Protocol

from sqlalchemy import ColumnElement, func, select, update

from teamlore.common.json_types import JsonObject
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.ids import new_id
from teamlore.memories import citing, packages, seals, visibility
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
    Versioned,
)
from teamlore.memories.tags import has_any_tag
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
    # `==` ignores these two. `restates` compares them only if they are given.
    cites: JsonObject | None = field(default=None, compare=False)
    details: MemoryDetails = field(default=NO_DETAILS, compare=False)

    def restates(self, memory: Memory) -> bool:
        """Say whether the memory already has this wording, and cites the same versions of files."""
        if memory.status != ACTIVE or self != wording_of(memory):
            return False
        if self.cites is not None and _cited_files(self.cites) != _cited_files(memory.cites):
            return False
        if self.details is NO_DETAILS:
            # An expired memory is not restated, so that writing it again removes its expiry.
            return visibility.is_current(memory, utc_now())
        return self.details == memory.details

    def with_content(self, content: str) -> "Wording":
        """Return this wording with another text. It stops citing the files that it stops naming."""
        cites = citing.kept_after_edit(self.cites, self.content, content)
        return replace(self, content=content, cites=cites)

    def searchable(self) -> str:
        """Return the text that the search index holds for this wording."""
        parts = [self.title, self.content, self.key, " ".join(self.tags)]
        return "\n".join(part for part in parts if part)


def _cited_files(cites: JsonObject | None) -> object:
    return cites.get("files") if cites else None


class ImportedIdentity(NamedTuple):
    """The UUID and times that a memory brings from another system."""

    uuid: str
    created_at: datetime
    updated_at: datetime


class WordedRow(Protocol):
    """A row that holds a wording: a memory or a proposal."""

    key: str
    content: str
    category: str
    tags: list[str]
    importance: int
    title: str | None
    cites: JsonObject | None
    details: MemoryDetails


def wording_of(row: WordedRow) -> Wording:
    """Return what a memory or a proposal says."""
    return _read_wording(row.key, row)


def wording_in(memory: Memory, version: MemoryVersion) -> Wording:
    """Return what the memory said in one of its versions."""
    return _read_wording(memory.key, version)


def _read_wording(key: str, row: WordedRow | Versioned) -> Wording:
    return Wording(
        key=key,
        content=row.content,
        category=row.category,
        tags=row.tags,
        importance=row.importance,
        title=row.title,
        cites=row.cites,
        details=row.details,
    )


def documents(memory: Memory) -> list[index.Document]:
    """List what the search index holds for a memory: one document, or one for each entry."""
    texts = entries_of(memory) if is_joined(memory) else [wording_of(memory).searchable()]
    return [
        index.Document(
            source=Source.MEMORY,
            source_id=memory.id,
            text=text,
            standing=Standing[memory.trust.upper()],
            speaker=memory.author,
            at=stated_at(memory),
            importance=memory.importance,
        )
        for text in texts
    ]


def find(tx: Tx, scope_id: int, key: str) -> Memory | None:
    """Find a memory by its key, whatever its status, role or expiry."""
    return tx.scalar(select(Memory).filter_by(scope_id=scope_id, key=key))


def find_inherited(tx: Tx, ancestor_ids: Sequence[int], key: str) -> Memory | None:
    """Find the memory under this key that a briefing may take from the nearest of these scopes."""
    for scope_id in ancestor_ids:
        memory = find(tx, scope_id, key)
        if (
            memory
            and memory.trust == Trust.REVIEWED
            and visibility.is_recallable(memory, utc_now())
        ):
            return memory
    return None


def unknown_memory(key: str) -> NotFound:
    return NotFound(f"There is no memory {key!r}.", code="memory_not_found")


def find_same_text(
    tx: Tx, scope_id: int, content: str, package: str | None = None
) -> Memory | None:
    """Find a recallable memory whose text has the same fingerprint, unless in another package."""
    same_text = select(Memory).filter_by(scope_id=scope_id, fingerprint=fingerprint(content))
    for memory in tx.scalars(same_text.where(visibility.recallable(utc_now()))).all():
        if not packages.are_apart(memory.details.package, package):
            return memory
    return None


def history(tx: Tx, memory: Memory) -> list[MemoryVersion]:
    """List the memory's versions, oldest first."""
    versions = select(MemoryVersion).filter_by(memory_id=memory.id)
    return list(tx.scalars(versions.order_by(MemoryVersion.version)))


def labelled(
    tags: Sequence[str] | None = None, *, category: str | None = None, trust: str | None = None
) -> list[ColumnElement[bool]]:
    """Return a condition for each label that is given. Any one of the tags is enough."""
    conditions = []
    if category:
        conditions.append(func.lower(Memory.category) == func.lower(category))
    if trust:
        conditions.append(Memory.trust == trust)
    if tags:
        conditions.append(has_any_tag(tags))
    return conditions


def lock_scope(tx: Tx, scope_id: int) -> None:
    """Lock the scope's memories and proposals. Do so before reading one that is to change.

    The whole scope is locked, because a new key has no row to lock. The commit then raises the
    scope's revision, and restarts its idle clock.
    """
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
    imported: ImportedIdentity | None = None,
) -> Memory:
    """Create a memory, or add a version to it. The caller holds `lock_scope`.

    Writing what is already there adds no version. `true_since` is when the new text became true,
    if that was before now. Only a writer that passes the role MIRROR can change a mirror.
    """
    now = imported.updated_at if imported else tx.now()
    memory = find(tx, scope_id, wording.key)
    if memory is None:
        memory = Memory(
            uuid=imported.uuid if imported else new_id(),
            scope_id=scope_id,
            version=0,
            created_at=imported.created_at if imported else now,
            role=role,
        )
        tx.add(memory)
    else:
        if role is not MemoryRole.MIRROR:
            visibility.require_editable(memory)
        if memory.role == MemoryRole.TASK:
            # A task is never marked as reviewed, because agents could then no longer update it.
            trust = Trust.ASSERTED
        has_enough_trust = memory.trust in (trust, Trust.REVIEWED)
        if status == ACTIVE and has_enough_trust and wording.restates(memory):
            return memory
        index.remove(tx, scope_id, Source.MEMORY, memory.id)
        if status != ACTIVE or wording.content != memory.content:
            valid_until = min(true_since, now) if true_since else now
            _close_versions(tx, memory, valid_until)

    _set_wording(memory, wording)
    memory.status = status
    memory.trust = trust
    memory.author = author
    memory.version += 1
    memory.updated_at = now
    memory.superseded_by = None
    memory.examined = SleepProgress.NOT
    tx.flush()

    _record_version(tx, memory, reason, proposal_uuid)
    if status == ACTIVE and memory.role != MemoryRole.REFLECTION:
        index.add(tx, scope_id, documents(memory))
    return memory


def deactivate(
    tx: Tx,
    memory: Memory,
    *,
    author: str,
    reason: str | None = None,
    successor: Memory | None = None,
    status: str = INACTIVE,
    true_since: datetime | None = None,
) -> Memory:
    """Take an active memory out of search and briefings. It keeps its wording and its trust."""
    if memory.status != ACTIVE:
        return memory
    write(
        tx,
        memory.scope_id,
        wording_of(memory),
        trust=Trust(memory.trust),
        author=author,
        reason=reason,
        status=status,
        true_since=true_since,
    )
    memory.superseded_by = successor.uuid if successor else None
    return memory


def _set_wording(memory: Memory, wording: Wording) -> None:
    memory.key = wording.key
    memory.title = wording.title
    memory.content = wording.content
    memory.category = wording.category
    memory.tags = wording.tags
    memory.importance = wording.importance
    memory.cites = wording.cites
    memory.details = wording.details
    memory.expires_at = wording.details.expires_at
    memory.fingerprint = fingerprint(wording.content)


def _record_version(tx: Tx, memory: Memory, reason: str | None, proposal_uuid: str | None) -> None:
    """Copy the memory, as it now stands, into its history."""
    previous = None
    if memory.version > 1:
        previous = tx.get(MemoryVersion, (memory.id, memory.version - 1))
    version = MemoryVersion(
        memory_id=memory.id,
        version=memory.version,
        title=memory.title,
        content=memory.content,
        category=memory.category,
        tags=memory.tags,
        importance=memory.importance,
        cites=memory.cites,
        details=memory.details,
        status=memory.status,
        trust=memory.trust,
        author=memory.author,
        proposal_uuid=proposal_uuid,
        reason=reason,
        created_at=memory.updated_at,
    )
    version.link = seals.link(tx.settings, version, previous.link if previous else None)
    tx.add(version)


def _close_versions(tx: Tx, memory: Memory, valid_until: datetime) -> None:
    """Set `valid_until` on the memory's active versions that have none yet."""
    tx.execute(
        update(MemoryVersion)
        .filter_by(memory_id=memory.id, status=ACTIVE, valid_until=None)
        .values(valid_until=valid_until)
    )
