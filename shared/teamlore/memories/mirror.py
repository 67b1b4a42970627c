"""Keep a read-only copy of a repo's Markdown notes, with one memory for each section."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.memories import store
from teamlore.memories.details import MemoryDetails
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryRole, Trust
from teamlore.memories.store import Wording


@dataclass(frozen=True)
class Commit:
    """The commit of the default branch that the notes were read from."""

    id: str
    committed_at: datetime
    # How many commits lead up to it.
    depth: int

    def as_details(self) -> MemoryDetails:
        return MemoryDetails(commit=self.id, committed_at=self.committed_at, depth=self.depth)

    def is_behind(self, seen: MemoryDetails) -> bool:
        """Say whether this commit is older than the one that the mirror has seen.

        Both time and depth must say so: a clock can be wrong, and a clone can be shallow.
        """
        if seen.committed_at is None or seen.depth is None or seen.commit == self.id:
            return False
        return self.committed_at <= seen.committed_at and self.depth <= seen.depth


class SyncCounts(NamedTuple):
    written: int
    removed: int


def section_key(path: str, section_id: str) -> str:
    return f"{path}#{section_id}"


def sync(
    tx: Tx, scope_id: int, commit: Commit, sections: Sequence[Wording], author: str
) -> SyncCounts:
    """Make the scope's mirror match these sections, unless it has seen a later commit."""
    store.lock_scope(tx, scope_id)
    mirrors = tx.scalars(select(Memory).filter_by(scope_id=scope_id, role=MemoryRole.MIRROR)).all()
    if mirrors:
        newest = max(mirrors, key=lambda memory: (memory.updated_at, memory.id))
        if commit.is_behind(newest.details):
            return SyncCounts(written=0, removed=0)
        # Record the commit here, so that it counts as seen even if it changes no section.
        newest.details = commit.as_details()

    mirrors_by_key = {memory.key: memory for memory in mirrors}
    sections_by_key = {section.key: section for section in sections}
    changed = [
        section
        for section in sections_by_key.values()
        if _needs_writing(tx, scope_id, section, mirrors_by_key.get(section.key))
    ]
    removed = [
        memory
        for memory in mirrors
        if memory.status == ACTIVE and memory.key not in sections_by_key
    ]
    for section in changed:
        _write(tx, scope_id, section, commit, author, ACTIVE)
    for memory in removed:
        _write(tx, scope_id, store.wording_of(memory), commit, author, INACTIVE)
    return SyncCounts(written=len(changed), removed=len(removed))


def _needs_writing(tx: Tx, scope_id: int, section: Wording, mirror: Memory | None) -> bool:
    if mirror:
        return not section.restates(mirror)
    # Never overwrite an ordinary memory that has the section's key.
    return store.find(tx, scope_id, section.key) is None


def _write(
    tx: Tx, scope_id: int, section: Wording, commit: Commit, author: str, status: str
) -> None:
    cites = {"commit": commit.id, "files": {}}
    store.write(
        tx,
        scope_id,
        replace(section, details=commit.as_details(), cites=cites),
        trust=Trust.ASSERTED,
        role=MemoryRole.MIRROR,
        author=author,
        status=status,
    )
