"""Classify by rule how a new statement relates to an older one.

Only a duplicate is sure: it has the same words in the same order. The other kinds are advice for a
reviewer. Words of negation and change are listed for only a few languages.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import NamedTuple, Self

from teamlore.common.overlap import overlap
from teamlore.common.tokens import STOP_WORDS, plain_words, terms
from teamlore.memories.words import MAX_STATEMENT_CHARS, Words, looks_english, words_in

# "never", "don't", "no tests", but not the answer "No, …".
_NEGATION = re.compile(
    r"\b(?:not|never|no more|cannot|without|avoid|nicht|nie|niemals|kein\w*|jamais|pas"
    r"|nunca|não|не|никогда)\b|n['’]t\b|\bno\b(?![,.!:])|不|禁止|ない|ません|않",
    re.IGNORECASE,
)
# "We switched to pnpm", "pnpm, not npm".
_CHANGE = re.compile(
    r"\b(?:no longer|instead(?: of)?|rather than|switched|migrated|moved|replace[sd]|changed"
    r"|renamed|from now on|now|anymore|any more|jetzt|statt|désormais|maintenant|ahora|agora"
    r"|теперь|вместо)\b|,\s*not\b|改为|改成|改用|现在|変更",
    re.IGNORECASE,
)
# "No longer" is both a change and a negation. `_CHANGE` removes it, so it is counted separately.
_NO_LONGER = re.compile(r"\bno longer\b", re.IGNORECASE)
_SIGN = re.compile(
    r"""
      (?<![\w-]) --? [A-Za-z] [\w-]*   # a flag: -D, --no-verify
    | (?<![\w-]) - (?=\d)              # a minus sign
    | [<>!=] =+ | [<>≤≥≠]              # a comparison
    """,
    re.VERBOSE,
)
# A word of order or direction, and the word that it leads to: "before the deploy".
_DIRECTION = re.compile(
    r"\b(before|after|from|into|than|instead of|up|down)\b(?: (?:the|an?))? ?(\w*)", re.IGNORECASE
)
_QUANTIFIER = re.compile(r"\b(?:all|some|any|only|both|or)\b")
# Words that say nothing about the topic. "don", "isn" and the like come from "don't" and "isn't".
_IGNORED_WORDS = STOP_WORDS | frozenset(
    "always must please remember note decided decision agreed let no actually don doesn "
    "isn aren won".split()
)
_SYNONYMS = {"chose": "use", "picked": "use"}

# The minimum overlap of terms for two statements to count as the same, close or related.
_SAME_OVERLAP = 0.85
_CLOSE_OVERLAP = 0.6
_RELATED_OVERLAP = 0.45
# The minimum overlap at which to look for a `Swap`.
_SWAP_OVERLAP = 1 / 3
_MIN_COMMON_TERMS = 2
_MAX_SWAPPED_TERMS = 3


class RelationKind(StrEnum):
    """How a new statement relates to an older one. The members are in order of precedence."""

    DUPLICATE = "duplicate"
    SUPERSEDES = "supersedes"
    CONFLICT = "conflict"
    REFINEMENT = "refinement"
    NEW = "new"


class Relation(NamedTuple):
    kind: RelationKind
    overlap: float


@dataclass(frozen=True)
class Statement:
    """A text, reduced to what the rules compare."""

    words: Words
    is_english: bool
    # What it is about, stemmed and in order.
    terms: tuple[str, ...]
    negations: int
    tells_of_change: bool
    # Small tokens that can reverse the meaning: ">=", "--force", "all", "before deploy".
    pivots: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Self:
        words = words_in(text)
        text = text[:MAX_STATEMENT_CHARS]
        # Turn "--no-verify" into "__no_verify", so that its "no" is not counted as a negation.
        rest = _SIGN.sub(lambda sign: sign[0].replace("-", "_"), text)
        rest, changes = _CHANGE.subn(" ", rest)
        rest, negations = _NEGATION.subn(" ", rest)
        return cls(
            words=words,
            is_english=looks_english(text),
            terms=_topic_terms(rest),
            negations=negations + len(_NO_LONGER.findall(text)),
            tells_of_change=changes > 0,
            pivots=_pivots(text),
        )

    @property
    def is_negated(self) -> bool:
        return self.negations > 0

    @property
    def numbers(self) -> frozenset[str]:
        """The terms that hold a digit."""
        return frozenset(term for term in self.terms if any(char.isdigit() for char in term))


def _topic_terms(text: str) -> tuple[str, ...]:
    stems: list[str] = []
    for word in plain_words(text):
        if word in _IGNORED_WORDS:
            continue
        if word.isascii():
            # The first term is the whole word's stem. Any others are its parts.
            stems += terms(_SYNONYMS.get(word, word))[:1]
        else:
            stems.append(word)
    return tuple(stems)


def _pivots(text: str) -> frozenset[str]:
    signs = _SIGN.findall(text)
    directions = [f"{word} {target}".lower() for word, target in _DIRECTION.findall(text)]
    quantifiers = _QUANTIFIER.findall(text.lower())
    return frozenset(signs + directions + quantifiers)


class Swap(NamedTuple):
    """A short run of terms, and the run that took its place."""

    position: int
    old: tuple[str, ...]
    new: tuple[str, ...]


def find_swap(old: Statement, new: Statement) -> Swap | None:
    """Return the swap, if the statements differ in nothing but one short run of terms."""
    opcodes = SequenceMatcher(None, old.terms, new.terms, autojunk=False).get_opcodes()
    edits = [opcode for opcode in opcodes if opcode[0] != "equal"]
    if len(edits) != 1:
        return None
    operation, old_start, old_end, new_start, new_end = edits[0]
    swap = Swap(old_start, old.terms[old_start:old_end], new.terms[new_start:new_end])
    is_short = max(len(swap.old), len(swap.new)) <= _MAX_SWAPPED_TERMS
    return swap if operation == "replace" and is_short else None


def relate(old: Statement, new: Statement) -> Relation:
    """Return how the new statement relates to the old one, and how far their terms overlap."""
    share = overlap(frozenset(old.terms), frozenset(new.terms))
    return Relation(_relation_kind(old, new, share), share)


def _relation_kind(old: Statement, new: Statement, share: float) -> RelationKind:
    if old.words == new.words:
        return RelationKind.DUPLICATE
    old_terms = set(old.terms)
    new_terms = set(new.terms)
    common_count = len(old_terms & new_terms)
    has_same_topic = common_count >= _MIN_COMMON_TERMS
    has_same_polarity = old.negations == new.negations
    swap = find_swap(old, new) if share >= _SWAP_OVERLAP else None

    has_same_terms = share >= _SAME_OVERLAP and not swap
    if has_same_terms and has_same_polarity and old.numbers == new.numbers:
        return RelationKind.REFINEMENT if _seem_to_agree(old, new) else RelationKind.CONFLICT

    shorter_count = min(len(old_terms), len(new_terms))
    covers_the_shorter = common_count >= shorter_count * _CLOSE_OVERLAP
    if new.tells_of_change and has_same_topic and covers_the_shorter:
        return RelationKind.SUPERSEDES

    if share >= _CLOSE_OVERLAP and not has_same_polarity:
        return RelationKind.CONFLICT

    if swap and has_same_polarity and has_same_topic:
        drops_a_number = not old.numbers.isdisjoint(swap.old)
        adds_a_number = bool(new.numbers - old.numbers)
        if drops_a_number and adds_a_number:
            return RelationKind.SUPERSEDES
        # Both may be true, as with "The API logs errors" and "The API logs requests".
        return RelationKind.NEW

    if share >= _RELATED_OVERLAP and has_same_topic:
        return RelationKind.REFINEMENT
    return RelationKind.NEW


def _seem_to_agree(old: Statement, new: Statement) -> bool:
    """Say whether statements with nearly the same terms also agree in change, pivots and order."""
    # In another language, the one word that differs may be its "not".
    if not old.is_english or not new.is_english:
        return False
    return (
        old.tells_of_change == new.tells_of_change
        and old.pivots == new.pivots
        and not _two_terms_trade_places(old, new)
    )


def _two_terms_trade_places(old: Statement, new: Statement) -> bool:
    """Say whether exactly two terms are swapped: "lint, then test" and "test, then lint"."""
    if len(old.terms) != len(new.terms):
        return False
    pairs = zip(old.terms, new.terms, strict=True)
    differences = [(old_term, new_term) for old_term, new_term in pairs if old_term != new_term]
    if len(differences) != 2:
        return False
    (old_first, new_first), (old_second, new_second) = differences
    return old_first == new_second and new_first == old_second
