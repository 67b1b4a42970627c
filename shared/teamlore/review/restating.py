"""Tell whether a sentence of a conversation states what a proposal stated."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from teamlore.checkpoints.rules import prompts
from teamlore.checkpoints.rules.prose import lines_of, sentences
from teamlore.common.tokens import folded, query_terms
from teamlore.memories.relation import Statement

# A model rewords what it proposes, and an agent what it echoes.
_MIN_SHARE_OF_SOURCE = 0.4
_MIN_SHARE_OF_ECHO = 0.6
_MIN_WORDS_OF_A_PART = 3
_MAX_TURN_CHARS = 50_000
_CUT = "…"
# As in "Decided: The user said: ", which a handoff puts before a quotation.
_LABELS = re.compile(r"^(?:[A-Z][\w ]{0,20}: )+")


def sentences_in(text: str) -> list[str]:
    return [sentence for line in text.splitlines() for sentence in sentences(line)]


def claims_in(proposed: str) -> list[str]:
    """List a proposal's sentences, without those that it quotes only as a rule's surroundings."""
    rules = [folded(rule.text) for rule in prompts.statements(proposed, lines_of(proposed))]
    quoted = sentences_in(proposed)
    claims = [sentence for sentence in quoted if any(rule in folded(sentence) for rule in rules)]
    return claims or quoted


class CitedTurn(NamedTuple):
    seq: int
    # None if no prompt has followed it.
    next_prompt_seq: int | None
    content: str

    def is_answered_at(self, seq: int) -> bool:
        """Say whether a turn is this one, or comes between it and the next prompt."""
        return self.seq <= seq and (self.next_prompt_seq is None or seq < self.next_prompt_seq)


class OverruledStatement:
    """Sentences that no longer stand, and the turns of one conversation that said them."""

    def __init__(
        self, overruled: Sequence[str], turns: Sequence[CitedTurn], until_seq: int | None
    ) -> None:
        """Turns from `until_seq` on state it anew."""
        self._overruled = overruled
        self._turns = turns
        self._until_seq = until_seq

    def is_stated_by(self, sentence: str, seq: int) -> bool:
        """Say whether a sentence of this turn states it. A `seq` of 0 stands for any turn."""
        if self._until_seq is not None and seq >= self._until_seq:
            return False
        if any(_quotes(sentence, wording) for wording in self._wordings):
            return True
        may_echo = seq == 0 or any(turn.is_answered_at(seq) for turn in self._turns)
        return may_echo and self._is_echoed_by(sentence, is_surely_near=seq != 0)

    @cached_property
    def _said(self) -> list[str]:
        return [said for turn in self._turns for said in sentences_in(_start_of(turn))]

    @cached_property
    def _wordings(self) -> set[str]:
        """The overruled sentences, and the sentences of the turns that they came from."""
        wordings = set(self._overruled)
        for overruled in self._overruled:
            source = max(self._said, key=lambda said: _fit(overruled, said), default="")
            if _share(overruled, source) >= _MIN_SHARE_OF_SOURCE:
                wordings.add(source)
        return wordings

    def _is_echoed_by(self, sentence: str, *, is_surely_near: bool) -> bool:
        wording = max(self._wordings, key=lambda wording: _share(wording, sentence))
        share = _share(wording, sentence)
        if share < _MIN_SHARE_OF_ECHO:
            return False
        # Elsewhere in the conversation, a like sentence may be the very correction.
        if not is_surely_near and (share < 1 or not _has_same_sign(wording, sentence)):
            return False
        others = [said for said in self._said if said not in self._wordings]
        return not any(
            _quotes(sentence, other) or _fit(other, sentence) > _fit(wording, sentence)
            for other in others
        )


def _start_of(turn: CitedTurn) -> str:
    return turn.content[:_MAX_TURN_CHARS]


def _quotes(sentence: str, wording: str) -> bool:
    """Say whether a sentence is the wording, with other words before it or with its end cut off."""
    whole = f" {folded(wording)} "
    quoted = f" {folded(_LABELS.sub('', sentence))} "
    if not whole.strip():
        return False
    if sentence.endswith(_CUT):
        # The cut may be inside a word.
        return len(quoted.split()) >= _MIN_WORDS_OF_A_PART and quoted.rstrip() in whole
    if quoted == whole or f" {folded(sentence)} " == whole:
        return True
    is_long_enough = len(whole.split()) >= _MIN_WORDS_OF_A_PART
    return is_long_enough and quoted.endswith(whole) and _has_same_sign(wording, sentence)


def _has_same_sign(first: str, second: str) -> bool:
    return bool(Statement.of(first).negations) == bool(Statement.of(second).negations)


def _share(source: str, text: str) -> float:
    """Return the share of a source's terms that a text has."""
    source_terms = _terms(source)
    return len(source_terms & _terms(text)) / max(len(source_terms), 1)


def _fit(source: str, text: str) -> tuple[int, int]:
    """Order by the terms in common, and then by how few terms only one of the two has."""
    return len(_terms(source) & _terms(text)), -len(_terms(source) ^ _terms(text))


def _terms(text: str) -> frozenset[str]:
    return frozenset(query_terms(text))
