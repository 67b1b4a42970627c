"""Order the passages: best first, but a reversal before what it reverses."""

from collections import defaultdict
from collections.abc import Sequence

from teamlore.recall.reversals import reverses
from teamlore.recall.scores import Candidate

# The passages of one prompt and of the replies to it, in the order in which they were written.
Exchange = list[Candidate]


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
        if any(reverses(later, earlier) for later in exchange for earlier in other):
            return place
    return len(ordered)
