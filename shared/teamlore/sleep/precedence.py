"""The entries that sleep compares, and which of two takes precedence."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from teamlore.common.tokens import terms
from teamlore.memories.claims import Claim
from teamlore.memories.entries import entries_of, stated_at
from teamlore.memories.models import Memory, Trust

_LEAST_TRUSTED_FIRST = [Trust.DERIVED, Trust.ASSERTED, Trust.REVIEWED]
_DEFAULT_CATEGORY = "note"
_KEY_SEPARATOR = re.compile(r"[\W_]")
# The keys `old-ttl` and `new-ttl` name two versions of one thing, and not two things.
_VERSION_WORDS = frozenset({"old", "new"})


class Entry(NamedTuple):
    """One statement of a memory. Only a memory that was joined from hot rows has several."""

    memory: Memory
    position: int
    claim: Claim


def split_into_entries(memory: Memory) -> list[Entry]:
    texts = entries_of(memory)
    return [Entry(memory, position, Claim(text)) for position, text in enumerate(texts)]


def rivals_of(entry: Entry, holders: Mapping[int, Entry]) -> list[Entry]:
    """List the entries that this one may repeat or replace. `holders` is by claim key."""
    rivals = [holders[key] for key in entry.claim.probes if key in holders]
    return list(dict.fromkeys(rivals))


class Recency(NamedTuple):
    """A sort key that puts the older of two entries first."""

    stated_at: datetime
    memory_id: int
    position: int


def recency(entry: Entry) -> Recency:
    return Recency(stated_at(entry.memory), entry.memory.id, entry.position)


class Merit(NamedTuple):
    """A sort key for entries that say the same. The higher one stays."""

    trust: int
    is_meant_to_last: bool
    term_count: int
    importance: int
    recency: Recency


def merit(entry: Entry) -> Merit:
    memory = entry.memory
    return Merit(
        trust=_LEAST_TRUSTED_FIRST.index(Trust(memory.trust)),
        is_meant_to_last=bool(memory.graduated_at or memory.details.hints.retention),
        term_count=len(entry.claim.terms),
        importance=memory.importance,
        recency=recency(entry),
    )


def is_permanent(memory: Memory) -> bool:
    return memory.details.hints.retention == "permanent"


def may_supersede(newer: Memory, older: Memory) -> bool:
    """Say whether the newer memory is strong enough to take the older one's place."""
    if is_permanent(older) or newer.details.confidence == "low":
        return False
    if newer.category == "observation":
        return older.category == "observation"
    return True


def is_redundant(repeat: Entry, kept: Entry) -> bool:
    """Say whether a repeat can go without losing a category, or words that `kept` lacks."""
    categories = {repeat.memory.category, kept.memory.category}
    if len(categories) > 1 and _DEFAULT_CATEGORY not in categories:
        return False
    return repeat.claim.terms <= kept.claim.terms or repeat.claim.rewords(kept.claim)


def are_parallel(first: Entry, second: Entry) -> bool:
    """Say whether two entries are about different things, which only their memories' keys show.

    An example is the keys `staging-ttl` and `prod-ttl`, if neither text says "staging" or "prod".
    """
    first_terms = _key_terms(first.memory)
    second_terms = _key_terms(second.memory)
    if first_terms.isdisjoint(second_terms):
        return False
    uninformative = first.claim.terms | second.claim.terms | _VERSION_WORDS
    only_in_first = first_terms - second_terms - uninformative
    only_in_second = second_terms - first_terms - uninformative
    return bool(only_in_first and only_in_second)


def _key_terms(memory: Memory) -> set[str]:
    words = [part for part in _KEY_SEPARATOR.split(memory.key) if part.isalpha()]
    return set(terms(" ".join(words)))
