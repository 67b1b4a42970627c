"""Lists of memories and of their versions, which can be read a page at a time."""

from collections.abc import Sequence

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.db.listing import Listing
from teamlore.memories import store, visibility
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion


def newest_memories(
    scope_id: int,
    *,
    status: str | None = ACTIVE,
    category: str | None = None,
    tags: Sequence[str] | None = None,
    trust: str | None = None,
    citing_files: bool = False,
) -> Listing[Memory]:
    """List the scope's memories, newest first.

    An expired memory does not count as active, so only a `status` of None lists it. Tasks and
    their capsules are listed only for a caller who names their category.
    """
    memories = select(Memory).filter_by(scope_id=scope_id)
    memories = memories.where(*store.labelled(tags, category=category, trust=trust))
    if status == ACTIVE:
        memories = memories.where(visibility.current(utc_now()))
    elif status is not None:
        memories = memories.filter_by(status=status)
    if category is None:
        memories = memories.where(visibility.knowledge())
    if citing_files:
        memories = memories.where(Memory.cites.is_not(None))
    return Listing(memories, by=Memory.id, descending=True)


def versions_of(memory: Memory) -> Listing[MemoryVersion]:
    """List the memory's versions, oldest first."""
    versions = select(MemoryVersion).filter_by(memory_id=memory.id)
    return Listing(versions, by=MemoryVersion.version)
