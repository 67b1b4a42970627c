"""Find memories that nearly repeat each other, and decide which of two should stay.

The comparison is slow for a large scope, so it is a step of its own that needs no transaction:
`scan`, then `closest_pairs`, then `load_pair` for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from teamlore.common.overlap import near_pairs, words_of
from teamlore.common.tokens import plain_words
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.memories import packages, visibility
from teamlore.memories import store as memories
from teamlore.memories.models import Memory, Trust
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review import proposals, said_times
from teamlore.review.models import Action, Proposal
from teamlore.scopes.models import ScopeIds

MERGE_REASON = "It nearly repeats another memory."


class MemoryText(NamedTuple):
    id: int
    content: str


class NearPair(NamedTuple):
    """The ids of two memories that share most of their words."""

    first_id: int
    second_id: int
    overlap: float


@dataclass(frozen=True)
class DuplicatePair:
    """Two memories that nearly repeat each other. A merge deactivates the duplicate."""

    survivor: Memory
    duplicate: Memory
    overlap: float

    def differing_words(self) -> list[str]:
        """List the words that only one of the two has."""
        survivor_words = set(plain_words(self.survivor.content))
        return sorted(survivor_words.symmetric_difference(plain_words(self.duplicate.content)))

    def can_merge(self) -> bool:
        """Say whether the duplicate is editable, and shows no sign of saying something else."""
        if not visibility.is_editable(self.duplicate):
            return False
        if not packages.includes(self.survivor.details.package, self.duplicate.details.package):
            return False
        duplicate = Statement.of(self.duplicate.content)
        survivor = Statement.of(self.survivor.content)
        kind = relate(duplicate, survivor).kind
        if kind is RelationKind.DUPLICATE:
            return True
        # In another language, a word that differs may be its "not".
        is_english = duplicate.is_english and survivor.is_english
        has_same_numbers = duplicate.numbers == survivor.numbers
        return is_english and has_same_numbers and kind is not RelationKind.CONFLICT


class _SurvivalRank(NamedTuple):
    """A sort key. Of two memories, the one with the greater rank survives a merge."""

    is_reviewed: bool
    # A mirror cannot be deactivated, so it must be the survivor.
    is_mirror: bool
    importance: int
    said_at: datetime
    id: int


def scan(tx: Tx, scope_ids: ScopeIds, limit: int) -> list[MemoryText]:
    """Read the text of the newest recallable memories."""
    rows = tx.execute(
        select(Memory.id, Memory.content)
        .where(Memory.scope_id.in_(scope_ids), visibility.recallable(utc_now()))
        .order_by(Memory.id.desc())
        .limit(limit)
    )
    return [MemoryText(memory_id, content) for memory_id, content in rows]


def closest_pairs(texts: Sequence[MemoryText], min_overlap: float, limit: int) -> list[NearPair]:
    """List the pairs whose words overlap most, the closest first."""
    words = [words_of(text.content) for text in texts]
    pairs = [
        NearPair(texts[first].id, texts[second].id, overlap)
        for first, second, overlap in near_pairs(words, min_overlap)
    ]
    pairs.sort(key=lambda pair: pair.overlap, reverse=True)
    return pairs[:limit]


def load_pair(tx: Tx, near: NearPair) -> DuplicatePair | None:
    """Load both memories and choose the survivor. Return None if one has gone since the scan.

    Memories of different packages are no pair either.
    """
    is_in_pair = Memory.id.in_([near.first_id, near.second_id])
    both = tx.scalars(select(Memory).where(is_in_pair, visibility.recallable(utc_now()))).all()
    if len(both) < 2 or packages.are_apart(both[0].details.package, both[1].details.package):
        return None
    duplicate, survivor = sorted(both, key=lambda memory: _survival_rank(tx, memory))
    return DuplicatePair(survivor, duplicate, near.overlap)


def _survival_rank(tx: Tx, memory: Memory) -> _SurvivalRank:
    return _SurvivalRank(
        is_reviewed=memory.trust == Trust.REVIEWED,
        is_mirror=not visibility.is_editable(memory),
        importance=memory.importance,
        said_at=said_times.of_memory(tx, memory),
        id=memory.id,
    )


def propose_merge(tx: Tx, pair: DuplicatePair, author: str) -> Proposal:
    """Propose to merge a pair that passed `can_merge`. The caller holds `lock_scope`."""
    wording = memories.wording_of(pair.survivor)
    return proposals.propose_change(tx, pair.duplicate, wording, author, MERGE_REASON, Action.MERGE)
