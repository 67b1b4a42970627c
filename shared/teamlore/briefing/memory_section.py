"""The section of a briefing that lists the team's memory."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import and_, func, or_, select

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.heading import AUTHOR_CHARS, COMMIT_CHARS
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.common.cites import Cites
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.scopes import tree
from teamlore.scopes.models import Scope
from teamlore.search.query import Hit

_MEMORIES_LISTED = 100
_MEMORY_CHARS = 500
_KEY_CHARS = 80
# Memories with these roles state no fact of their own, so they need a match to be listed.
_LISTED_ONLY_IF_MATCHING = (MemoryRole.REFLECTION, MemoryRole.EXCHANGE)


def memory(context: BriefingContext) -> Section:
    """List the memories that match the query, and then the others by trust and importance."""
    ancestors = tree.ancestors(context.tx, context.scope)
    hits = context.matches.memories
    matching = load_visible(context.tx, context.scope, ancestors, hits, context.now)
    others, total = _most_trusted(context, ancestors, _MEMORIES_LISTED - len(matching))
    listed = matching + others

    tiers = Tiers(
        Tier(first=2, rank=Rank.ESSENTIAL if matching else Rank.MIGHT_REDO),
        Tier(first=5, rank=Rank.MIGHT_REDO),
        Tier(first=15, rank=Rank.BACKGROUND),
        rest=Rank.MINOR,
    )
    entries = [
        memory_entry(listed_memory, context.scope, tiers.rank_at(position))
        for position, listed_memory in enumerate(listed)
    ]
    unlisted = max(total - len(listed), 0)
    return Section("Memory", "memory", entries, unlisted, name="memory")


def load_visible(
    tx: Tx, scope: Scope | None, ancestors: Sequence[Scope], hits: Sequence[Hit], now: datetime
) -> list[Memory]:
    """Load the memories of these hits, in their order. From ancestors, only reviewed ones count."""
    if not hits:
        return []
    hit_ids = [hit.source_id for hit in hits]
    is_in_scope = Memory.scope_id.in_([scope.id] if scope else [])
    is_inherited = and_(
        Memory.scope_id.in_([ancestor.id for ancestor in ancestors]),
        Memory.trust == Trust.REVIEWED,
    )
    visible = select(Memory).where(
        Memory.id.in_(hit_ids), visibility.recallable(now), or_(is_in_scope, is_inherited)
    )
    return sorted(tx.scalars(visible), key=lambda memory: hit_ids.index(memory.id))


def memory_entry(memory: Memory, scope: Scope | None, rank: Rank) -> Entry:
    """Write a memory as one line, labelled with its trust and where it comes from."""
    text = f"{memory.title}: {memory.content}" if memory.title else memory.content
    text = one_line(text, _MEMORY_CHARS)
    key = one_line(memory.key, _KEY_CHARS)
    if memory.role == MemoryRole.MIRROR:
        commit = memory.details.commit or ""
        citation = f" ({memory.trust}, in {key} at {commit[:COMMIT_CHARS]})"
        return Entry(text, rank, citation, memory_id=memory.uuid)

    author = one_line(memory.author, AUTHOR_CHARS)
    if scope is None or memory.scope_id != scope.id:
        # An inherited memory gets no `cites`, since its files are in another repo.
        citation = f" ({memory.trust}, shared, by {author}, key {key})"
        return Entry(text, rank, citation, memory_id=memory.uuid)

    cites = Cites.model_validate(memory.cites) if memory.cites else None
    citation = f" ({memory.trust}, by {author}, key {key})"
    return Entry(text, rank, citation, cites, memory_id=memory.uuid)


def _most_trusted(
    context: BriefingContext, ancestors: Sequence[Scope], limit: int
) -> tuple[list[Memory], int]:
    """Load the best memories that the query did not match, and count all that could be listed."""
    hit_ids = [hit.source_id for hit in context.matches.memories]
    memories: list[Memory] = []
    total = 0
    # One query per trust level, most trusted first, so that a database index can do the sorting.
    for trust in Trust:
        scope_ids = [context.scope.id] if context.scope else []
        if trust is Trust.REVIEWED:
            scope_ids += [ancestor.id for ancestor in ancestors]
        at_this_level = select(Memory).where(
            Memory.scope_id.in_(scope_ids),
            Memory.trust == trust,
            Memory.role.not_in(_LISTED_ONLY_IF_MATCHING),
            visibility.recallable(context.now),
        )
        count = context.tx.scalar(at_this_level.with_only_columns(func.count())) or 0
        total += count
        if count and len(memories) < limit:
            memories += context.tx.scalars(
                at_this_level.where(Memory.id.not_in(hit_ids))
                .order_by(Memory.importance.desc(), Memory.updated_at.desc(), Memory.id.desc())
                .limit(limit - len(memories))
            )
    return memories, total
