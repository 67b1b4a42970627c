"""The section of a briefing that lists the team's memory."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

from sqlalchemy import ColumnElement, select

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.heading import AUTHOR_CHARS, COMMIT_CHARS, NAME_CHARS
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.common.cites import Cites
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.lessons import listing
from teamlore.lessons.listing import SourceTurn
from teamlore.memories import packages, visibility
from teamlore.memories.models import Memory, MemoryRole, Trust
from teamlore.scopes.reach import PRIVATE_MARK, Reach

_MEMORIES_LISTED = 100
# Few lines with their citation are shorter, so the budget limits how many are worth loading.
_MIN_TOKENS_PER_MEMORY = 25
_MEMORY_CHARS = 500
_KEY_CHARS = 80
# Memories with these roles state no fact of their own, so they need a match to be listed.
_LISTED_ONLY_IF_MATCHING = (MemoryRole.REFLECTION, MemoryRole.EXCHANGE)


def memory(context: BriefingContext) -> Section:
    """List the memories that match the query, and then the most useful of the others."""
    reach = context.reach
    hit_ids = [hit.source_id for hit in context.matches.memories]
    matching = load_visible(context.tx, reach, hit_ids, context.now)

    may_be_listed = _may_be_said(reach, context.now)
    may_be_listed &= Memory.role.not_in(_LISTED_ONLY_IF_MATCHING)
    if context.resumed:
        may_be_listed &= Memory.uuid.not_in(context.resumed.memory_ids)
    is_other = may_be_listed & Memory.id.not_in(hit_ids)
    could_fit = min(context.budget // _MIN_TOKENS_PER_MEMORY + 1, _MEMORIES_LISTED)
    room = max(could_fit - len(matching), 0)
    others = listing.best_first(context.tx, reach.all_ids, is_other, room)
    listed = sorted(matching + others, key=lambda row: _is_of_another_package(row, context))

    tiers = _tiers(context, has_matches=bool(matching))
    entries = memory_entries(context.tx, listed, reach, tiers, context.time_zone)
    unlisted = max(listing.count(context.tx, may_be_listed) - len(listed), 0)
    return Section("Memory", "memory", entries, unlisted, name="memory")


def _tiers(context: BriefingContext, *, has_matches: bool) -> Tiers:
    """Rank the memories. On the default branch they come before the history of a conversation."""
    if context.branch and context.conversations.is_shared(context.branch):
        return Tiers(
            Tier(first=2, rank=Rank.ESSENTIAL if has_matches else Rank.WOULD_REDO),
            Tier(first=10, rank=Rank.MIGHT_REDO),
            rest=Rank.BACKGROUND,
        )
    return Tiers(
        Tier(first=2, rank=Rank.ESSENTIAL if has_matches else Rank.MIGHT_REDO),
        Tier(first=3, rank=Rank.CONTEXT),
        Tier(first=8, rank=Rank.HISTORY),
        rest=Rank.MINOR,
    )


def _is_of_another_package(memory: Memory, context: BriefingContext) -> bool:
    return packages.are_apart(memory.details.package, context.conversations.package)


def load_visible(tx: Tx, reach: Reach, ids: Sequence[int], now: datetime) -> list[Memory]:
    """Load those of these memories that the scope's agents may be told, in the same order."""
    if not ids:
        return []
    # With the condition in WHERE, SQLite reads the whole scope's index and ignores the ids.
    rows = tx.execute(select(Memory, _may_be_said(reach, now)).where(Memory.id.in_(ids)))
    visible = [memory for memory, may_be_said in rows if may_be_said]
    return sorted(visible, key=lambda memory: ids.index(memory.id))


def memory_entries(
    tx: Tx, memories: Sequence[Memory], reach: Reach, tiers: Tiers, zone: tzinfo = UTC
) -> list[Entry]:
    """Write each memory as one line, labelled with its trust and where it comes from."""
    turns = listing.source_turns(tx, memories)
    return [
        _entry(memory, reach, tiers.rank_at(position), turns.get(memory.id), zone)
        for position, memory in enumerate(memories)
    ]


def _may_be_said(reach: Reach, now: datetime) -> ColumnElement[bool]:
    """Match the scope's memories, and the reviewed ones of its ancestors."""
    is_trusted = Memory.trust == Trust.REVIEWED
    if not reach.reviewed_only:
        is_trusted |= Memory.scope_id.in_(reach.own_ids)
    return Memory.scope_id.in_(reach.all_ids) & is_trusted & visibility.recallable(now)


def _entry(
    memory: Memory, reach: Reach, rank: Rank, turn: SourceTurn | None, zone: tzinfo
) -> Entry:
    text = f"{memory.title}: {memory.content}" if memory.title else memory.content
    if package := memory.details.package:
        text = f"In {package}: {text}"
    text = one_line(text, _MEMORY_CHARS)
    key = one_line(memory.key, _KEY_CHARS)
    if memory.role == MemoryRole.MIRROR:
        commit = memory.details.commit or ""
        citation = f" ({memory.trust}, in {key} at {commit[:COMMIT_CHARS]})"
        return Entry(text, rank, citation, memory_id=memory.uuid)

    author = one_line(memory.author, AUTHOR_CHARS)
    if memory.scope_id not in reach.own_ids:
        # An inherited memory gets no `cites` and no turn, since those are in another scope.
        citation = f" ({memory.trust}, shared, by {author}, key {key})"
        return Entry(text, rank, citation, memory_id=memory.uuid)

    trust = memory.trust_label
    if reach.is_private(memory.scope_id):
        trust += f", {PRIVATE_MARK}"
    origin = _describe_turn(turn, zone) if turn else f"by {author}"
    cites = Cites.model_validate(memory.cites) if memory.cites else None
    return Entry(text, rank, f" ({trust}, {origin}, key {key})", cites, memory_id=memory.uuid)


def _describe_turn(turn: SourceTurn, zone: tzinfo) -> str:
    speaker = one_line(turn.speaker, AUTHOR_CHARS)
    day = turn.at.astimezone(zone).date()
    return f"from {speaker}, {day}, {one_line(turn.session_id, NAME_CHARS)} #{turn.seq}"
