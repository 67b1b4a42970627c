"""Judge whether a later statement repeats, replaces or may contradict an earlier one.

Sleep acts on the first two verdicts without review, so they are given only where they are sure.
A repeat has the same words in the same order. A replacement is read only in English. Statements
that are nearly the same in any other way may contradict each other, and a person decides.
"""

import hashlib
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from teamlore.common.tokens import STOP_WORDS
from teamlore.memories import slots
from teamlore.memories.relation import Relation, RelationKind, Statement, relate
from teamlore.memories.words import (
    MAX_STATEMENT_CHARS,
    Edit,
    Words,
    edit_between,
    is_number,
    looks_english,
    words_in,
)

KEYS_VERSION = 2

# A word with a capital, a digit or an underscore, after the first word.
_NAME = re.compile(r"(?<=\s)\w*[A-Z\d_]\w*")
_NOT_TOPICS = STOP_WORDS | {"not", "never", "now", "instead", "rather"}
# Each set holds the values of one thing: a weekday, a month or a frequency.
_TIME_WORDS = [
    frozenset("monday tuesday wednesday thursday friday saturday sunday".split()),
    frozenset("mondays tuesdays wednesdays thursdays fridays saturdays sundays".split()),
    frozenset(
        "january february march april may june july august september october november "
        "december".split()
    ),
    frozenset("hourly daily nightly weekly monthly quarterly yearly annually".split()),
    frozenset("second minute hour day night week month quarter year".split()),
    frozenset("milliseconds seconds minutes hours days weeks months years".split()),
]
# Statements that share fewer words than this may well be about different things.
_MIN_COMMON_WORDS = 2
_MAX_EDITED_WORDS = 3
# "Enable" and "disable" end alike, as do "safe" and "unsafe".
_COMMON_ENDING_CHARS = 4

# These bound the number of keys that a claim has.
_MAX_NUMBERS_KEYED = 4
_MAX_TOPICS_KEYED = 12
_MIN_WORDS_TO_KEY_ENDS = 8
_WORDS_IN_AN_END = 5
_KEY_BYTES = 8


class Verdict(Enum):
    """What a later claim does to an earlier one."""

    REPEATS = auto()
    REPLACES = auto()
    MAY_CONTRADICT = auto()


class Claim:
    """A text, parsed into the parts that `judge` compares."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words = words_in(text)
        self.is_too_long = len(text) > MAX_STATEMENT_CHARS

    @cached_property
    def present(self) -> slots.Present:
        return slots.present_of(self.words)

    @cached_property
    def denies(self) -> Words | None:
        return slots.denied_by(self.present.words)

    @cached_property
    def numbers(self) -> frozenset[str]:
        return frozenset(word for word in self.words if is_number(word))

    @cached_property
    def topics(self) -> frozenset[str]:
        """The words that say what it is about, in no order."""
        return frozenset(word.lower() for word in self.words if _is_topic(word))

    @cached_property
    def keys(self) -> list[int]:
        """The hashes that it shares with the claims that `judge` should see beside it.

        The sleep cycle stores them, so raise `KEYS_VERSION` when they change.
        """
        return list(dict.fromkeys(_hash(feature) for feature in self._features()))

    def keys_in(self, package: str | None) -> list[int]:
        """Return the keys as they are in one package of a monorepo."""
        return [_hash((package, key)) for key in self.keys] if package else self.keys

    def _features(self) -> Iterator[object]:
        if self.is_too_long:
            yield self.words
            return
        affirmed = self.denies or self.present.words
        yield affirmed
        places = [place for place, word in enumerate(affirmed) if is_number(word)]
        for place in places[:_MAX_NUMBERS_KEYED]:
            yield affirmed[:place], affirmed[place + 1 :]

        # Two claims that differ in one topic have the same topics once that one is left out.
        yield sorted(self.topics)
        if _MIN_COMMON_WORDS <= len(self.topics) <= _MAX_TOPICS_KEYED:
            for topic in sorted(self.topics):
                yield sorted(self.topics - {topic})
        # One edit leaves one end of a long claim as it was.
        if len(self.words) >= _MIN_WORDS_TO_KEY_ENDS:
            yield "start", self.words[:_WORDS_IN_AN_END]
            yield "end", self.words[-_WORDS_IN_AN_END:]


def _is_topic(word: str) -> bool:
    if word.lower() in _NOT_TOPICS or is_number(word):
        return False
    if word.isascii():
        # A shorter one is a sign, a unit, or a word such as the French "ne".
        return len(word) > 2
    return word[0].isalpha()


def _hash(feature: object) -> int:
    digest = hashlib.blake2b(repr(feature).encode(), digest_size=_KEY_BYTES).digest()
    return int.from_bytes(digest, signed=True)


def judge(old: Claim, new: Claim) -> Verdict | None:
    """Tell what the new claim does to the old one. Return None if both can stand."""
    if old.words == new.words:
        return Verdict.REPEATS
    if old.is_too_long or new.is_too_long or "?" in old.words + new.words:
        return None
    if new.denies == old.present.words or old.denies == new.present.words:
        return Verdict.REPLACES
    is_affirmed = old.denies is None and new.denies is None
    if is_affirmed and slots.surely_changes_value(old.present, new.present):
        return Verdict.REPLACES
    if _have_one_subject(old, new) or _differ_in_one_place(old, new):
        return Verdict.MAY_CONTRADICT
    return None


def _have_one_subject(old: Claim, new: Claim) -> bool:
    """Say whether they differ only in order, small words, one number and one added word."""
    fewer, more = sorted((old.topics, new.topics), key=len)
    if len(fewer) < _MIN_COMMON_WORDS or not fewer.issubset(more):
        return False
    return len(more - fewer) <= 1 and len(new.numbers - old.numbers) <= 1


def _differ_in_one_place(old: Claim, new: Claim) -> bool:
    edit = edit_between(old.present.words, new.present.words)
    if len(edit.before + edit.after) < _MIN_COMMON_WORDS:
        return False
    if max(len(edit.old), len(edit.new)) > _MAX_EDITED_WORDS:
        return False
    if slots.is_in_a_slot(edit):
        return True
    is_english = looks_english(old.text) and looks_english(new.text)
    return not (is_english and _swaps_topics(edit))


def _swaps_topics(edit: Edit) -> bool:
    """Recognise "Never commit secrets" beside "Never commit binaries"."""
    if not edit.old or not edit.new or not _is_topic(edit.old[0]) or not _is_topic(edit.new[0]):
        return False
    return edit.old[0][-_COMMON_ENDING_CHARS:] != edit.new[0][-_COMMON_ENDING_CHARS:]


def compare(old_text: str, new_text: str) -> Relation:
    """Relate two texts as `relate` does, but also see that a subject may have a new value.

    The result is advice for a reviewer. Only DUPLICATE is sure.
    """
    relation = relate(Statement.of(old_text), Statement.of(new_text))
    if relation.kind in (RelationKind.DUPLICATE, RelationKind.CONFLICT):
        return relation
    old = Claim(old_text)
    new = Claim(new_text)
    verdict = judge(old, new)
    if verdict is Verdict.REPLACES or (verdict and _names_another_value(old, new)):
        return Relation(RelationKind.SUPERSEDES, relation.overlap)
    if _names_another_time(old, new):
        return Relation(RelationKind.SUPERSEDES, relation.overlap)
    if verdict and relation.kind is RelationKind.NEW:
        return Relation(RelationKind.REFINEMENT, relation.overlap)
    return relation


def _names_another_value(old: Claim, new: Claim) -> bool:
    """Recognise another name, such as "Redis", and not another quality, such as "slow"."""
    edit = edit_between(old.present.words, new.present.words)
    if old.denies or new.denies or not slots.is_in_a_slot(edit):
        return False
    if slots.is_choice_for_a_purpose(edit):
        return True
    return _is_name(edit.old[0], old.text) and _is_name(edit.new[0], new.text)


def _names_another_time(old: Claim, new: Claim) -> bool:
    """Recognise "Quotas reset every Friday" beside "Quotas reset every Monday"."""
    # "Never deploy on Friday" and "Never deploy on Sunday" both hold.
    if old.denies or new.denies:
        return False
    edit = edit_between(old.present.words, new.present.words)
    if len(edit.old) != 1 or len(edit.new) != 1:
        return False
    if len(edit.before + edit.after) < _MIN_COMMON_WORDS:
        return False
    swapped = {edit.old[0].lower(), edit.new[0].lower()}
    return len(swapped) == 2 and any(swapped <= values for values in _TIME_WORDS)


def _is_name(word: str, text: str) -> bool:
    return any(name.lower() == word.lower() for name in _NAME.findall(text))
