"""Fit the best passages into a budget, and write them under their citations."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from teamlore.common import facts
from teamlore.common.text import one_line, shorten
from teamlore.evidence.models import Event
from teamlore.recall import order
from teamlore.recall.citations import Citations
from teamlore.recall.order import Exchange
from teamlore.recall.reversals import reverses
from teamlore.recall.scores import Candidate
from teamlore.review.overruled import MARK, Overruled

_REQUEST_CHARS = 90
_OBJECTION_CHARS = 160
# A passage is a repeat if a chosen one has all but this share of its terms.
_MAX_NEW_SHARE = 0.1
# Passages that differ in a number or a negation say different things.
_DECISIVE_TERM = re.compile(r"\d+|no|not|never|without|don|doesn|isn")


def write(
    candidates: Sequence[Candidate], citations: Citations, overruled: Overruled, budget_chars: int
) -> str:
    """Quote as many as fit of these candidates, trying them in the order given."""
    writer = _Writer(citations, overruled)
    chosen: list[Candidate] = []
    text = ""
    for candidate in candidates:
        if chosen and len(text) + len(candidate.passage.text) > budget_chars:
            continue
        if any(_repeats(candidate, other) for other in chosen):
            continue
        longer_text = writer.text(order.in_exchanges([*chosen, candidate]))
        if len(longer_text) <= budget_chars:
            chosen.append(candidate)
            text = longer_text
        elif not chosen:
            # Part of the best answer is worth more than all of a worse one.
            return shorten(writer.alone(candidate), budget_chars)

    # Moving an exchange may repeat a heading, and the worst passage then has to make room.
    while True:
        text = writer.text(order.reversals_first(order.in_exchanges(chosen)))
        if len(text) <= budget_chars:
            return text
        chosen.pop()


def _repeats(candidate: Candidate, chosen: Candidate) -> bool:
    new_terms = candidate.terms - chosen.terms
    if len(new_terms) > _MAX_NEW_SHARE * len(candidate.terms):
        return False
    # One word may be all that a reversal changes.
    if new_terms and (reverses(candidate, chosen) or reverses(chosen, candidate)):
        return False
    return not any(map(_DECISIVE_TERM.fullmatch, candidate.terms ^ chosen.terms))


class _Writer:
    def __init__(self, citations: Citations, overruled: Overruled) -> None:
        self._citations = citations
        self._overruled = overruled
        # Each trial writes the whole text again, and these are slow to make.
        self._quotes: dict[Candidate, str] = {}
        self._gists: dict[Event, str] = {}

    def text(self, exchanges: Sequence[Exchange]) -> str:
        lines: list[str] = []
        last_place = None
        for exchange in exchanges:
            statement = exchange[0].statement
            heading = self._citations[statement.row].heading
            if (statement.conversation, heading) != last_place:
                lines += ["", heading]
            last_place = (statement.conversation, heading)
            # An objection to one reply is also the request behind the next.
            lines += [line for line in self._lines_of(exchange) if line not in lines]
        return "\n".join(lines[1:])

    def alone(self, candidate: Candidate) -> str:
        heading, label = self._citations[candidate.statement.row]
        # The end may be cut off, so an objection or a mark comes first.
        if objection := candidate.statement.objection:
            heading += "\n" + self._line_of_person(objection, _OBJECTION_CHARS)
        if self._quote(candidate).endswith(MARK):
            label += f" {MARK}"
        return f"{heading}\n{label}: {self._quote(candidate)}"

    def _lines_of(self, exchange: Exchange) -> Iterator[str]:
        if request := exchange[0].statement.request:
            yield self._line_of_person(request, _REQUEST_CHARS)
        for statement, candidates in groupby(exchange, key=lambda candidate: candidate.statement):
            yield f"{self._citations[statement.row].label}: {self._joined(list(candidates))}"
            if statement.objection:
                yield self._line_of_person(statement.objection, _OBJECTION_CHARS)

    def _joined(self, candidates: Sequence[Candidate]) -> str:
        """Join the passages of one statement, with an ellipsis for each gap before one."""
        parts = []
        next_position = 0
        for candidate in candidates:
            if candidate.position == next_position:
                parts.append(self._quote(candidate))
            else:
                parts.append(f"… {candidate.passage.lead}{self._quote(candidate)}")
            next_position = candidate.position + 1
        return " ".join(parts)

    def _quote(self, candidate: Candidate) -> str:
        if candidate not in self._quotes:
            row = candidate.statement.row
            text = candidate.passage.text
            self._quotes[candidate] = self._marked(row, text) if isinstance(row, Event) else text
        return self._quotes[candidate]

    def _line_of_person(self, turn: Event, limit: int) -> str:
        if turn not in self._gists:
            self._gists[turn] = self._marked(turn, _gist_of(turn, limit))
        return f"{self._citations[turn].label}: {self._gists[turn]}"

    def _marked(self, turn: Event, text: str) -> str:
        if self._overruled.covers(turn.session_id, turn.seq, text):
            return f"{text} {MARK}"
        return text


def _gist_of(turn: Event, limit: int) -> str:
    if isinstance(answer := facts.fact_in(turn.details), facts.Answered):
        return one_line(answer.answer, limit)
    return one_line(turn.content, limit)
