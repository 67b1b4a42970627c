"""How a new statement stands to an older one, by rule.

Repeats and changed numbers are seen in any language. Words of negation and change are known for a
few.
"""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import ClassVar, NamedTuple, Self

from teamlore.common.overlap import overlap
from teamlore.common.tokens import STOP_WORDS, plain_words, terms

_NEGATION = re.compile(
    r"\b(?:not|never|no more|cannot|without|avoid|nicht|nie|niemals|kein\w*|jamais|pas"
    r"|nunca|não|не|никогда)\b|n['’]t\b|\bno\b(?![,.!:])|不|禁止|ない|ません|않",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:no longer|instead(?: of)?|rather than|switched|migrated|moved|replace[sd]|changed"
    r"|renamed|from now on|now|anymore|any more|jetzt|statt|désormais|maintenant|ahora|agora"
    r"|теперь|вместо)\b|,\s*not\b|改为|改成|改用|现在|変更",
    re.IGNORECASE,
)
_ENDED = re.compile(r"(?i)\bno longer\b")
_SIGNS = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*|(?<![\w-])-(?=\d)|[<>!=]=+|[<>≤≥≠]")
_DIRECTION = re.compile(
    r"(?i)\b(before|after|from|into|than|instead of|up|down)\b(?: (?:the|an?))? ?(\w*)"
)
_AMOUNT = re.compile(r"\b(?:all|some|any|only|both|or)\b")
# They frame a statement, and are no part of what it is about.
_FRAMING = STOP_WORDS | frozenset(
    "always must please remember note decided decision agreed let no actually don doesn "
    "isn aren won".split()
)
_SYNONYMS = {"chose": "use", "picked": "use"}
_SAME, _CLOSE, _RELATED = 0.85, 0.6, 0.45


class RelationKind(StrEnum):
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
    LONGEST: ClassVar = 2_000

    # What it is about, stemmed and in order.
    terms: tuple[str, ...]
    negations: int
    tells_of_change: bool
    # Small things that turn a meaning round: operators, flags, "all", and what "from" leads to.
    pivots: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Self:
        text = text[: cls.LONGEST]
        pivots = {*_SIGNS.findall(text), *(" ".join(m).lower() for m in _DIRECTION.findall(text))}
        pivots.update(_AMOUNT.findall(text.lower()))
        plain, changes = _CHANGE.subn(" ", _SIGNS.sub(lambda sign: sign[0].replace("-", "_"), text))
        plain, negations = _NEGATION.subn(" ", plain)
        negations += len(_ENDED.findall(text))
        words = (_SYNONYMS.get(word, word) for word in plain_words(plain) if word not in _FRAMING)
        stems = (terms(word)[:1] if word.isascii() else [word] for word in words)
        about = tuple(stem for each in stems for stem in each)
        return cls(about, negations, changes > 0, frozenset(pivots))

    @property
    def is_negated(self) -> bool:
        return self.negations > 0

    @property
    def numbers(self) -> frozenset[str]:
        return frozenset(term for term in self.terms if any(map(str.isdigit, term)))


def relate(old: Statement, new: Statement) -> Relation:
    before, after = frozenset(old.terms), frozenset(new.terms)
    shared, common = overlap(before, after), len(before & after)
    agrees = old.negations == new.negations
    swap = replaced(old, new) if shared >= 1 / 3 else None
    if agrees and old.numbers == new.numbers and shared >= _SAME and not swap:
        is_alike = (old.tells_of_change, old.pivots) == (new.tells_of_change, new.pivots)
        return Relation(
            RelationKind.DUPLICATE
            if is_alike and _keeps_order(old, new)
            else RelationKind.CONFLICT,
            shared,
        )
    if new.tells_of_change and common >= 2 and common >= min(len(before), len(after)) * _CLOSE:
        return Relation(RelationKind.SUPERSEDES, shared)
    if not agrees and shared >= _CLOSE:
        return Relation(RelationKind.CONFLICT, shared)
    if swap and agrees and common >= 2:
        # With another word in one place, both may well hold.
        is_number = not old.numbers.isdisjoint(swap.old) and bool(new.numbers - old.numbers)
        return Relation(RelationKind.SUPERSEDES if is_number else RelationKind.NEW, shared)
    return Relation(
        RelationKind.REFINEMENT if shared >= _RELATED and common >= 2 else RelationKind.NEW, shared
    )


class Swap(NamedTuple):
    at: int
    old: tuple[str, ...]
    new: tuple[str, ...]


def replaced(old: Statement, new: Statement) -> Swap | None:
    """If the two differ in nothing but one short run of terms."""
    edits = SequenceMatcher(None, old.terms, new.terms, autojunk=False).get_opcodes()
    match [edit for edit in edits if edit[0] != "equal"]:
        case [("replace", start, end, new_start, new_end)] if (
            max(end - start, new_end - new_start) <= 3
        ):
            return Swap(start, old.terms[start:end], new.terms[new_start:new_end])
    return None


def _keeps_order(old: Statement, new: Statement) -> bool:
    """A clause may move. Two words must not trade places."""
    if len(old.terms) != len(new.terms):
        return True
    moved = [pair for pair in zip(old.terms, new.terms, strict=True) if pair[0] != pair[1]]
    return len(moved) != 2 or moved[0] != moved[1][::-1]
