"""Read a statement as "this subject has that value", so that a later one can replace it.

Sleep acts on this with nobody looking, so it would rather miss a change than invent one. Values are
found in English only; repeats in any language.
"""

import hashlib
import re
import zlib
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from teamlore.common.overlap import overlap
from teamlore.memories.relation import Relation, RelationKind, Statement, relate

_LONGEST_CLAIM = 300
_WORD = r"[\w$@/][\w./:@+#%-]*(?<![.:])"
_NAME = r"(?=[\w$@/.:-]*[A-Z\d_/])" + _WORD
_VALUE = rf"(?P<value>-?{_NAME}(?: {_NAME}){{0,2}}|{_WORD})"
_PLACED = "(?:hosted|stored|located|based|kept|deployed) (?:on|in|at|to)"
_ATTRIBUTED = "(?:owned|maintained|led|managed|handled) by|written in"
# The verbs of one shape mean the same. Any that does not is `kept`, as part of the subject.
_SHAPES = {
    "change": r"\b(?:changed|switched|moved|migrated|raised|lowered|increased|decreased|reduced"
    r"|bumped|upgraded|updated)\b(?P<kept>[^.;]{0,80}?) to",
    "attribute": rf"\b(?:is|are) (?P<kept>{_ATTRIBUTED})",
    "place": r"\b(?:runs?|listens?|lives?) (?:on|in|at)(?P<kept> port)?",
    "event": r"\b(?P<kept>runs?|expires?|deploys?|times? out) (?:on|in|at|to|after|every)",
    "is": r"\b(?:is|are|defaults? to|equals)(?: (?:set|pinned|limited|capped) (?:at|to))?"
    rf"(?P<kept> version| {_PLACED})?",
    "use": r"\b(?:uses?|chose)(?P<kept> version| port)?",
    "prefer": r"\bprefers?(?P<kept>)",
}
_PATTERNS = {
    shape: re.compile(rf"(?i:{lead})(?: (?:the|an?))? {_VALUE}") for shape, lead in _SHAPES.items()
}
_FORMER = re.compile(
    r",? \(?(?:instead of|rather than|(?<=, )not|previously|was|up from|down from) "
    rf"(?P<last>{_WORD})(?: (?!for |as ){_WORD}){{0,2}}\)?(?=[.!]?$| for | as )"
    rf"| from (?P<first>{_WORD})(?: {_WORD}){{0,2}}(?= to )"
)
_FILLER = re.compile(
    r"(?i)^(?:update|correction|reminder|note|fyi|actually)[:,] "
    r"|\b(?:now|currently) | now(?=[.!]?$)"
)
# Too slight to be terms, and yet they say whose, or which way.
_MARKS = re.compile(r"(?i)\b(?:my|your|his|her|their|he|she|they|to|from|without)\b|[<>]")
_ONE_OF_SEVERAL = re.compile(r"(?i)\b(?:also|another|too|as well|one of)\b|^(?:an?|one|some) ")
_OPPOSITES = [
    set(pair.split("/"))
    for pair in ("enabled/disabled", "on/off", "true/false", "dark/light", "required/optional")
]


class Verdict(Enum):
    REPEATS = auto()
    REPLACES = auto()
    MAY_CONTRADICT = auto()


@dataclass(frozen=True)
class Slot:
    shape: str
    subject: tuple[str, ...]
    value: str
    is_name: bool
    # "… for the cache" makes a use exclusive.
    has_purpose: bool
    former: str | None

    @property
    def is_number(self) -> bool:
        return self.value.lstrip("-$v")[:1].isdigit()


class Claim:
    def __init__(self, text: str) -> None:
        self.text = text
        self.statement = Statement.of(_FILLER.sub("", text))
        self.terms = frozenset(self.statement.terms)
        self.tells_of_change = self.statement.tells_of_change or bool(_FILLER.search(text))

    @cached_property
    def slot(self) -> Slot | None:
        text = _FILLER.sub("", " ".join(self.text.split()))
        if len(text) > _LONGEST_CLAIM or "?" in text or _ONE_OF_SEVERAL.search(text):
            return None
        if former := _FORMER.search(text):
            text = text[: former.start()] + text[former.end() :]
        found = [(match, shape) for shape in _PATTERNS if (match := _PATTERNS[shape].search(text))]
        if not found:
            return None
        match, shape = min(found, key=lambda each: each[0].start())
        head, tail = text[: match.start()], text[match.end() :]
        about = Statement.of(f"{head} {match['kept'] or ''} {tail}")
        needs_a_head = shape not in ("change", "use", "prefer") and not Statement.of(head).terms
        if needs_a_head or not about.terms or Statement.of(text).is_negated:
            return None
        return Slot(
            shape,
            tuple(sorted({*about.terms, *_marks(f"{head} {tail}")})),
            match["value"].casefold(),
            is_name=bool(re.fullmatch(_NAME, match["value"].split()[0].lstrip("-"))),
            has_purpose=tail.startswith((" for ", " as ")),
            former=(former["last"] or former["first"]).casefold() if former else None,
        )

    @cached_property
    def keys(self) -> list[int]:
        """What a later claim can find this one by."""
        parts: list[object] = [*self._repeat_keys()]
        if slot := self.slot:
            parts += [
                (slot.subject, slot.shape),
                (slot.subject, slot.value.split()[0]),
                slot.subject,
            ]
        return [_hashed(part) for part in parts]

    @cached_property
    def probes(self) -> list[int]:
        """The keys of earlier claims that this one may repeat or replace."""
        slot = self.slot
        return [
            *self.keys,
            *([_hashed((slot.subject, slot.former))] if slot and slot.former else []),
        ]

    def rewords(self, other: "Claim") -> bool:
        is_alike = self.statement.pivots == other.statement.pivots
        return self.slot is not None and self.slot == other.slot and is_alike

    def _repeat_keys(self) -> list[object]:
        """All its terms, and two samples of them that a near copy is likely to share."""
        ordered = sorted(self.terms, key=lambda term: zlib.crc32(term.encode()))
        samples = [("low", *ordered[:4]), ("high", *ordered[-4:])] if len(ordered) >= 7 else []
        return [ordered or self.text, *samples]


def judge(old: Claim, new: Claim) -> Verdict | None:
    if old.text == new.text or new.rewords(old):
        return Verdict.REPEATS
    # Only so much of a long text is read.
    if max(len(old.text), len(new.text)) > Statement.LONGEST:
        return None
    was, now = old.slot, new.slot
    if was and now and was.subject == now.subject and was.value != now.value:
        # A thing can run on several platforms, though not on several ports.
        is_unsure = now.shape == "place" and not (now.is_number or new.tells_of_change)
        verdict = _of_values(was, now)
        return Verdict.MAY_CONTRADICT if verdict and is_unsure else verdict
    if overlap(old.terms, new.terms) < 0.8 or not (
        old.terms <= new.terms or new.terms <= old.terms
    ):
        return None
    if ("?" in old.text, _marks(old.text)) != ("?" in new.text, _marks(new.text)):
        return None
    if relate(old.statement, new.statement).kind is RelationKind.DUPLICATE:
        return Verdict.REPEATS
    if old.statement.is_negated != new.statement.is_negated and len(old.terms) >= 2:
        return (
            Verdict.REPLACES
            if old.statement.terms == new.statement.terms
            else Verdict.MAY_CONTRADICT
        )
    return None


def _of_values(old: Slot, new: Slot) -> Verdict | None:
    if new.former:
        return Verdict.REPLACES if new.former == old.value.split()[0] else None
    if old.is_number != new.is_number or not (
        old.shape == new.shape or "change" in (old.shape, new.shape)
    ):
        return None
    if old.is_number or {old.value, new.value} in _OPPOSITES:
        return Verdict.REPLACES
    is_exclusive = all(
        each.has_purpose
        if each.shape in ("use", "prefer")
        else each.is_name or each.shape in ("change", "attribute")
        for each in (old, new)
    )
    if is_exclusive and len(old.subject) + (old.shape == "is" or old.has_purpose) >= 2:
        return Verdict.REPLACES
    is_worth_a_look = old.shape != "use" and len(old.subject) >= 2
    return Verdict.MAY_CONTRADICT if is_worth_a_look else None


def _marks(text: str) -> set[str]:
    return {each.lower() for each in _MARKS.findall(text)}


def _hashed(part: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(part).encode(), digest_size=8).digest(), signed=True)


def compare(old: str, new: str) -> Relation:
    """For a reviewer's eyes: what `relate` sees in any language, and a subject's new value."""
    relation, verdict = relate(Statement.of(old), Statement.of(new)), judge(Claim(old), Claim(new))
    if verdict is Verdict.REPLACES and relation.kind is not RelationKind.CONFLICT:
        return relation._replace(kind=RelationKind.SUPERSEDES)
    if verdict is Verdict.MAY_CONTRADICT and relation.kind is RelationKind.NEW:
        return relation._replace(kind=RelationKind.REFINEMENT)
    return relation
