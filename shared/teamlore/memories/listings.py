"""Lists of memories and of their versions, which can be read a page at a time."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.memories import store, visibility
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion

_MEMORIES_READ_FOR_LABELS = 1_000
_MAX_LABELS = 200


class Labels(NamedTuple):
    categories: list[str]
    tags: list[str]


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


def common_labels(tx: Tx, scope_id: int) -> Labels:
    """List the categories and tags of the scope's newest memories, the most used first."""
    newest = (
        select(Memory.category, Memory.tags)
        .where(Memory.scope_id == scope_id, visibility.knowledge())
        .order_by(Memory.id.desc())
        .limit(_MEMORIES_READ_FOR_LABELS)
    )
    category_counts: Counter[str] = Counter()
    tag_counts: Counter[str] = Counter()
    for category, tags in tx.execute(newest):
        category_counts[category] += 1
        tag_counts.update(tags)
    return Labels(
        categories=[name for name, _ in category_counts.most_common(_MAX_LABELS)],
        tags=[name for name, _ in tag_counts.most_common(_MAX_LABELS)],
    )


def versions_of(memory: Memory) -> Listing[MemoryVersion]:
    """List the memory's versions, oldest first."""
    versions = select(MemoryVersion).filter_by(memory_id=memory.id)
    return Listing(versions, by=MemoryVersion.version)
