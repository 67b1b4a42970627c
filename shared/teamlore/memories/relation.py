"""How a new statement stands to an older one, by rule.

Replaced words and numbers are seen in any language. Words of negation and change are known for a
few.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import NamedTuple, Self

from teamlore.memories.overlap import overlap
from teamlore.search.tokens import STOP_WORDS, plain_words, terms

_NEGATION = re.compile(
    r"\b(?:not|never|no longer|no more|cannot|without|avoid|nicht|nie|niemals|kein\w*|jamais|pas"
    r"|nunca|não|не|никогда)\b|n['’]t\b|\bno\b(?![,.!:])|不|禁止|ない|ません|않",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:no longer|instead(?: of)?|rather than|switched|migrated|moved|replace[sd]|changed"
    r"|renamed|from now on|now|anymore|any more|jetzt|statt|désormais|maintenant|ahora|agora"
    r"|теперь|вместо)\b|,\s*not\b|改为|改成|改用|现在|変更",
    re.IGNORECASE,
)
# They frame a statement, and are no part of what it is about.
_FRAMING = STOP_WORDS | frozenset(
    "always must please remember note decided decision agreed let no actually don doesn "
    "isn aren won".split()
)
_SYNONYMS = {"chose": "use", "picked": "use"}
_LONGEST = 2_000
_SAME, _CLOSE, _RELATED = 0.85, 0.6, 0.45


class Kind(StrEnum):
    DUPLICATE = "duplicate"
    SUPERSEDES = "supersedes"
    CONFLICT = "conflict"
    REFINEMENT = "refinement"
    NEW = "new"


class Relation(NamedTuple):
    kind: Kind
    overlap: float


@dataclass(frozen=True)
class Statement:
    # What it is about, stemmed and in order.
    terms: tuple[str, ...]
    is_negated: bool
    tells_of_change: bool

    @classmethod
    def of(cls, text: str) -> Self:
        plain, changes = _CHANGE.subn(" ", text[:_LONGEST])
        plain, negations = _NEGATION.subn(" ", plain)
        words = (_SYNONYMS.get(word, word) for word in plain_words(plain) if word not in _FRAMING)
        stems = (terms(word)[:1] if word.isascii() else [word] for word in words)
        return cls(tuple(stem for each in stems for stem in each), negations > 0, changes > 0)

    @property
    def numbers(self) -> frozenset[str]:
        return frozenset(term for term in self.terms if any(map(str.isdigit, term)))


def relate(old: Statement, new: Statement) -> Relation:
    before, after = frozenset(old.terms), frozenset(new.terms)
    shared, common = overlap(before, after), len(before & after)
    agrees = old.is_negated == new.is_negated
    replaced = _replaced(old, new) if shared >= 1 / 3 else None
    # "A before B" and "B before A" have the same words.
    if agrees and old.numbers == new.numbers and shared >= _SAME and not replaced:
        is_same = old.tells_of_change == new.tells_of_change and _keeps_order(old, new)
        return Relation(Kind.DUPLICATE if is_same else Kind.CONFLICT, shared)
    if new.tells_of_change and common >= 2 and common >= min(len(before), len(after)) * _CLOSE:
        return Relation(Kind.SUPERSEDES, shared)
    if not agrees and shared >= _CLOSE:
        return Relation(Kind.CONFLICT, shared)
    if replaced and agrees and common >= 2:
        # Two bans can both hold, and another first word is another subject.
        is_number = not old.numbers.isdisjoint(replaced) and bool(new.numbers - old.numbers)
        is_value = not old.is_negated and old.terms[0] == new.terms[0] and shared >= 0.5
        return Relation(Kind.SUPERSEDES if is_number or is_value else Kind.NEW, shared)
    return Relation(Kind.REFINEMENT if shared >= _RELATED and common >= 2 else Kind.NEW, shared)


def _replaced(old: Statement, new: Statement) -> tuple[str, ...] | None:
    """The old terms, if the two differ in nothing but one short run."""
    edits = SequenceMatcher(None, old.terms, new.terms, autojunk=False).get_opcodes()
    match [edit for edit in edits if edit[0] != "equal"]:
        case [("replace", start, end, new_start, new_end)]:
            return old.terms[start:end] if max(end - start, new_end - new_start) <= 3 else None
    return None


def _keeps_order(old: Statement, new: Statement) -> bool:
    """A clause may move. Two words must not trade places."""
    if len(old.terms) != len(new.terms):
        return True
    moved = [pair for pair in zip(old.terms, new.terms, strict=True) if pair[0] != pair[1]]
    return len(moved) != 2 or moved[0] != moved[1][::-1]
