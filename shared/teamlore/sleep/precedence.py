"""The entries that sleep compares, and which of two takes precedence."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from teamlore.common.lessons import LessonKind
from teamlore.common.tokens import terms
from teamlore.db.database import Tx
from teamlore.memories import packages
from teamlore.memories.claims import Claim
from teamlore.memories.entries import entries_of
from teamlore.memories.models import Memory, Trust
from teamlore.review import said_times

_LEAST_TRUSTED_FIRST = [Trust.DERIVED, Trust.ASSERTED, Trust.REVIEWED]
_DEFAULT_CATEGORY = "note"
_LESSON_CATEGORIES = frozenset(LessonKind)
_KEY_SEPARATOR = re.compile(r"[\W_]")
# The keys `old-ttl` and `new-ttl` name two versions of one thing, and not two things.
_VERSION_WORDS = frozenset({"old", "new"})


class Entry(NamedTuple):
    """One statement of a memory. Only a memory that was joined from hot rows has several."""

    memory: Memory
    position: int
    claim: Claim
    said_at: datetime

    @property
    def keys(self) -> list[int]:
        """Its claim keys, which no entry of another package has."""
        return self.claim.keys_in(self.memory.details.package)

    @property
    def rival_keys(self) -> list[int]:
        """The keys under which its rivals are: those of its package, and those of the repo."""
        return list(dict.fromkeys([*self.keys, *self.claim.keys]))


def split_into_entries(tx: Tx, memories: Sequence[Memory]) -> list[Entry]:
    said_at_by_id = said_times.of_memories(tx, memories)
    entries = []
    for memory in memories:
        for position, text in enumerate(entries_of(memory)):
            entries.append(Entry(memory, position, Claim(text), said_at_by_id[memory.id]))
    return entries


def rivals_of(entry: Entry, holders: Mapping[int, Entry]) -> list[Entry]:
    """List the entries that this one may repeat or replace. `holders` is by claim key."""
    rivals = [holders[key] for key in entry.rival_keys if key in holders]
    return list(dict.fromkeys(rivals))


class Recency(NamedTuple):
    """A sort key that puts the older of two entries first."""

    said_at: datetime
    memory_id: int
    position: int


def recency(entry: Entry) -> Recency:
    return Recency(entry.said_at, entry.memory.id, entry.position)


class Merit(NamedTuple):
    """A sort key for entries that say the same. The higher one stays."""

    trust: int
    is_meant_to_last: bool
    is_learned: bool
    importance: int
    recency: Recency


def merit(entry: Entry) -> Merit:
    memory = entry.memory
    return Merit(
        trust=_LEAST_TRUSTED_FIRST.index(Trust(memory.trust)),
        is_meant_to_last=bool(memory.graduated_at or memory.details.hints.retention),
        is_learned=memory.details.lesson is not None,
        importance=memory.importance,
        recency=recency(entry),
    )


def is_permanent(memory: Memory) -> bool:
    return memory.details.hints.retention == "permanent"


def may_supersede(newer: Memory, older: Memory) -> bool:
    """Say whether the newer memory is strong enough to take the older one's place."""
    if newer.details.package != older.details.package:
        # One of them may be an exception to the other.
        return False
    if is_permanent(older) or newer.details.confidence == "low":
        return False
    if newer.category == "observation":
        return older.category == "observation"
    return True


def needs_a_reviewer(older: Memory, newer: Memory) -> bool:
    """Say whether only a reviewer may let the newer memory take the older one's place."""
    if older.trust == Trust.DERIVED:
        return False
    if older.trust == Trust.REVIEWED:
        return True
    is_lesson = older.details.lesson is not None or older.category in _LESSON_CATEGORIES
    is_unchecked_lesson = newer.details.lesson is not None and newer.trust == Trust.DERIVED
    return is_lesson or is_unchecked_lesson


def is_redundant(repeat: Memory, kept: Memory) -> bool:
    """Say whether a repeat can go without losing a category, a package, or a lesson's subject."""
    if not packages.includes(kept.details.package, repeat.details.package):
        return False
    if repeat.details.lesson not in (None, kept.details.lesson):
        return False
    categories = {repeat.category, kept.category}
    return len(categories) == 1 or _DEFAULT_CATEGORY in categories


def are_parallel(first: Entry, second: Entry) -> bool:
    """Say whether two entries are about different things, though their texts do not show it."""
    return _are_lessons_apart(first.memory, second.memory) or _have_parallel_keys(first, second)


def _are_lessons_apart(first: Memory, second: Memory) -> bool:
    """Say whether both are lessons, about different failures or different files."""
    one = first.details.lesson
    other = second.details.lesson
    if one is None or other is None:
        return False
    if one.signature and other.signature and one.signature != other.signature:
        return True
    return bool(one.files and other.files) and set(one.files).isdisjoint(other.files)


def _have_parallel_keys(first: Entry, second: Entry) -> bool:
    """Recognise `staging-ttl` and `prod-ttl`, if neither text says "staging" or "prod"."""
    first_terms = _key_terms(first.memory)
    second_terms = _key_terms(second.memory)
    if first_terms.isdisjoint(second_terms):
        return False
    uninformative = _VERSION_WORDS.union(terms(f"{first.claim.text} {second.claim.text}"))
    only_in_first = first_terms - second_terms - uninformative
    only_in_second = second_terms - first_terms - uninformative
    return bool(only_in_first and only_in_second)


def _key_terms(memory: Memory) -> set[str]:
    words = [part for part in _KEY_SEPARATOR.split(memory.key) if part.isalpha()]
    return set(terms(" ".join(words)))
