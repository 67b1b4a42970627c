"""Judge whether a later statement repeats, replaces or may contradict an earlier one.

The sleep cycle acts on the verdict without review, so the rules prefer missing a change to
inventing one. A changed value is found only in English. A repeat is found in any language.
"""

import hashlib
import re
import zlib
from enum import Enum, auto
from functools import cached_property

from teamlore.common.overlap import overlap
from teamlore.memories.relation import (
    MAX_STATEMENT_CHARS,
    Relation,
    RelationKind,
    Statement,
    relate,
)
from teamlore.memories.slots import Slot, Verb, markers, read_slot

# Words to ignore, such as "FYI," and "now" in "FYI, the port is now 8080".
_FILLER = re.compile(
    r"^(?:update|correction|reminder|note|fyi|actually)[:,] "
    r"|\b(?:now|currently) | now(?=[.!]?$)",
    re.IGNORECASE,
)
_OPPOSITES = [
    {"enabled", "disabled"},
    {"on", "off"},
    {"true", "false"},
    {"dark", "light"},
    {"required", "optional"},
]
_MIN_REPEAT_OVERLAP = 0.8
# With fewer terms than this, two statements may well be about different things.
_MIN_SPECIFIC_TERMS = 2
_SAMPLE_TERMS = 4
_MIN_TERMS_TO_SAMPLE = 7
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
        self.statement = Statement.of(_FILLER.sub("", text))
        self.terms = frozenset(self.statement.terms)
        self.tells_of_change = self.statement.tells_of_change or bool(_FILLER.search(text))

    @cached_property
    def slot(self) -> Slot | None:
        """The subject and its value, if the text plainly states one."""
        sentence = " ".join(self.text.split())
        return read_slot(_FILLER.sub("", sentence))

    @cached_property
    def keys(self) -> list[int]:
        """The hashes that this claim is indexed under. The sleep cycle stores them."""
        features = self._term_features()
        if slot := self.slot:
            features.append((slot.subject, slot.verb.value))
            features.append((slot.subject, slot.first_word_of_value))
            features.append(slot.subject)
        return [_hash(feature) for feature in features]

    @cached_property
    def probes(self) -> list[int]:
        """The hashes to look up, to find the earlier claims that this one may repeat or replace."""
        probes = list(self.keys)
        if self.slot and self.slot.former_value:
            probes.append(_hash((self.slot.subject, self.slot.former_value)))
        return probes

    def rewords(self, other: "Claim") -> bool:
        """Say whether both claims give the same subject the same value."""
        if self.slot is None:
            return False
        return self.slot == other.slot and self.statement.pivots == other.statement.pivots

    def _term_features(self) -> list[object]:
        """Return all the terms, and two samples of them that a near copy is likely to share."""
        if not self.terms:
            return [self.text]
        # As in MinHash: sorted by hash, similar sets tend to start or end with the same terms.
        by_hash = sorted(self.terms, key=lambda term: zlib.crc32(term.encode()))
        features: list[object] = [by_hash]
        if len(by_hash) >= _MIN_TERMS_TO_SAMPLE:
            features.append(("low", *by_hash[:_SAMPLE_TERMS]))
            features.append(("high", *by_hash[-_SAMPLE_TERMS:]))
        return features


def _hash(feature: object) -> int:
    digest = hashlib.blake2b(repr(feature).encode(), digest_size=_KEY_BYTES).digest()
    return int.from_bytes(digest, signed=True)


def judge(old: Claim, new: Claim) -> Verdict | None:
    """Tell what the new claim does to the old one. Return None if both can stand."""
    if old.text == new.text or new.rewords(old):
        return Verdict.REPEATS
    # `Statement` cuts off a longer text, so a difference near its end would be missed.
    if max(len(old.text), len(new.text)) > MAX_STATEMENT_CHARS:
        return None
    if old.slot and new.slot and _changes_value(old.slot, new.slot):
        verdict = _judge_values(old.slot, new.slot)
        # A thing can run on several platforms, though not on several ports.
        both_may_hold = new.slot.verb is Verb.PLACE and not new.slot.is_number
        if verdict and both_may_hold and not new.tells_of_change:
            return Verdict.MAY_CONTRADICT
        return verdict
    return _judge_words(old, new)


def _changes_value(old: Slot, new: Slot) -> bool:
    return old.subject == new.subject and old.value != new.value


def _judge_values(old: Slot, new: Slot) -> Verdict | None:
    """Judge two different values of the same subject."""
    if new.former_value:
        return Verdict.REPLACES if new.former_value == old.first_word_of_value else None
    verbs_match = old.verb is new.verb or Verb.CHANGE in (old.verb, new.verb)
    if not verbs_match or old.is_number != new.is_number:
        return None
    if old.is_number or {old.value, new.value} in _OPPOSITES:
        return Verdict.REPLACES

    has_specific_subject = len(old.subject) >= _MIN_SPECIFIC_TERMS
    # "The database is Postgres" is specific, though its subject is one term.
    is_specific = has_specific_subject or old.verb is Verb.IS or old.has_purpose
    if is_specific and _allows_one_value(old) and _allows_one_value(new):
        return Verdict.REPLACES
    if has_specific_subject and old.verb is not Verb.USE:
        return Verdict.MAY_CONTRADICT
    return None


def _allows_one_value(slot: Slot) -> bool:
    """Say whether the subject can have only one value at a time, so a new one replaces it."""
    if slot.verb in (Verb.USE, Verb.PREFER):
        return slot.has_purpose
    return slot.is_name or slot.verb in (Verb.CHANGE, Verb.ATTRIBUTE)


def _judge_words(old: Claim, new: Claim) -> Verdict | None:
    """Judge two claims by their terms: one may repeat the other, or deny it."""
    if not _have_nearly_the_same_words(old, new):
        return None
    if relate(old.statement, new.statement).kind is RelationKind.DUPLICATE:
        return Verdict.REPEATS
    is_denial = old.statement.is_negated != new.statement.is_negated
    if not is_denial or len(old.terms) < _MIN_SPECIFIC_TERMS:
        return None
    if old.statement.terms == new.statement.terms:
        return Verdict.REPLACES
    return Verdict.MAY_CONTRADICT


def _have_nearly_the_same_words(old: Claim, new: Claim) -> bool:
    if overlap(old.terms, new.terms) < _MIN_REPEAT_OVERLAP:
        return False
    if not (old.terms.issubset(new.terms) or new.terms.issubset(old.terms)):
        return False
    old_is_question = "?" in old.text
    new_is_question = "?" in new.text
    if old_is_question != new_is_question:
        return False
    return markers(old.text) == markers(new.text)


def compare(old: str, new: str) -> Relation:
    """Relate two texts as `relate` does, but also detect that a subject has a new value."""
    relation = relate(Statement.of(old), Statement.of(new))
    verdict = judge(Claim(old), Claim(new))
    if verdict is Verdict.REPLACES and relation.kind is not RelationKind.CONFLICT:
        return Relation(RelationKind.SUPERSEDES, relation.overlap)
    if verdict is Verdict.MAY_CONTRADICT and relation.kind is RelationKind.NEW:
        return Relation(RelationKind.REFINEMENT, relation.overlap)
    return relation
