"""Put the excerpts of a piece of work in the order in which they should get the budget.

Each next excerpt is the one that is worth most for its length, counting only what it adds to those
before it. Weights are in log-odds, and add to those of `teamlore.checkpoints.rules.worth`.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from teamlore.checkpoints import branches, purpose
from teamlore.checkpoints.handoff import Excerpt, Voice
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules.cutting import DEPENDENT_START
from teamlore.checkpoints.rules.excerpts import excerpts_of, worth_after
from teamlore.checkpoints.rules.prose import phrase
from teamlore.checkpoints.rules.worth import CAUSE, CHANGE, FAULT, GUESS, INSTRUCTION
from teamlore.common.tokens import term_set

WEIGHTS = {
    # What its own turn and its age make it worth.
    "own": 1,
    "last reply": 1.8,
    "first request": 0.5,
    # The share of its words that a person used, that other turns have, and that the commits have.
    "person's words": 0.4,
    "recurring words": 0.6,
    "commits' words": 0.8,
    # The share of the words in the branch's name that it has.
    "branch's words": 0.8,
    # The logarithm of its number of words.
    "words": 0.9,
    # The logarithm of the number of conversations since its own.
    "other conversation": -1.8,
    "other branch": -1.5,
}
_BIAS = -4.5
_MIN_PROBABILITY = 0.01
# An excerpt with fewer words than this, apart from the commonest ones, says nothing.
_MIN_TERMS = 3
# Most of what the agent remarks between tool calls only narrates them.
_MIN_REMARK_TERMS = 6
_MIN_REMARK_PROBABILITY = 0.09
# An excerpt repeats a text that has this share of its words.
_REPEATED_SHARE = 0.8
# It is left out if less than this share of its words is new.
_MIN_NOVELTY = 0.15
_NOVELTY_POWER = 0.7
# What a line costs beside its text: the speaker and the citation.
_LINE_CHARS = 16
# Of each conversation but the lead, only so many excerpts are considered.
_KEPT_OF_OTHERS = 30
_TALK_DISTANCE = 0.2

_NEGATION = phrase(r"\b(?:no|not|never|stop|without|dont|\w+n't)\b")

Terms = frozenset[str]


class Quote(NamedTuple):
    record: SessionHandoff
    excerpt: Excerpt
    # Its place among its conversation's excerpts.
    position: int
    terms: Terms
    # True if it was said while the conversation worked on another branch.
    is_foreign: bool


class _Said(NamedTuple):
    """A text that the briefing has already."""

    terms: Terms
    is_negated: bool
    by_person: bool

    @classmethod
    def of(cls, text: str, *, by_person: bool) -> "_Said":
        return cls(term_set(text), bool(_NEGATION.search(text)), by_person)

    def repeats(self, other: "_Said") -> bool:
        if self.by_person and not other.by_person:
            return False
        # "Don't include drafts" has hardly a word that "Include drafts" lacks.
        if self.is_negated and not other.is_negated:
            return False
        return len(self.terms & other.terms) >= _REPEATED_SHARE * len(self.terms)


def quotes_in(record: SessionHandoff, lead: SessionHandoff) -> list[Quote]:
    handoff = record.handoff
    start = branches.start_on(handoff, lead.branch)
    numbered = list(enumerate(excerpts_of(handoff)))
    if record is not lead:
        numbered.sort(key=lambda pair: -worth_after(pair[1], handoff.request_count))
        numbered = numbered[:_KEPT_OF_OTHERS]
    return [
        Quote(record, excerpt, position, term_set(excerpt.lead + excerpt.text), excerpt.seq < start)
        for position, excerpt in numbered
    ]


def best_first(
    quotes: Sequence[Quote], work: Sequence[SessionHandoff], lead: SessionHandoff, said: list[str]
) -> list[Quote]:
    """Order the quotes, and leave out those that repeat each other or what is `said` already."""
    values = [_probability(features) for features in features_of(quotes, work, lead)]
    texts = [_Said.of(text, by_person=True) for text in said]
    seen_terms = set(term_set(" ".join(said)))

    def value_now(index: int) -> float:
        quote = quotes[index]
        novelty = _novelty(quote, seen_terms) ** _NOVELTY_POWER
        cost = len(quote.excerpt.lead + quote.excerpt.text) + _LINE_CHARS
        return float(values[index] * novelty / cost)

    # A value can only fall, so only the one at the top needs to be worked out again.
    worthy = [index for index, quote in enumerate(quotes) if not _is_noise(quote, values[index])]
    heap = [(-value_now(index), index) for index in worthy]
    heapq.heapify(heap)
    chosen = []
    while heap:
        _, index = heapq.heappop(heap)
        updated = (-value_now(index), index)
        if heap and updated > heap[0]:
            heapq.heappush(heap, updated)
            continue
        quote = quotes[index]
        excerpt = quote.excerpt
        text = _Said.of(excerpt.lead + excerpt.text, by_person=excerpt.is_by_person)
        if _novelty(quote, seen_terms) >= _MIN_NOVELTY and not any(map(text.repeats, texts)):
            chosen.append(quote)
            texts.append(text)
            seen_terms |= quote.terms
    return chosen


def features_of(
    quotes: Sequence[Quote], work: Sequence[SessionHandoff], lead: SessionHandoff
) -> Iterable[dict[str, float]]:
    persons_terms: set[str] = set()
    for quote in quotes:
        if quote.excerpt.voice == Voice.PERSON:
            persons_terms |= quote.terms
    turns_by_term = defaultdict(set)
    for quote in quotes:
        for term in quote.terms:
            turns_by_term[term].add(quote.excerpt.seq)
    recurring_terms = {term for term, seqs in turns_by_term.items() if len(seqs) > 1}
    subjects = [note.text for record in work for note in record.handoff.commits]
    commit_terms = term_set(" ".join(subjects))
    topic_terms = term_set(purpose.topic_of(lead.branch))
    distances = {record.session.id: _distance(record, lead, work) for record in work}

    for quote in quotes:
        excerpt = quote.excerpt
        handoff = quote.record.handoff
        session_id = quote.record.session.id
        term_count = max(len(quote.terms), 1)
        features = {
            "own": worth_after(excerpt, handoff.request_count),
            "words": math.log(term_count),
            "commits' words": len(quote.terms & commit_terms) / term_count,
            "branch's words": len(quote.terms & topic_terms) / max(len(topic_terms), 2),
            "recurring words": len(quote.terms & recurring_terms) / term_count,
            "first request": excerpt.is_by_person and excerpt.request <= 1,
            "last reply": is_of_last_reply(quote),
            "other branch": quote.is_foreign and not excerpt.is_decision,
            "other conversation": math.log1p(distances[session_id]),
        }
        if excerpt.voice == Voice.AGENT:
            features["person's words"] = len(quote.terms & persons_terms) / term_count
        yield features


def is_of_last_reply(quote: Quote) -> bool:
    """Say whether it is from the agent's last words, with no edit or prompt since."""
    excerpt = quote.excerpt
    handoff = quote.record.handoff
    if quote.record.has_moved_on:
        return False
    if excerpt.is_by_person or excerpt.is_decision or not handoff.in_state(excerpt):
        return False
    return excerpt.request == handoff.request_count and excerpt.seq > handoff.last_edit_seq


def precedes_edits(quote: Quote) -> bool:
    """Say whether the agent named a fault on the way to an edit, so that it may be gone."""
    excerpt = quote.excerpt
    is_earlier = excerpt.seq < quote.record.handoff.last_edit_seq
    if excerpt.voice != Voice.AGENT or excerpt.is_report or not is_earlier:
        return False
    return bool(FAULT.search(excerpt.lead + excerpt.text)) and not CHANGE.search(excerpt.text)


def _distance(
    record: SessionHandoff, lead: SessionHandoff, work: Sequence[SessionHandoff]
) -> float:
    """Count the conversations since this one. One that changed no file outdates little."""
    if record is lead:
        return 0
    later = [other for other in work if other.at > record.at] or [lead]
    return sum(1 if other.handoff.files else _TALK_DISTANCE for other in later)


def _probability(features: dict[str, float]) -> float:
    log_odds = _BIAS + sum(WEIGHTS[name] * value for name, value in features.items())
    return 1 / (1 + math.exp(-log_odds))


def _is_noise(quote: Quote, probability: float) -> bool:
    """Say whether an excerpt is not worth reading, however much of the budget is left."""
    excerpt = quote.excerpt
    if is_of_last_reply(quote):
        return False
    if len(quote.terms) < _MIN_TERMS:
        return not (excerpt.voice == Voice.PERSON and INSTRUCTION.search(excerpt.text))
    if excerpt.voice == Voice.AGENT and not excerpt.is_closing:
        return not _is_telling_remark(quote, probability)
    return excerpt.voice != Voice.PERSON and probability < _MIN_PROBABILITY


def _is_telling_remark(quote: Quote, probability: float) -> bool:
    """Say whether something that was said between tool calls is likely to hold still."""
    excerpt = quote.excerpt
    handoff = quote.record.handoff
    is_old_guess = excerpt.seq < handoff.last_edit_seq and GUESS.search(excerpt.text)
    if quote.is_foreign or is_old_guess:
        return False
    if CAUSE.search(excerpt.lead + excerpt.text):
        return probability >= _MIN_PROBABILITY
    if DEPENDENT_START.match(excerpt.text) or len(quote.terms) < _MIN_REMARK_TERMS:
        return False
    # Most are only worth having until a reply sums the request up.
    is_unfinished = handoff.mid_turn and excerpt.request == handoff.request_count
    return is_unfinished or probability >= _MIN_REMARK_PROBABILITY


def _novelty(quote: Quote, seen_terms: set[str]) -> float:
    # A person who corrects the agent repeats its words, and so does a caveat to a report.
    is_kept_apart = quote.excerpt.voice == Voice.PERSON or is_of_last_reply(quote)
    least = 0.5 if is_kept_apart else 0
    return max(len(quote.terms - seen_terms) / max(len(quote.terms), 1), least)
