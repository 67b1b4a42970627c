"""Order the passages: best first, but a reversal before what it reverses."""

from collections import defaultdict
from collections.abc import Sequence

from teamlore.checkpoints.rules.prose import phrase, sentences
from teamlore.common.tokens import term_set
from teamlore.evidence.models import EventRole
from teamlore.recall.scores import Candidate

# The passages of one prompt and of the replies to it, in the order in which they were written.
Exchange = list[Candidate]

# A passage that is this far behind the best, in log odds, is padding.
_MARGIN = 5.0
_MAX_REVERSALS = 2

_TAKES_BACK = phrase(
    r"\b(?:no longer|any ?more|reverted|revers(?:ed?|ing)|(?:went|go|going) back|gave up|abandon\w*"
    r"|switch(?:ed|ing) (?:\w+ ){0,4}(?:from|to|back)|stop(?:ped)? using|after all|scratch that"
    r"|changed? (?:our|my|of) (?:minds?|plans?)|was wrong|misdiagnos\w*|supersed\w*)\b"
)
# These also occur in any report of a fix, so they count only in a short remark.
_MAY_TAKE_BACK = phrase(
    r"\b(?:switch\w*|replac\w*|mov(?:ed?|ing)|drop\w*|remov\w*|revert|instead|actually|back to"
    r"|(?<=\w )now)\b"
)
_REMARK_CHARS = 250
# Remarks with this share of their terms in common make the same claim, or its opposite.
_SAME_CLAIM = 0.4
# A text is about an earlier passage if that has this share of its terms.
_SAME_SUBJECT = 0.25


def worth_quoting(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Drop the padding from a list that is best first, but never a reversal of the best."""
    if not candidates:
        return []
    best, *others = candidates
    # A reversal often matches worse than what it reverses, and must not be what the budget cuts.
    reversals = [other for other in others if _reverses(other, best)][:_MAX_REVERSALS]
    good = [other for other in others if other.score >= best.score - _MARGIN]
    return list(dict.fromkeys([best, *reversals, *good]))


def in_exchanges(chosen: Sequence[Candidate]) -> list[Exchange]:
    """Group passages that are given best first. A conversation's exchanges stay together."""
    by_conversation: defaultdict[object, list[Candidate]] = defaultdict(list)
    for candidate in chosen:
        by_conversation[candidate.statement.conversation].append(candidate)

    by_prompt: defaultdict[object, Exchange] = defaultdict(list)
    for candidates in by_conversation.values():
        for candidate in candidates:
            statement = candidate.statement
            by_prompt[statement.request or statement.row].append(candidate)

    for exchange in by_prompt.values():
        exchange.sort(key=lambda candidate: (candidate.statement.moment, candidate.position))
    return list(by_prompt.values())


def reversals_first(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Move each exchange before the first one that it reverses."""
    ordered: list[Exchange] = []
    for exchange in exchanges:
        ordered.insert(_place_of(exchange, ordered), exchange)
    return ordered


def _place_of(exchange: Exchange, ordered: Sequence[Exchange]) -> int:
    for place, other in enumerate(ordered):
        if any(_reverses(later, earlier) for later in exchange for earlier in other):
            return place
    return len(ordered)


def _reverses(later: Candidate, earlier: Candidate) -> bool:
    if later.statement.moment <= earlier.statement.moment or later.statement.role == EventRole.TOOL:
        return False
    shared = later.terms & earlier.terms
    text = later.passage.text
    if len(later.statement.text) > _REMARK_CHARS:
        taking_back = [term_set(each) for each in sentences(text) if _TAKES_BACK.search(each)]
        return any(len(terms & shared) >= _SAME_SUBJECT * len(terms) for terms in taking_back)
    if len(shared) >= _SAME_CLAIM * len(later.terms | earlier.terms):
        return True
    if shared and _TAKES_BACK.search(text):
        return True
    is_on_the_subject = len(shared) >= _SAME_SUBJECT * len(later.terms)
    return is_on_the_subject and _MAY_TAKE_BACK.search(text) is not None
