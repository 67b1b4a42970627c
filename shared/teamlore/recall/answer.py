"""Answer a question from a scope's memories and turns."""

from teamlore.evidence.models import Event
from teamlore.recall import citations, quotes, scores
from teamlore.recall.history import History, Inquiry
from teamlore.recall.reversals import REMARK_CHARS, reverses
from teamlore.recall.scores import Candidate
from teamlore.review.overruled import overruled_in
from teamlore.scopes.reach import Reach
from teamlore.search.hybrid import Searcher

# A passage that is this far behind the best, in log odds, is padding.
_MARGIN = 5.0


def answer(searcher: Searcher, reach: Reach, inquiry: Inquiry) -> str:
    """Return cited passages, or "" if nothing bears on the question.

    Call it with no transaction open, since embedding the question may take a while.
    """
    history = History(searcher, reach, inquiry)
    found = history.answers()
    with searcher.database.read() as tx:
        ranked = scores.best_first(tx, reach.own_ids, inquiry.question, found)
    if not ranked:
        return ""

    best, *others = ranked
    good = [other for other in others if other.score >= best.score - _MARGIN]
    # A reversal often matches worse than what it reverses, and must not be what the budget cuts.
    reversals = _reversals_of(best, others, history)
    candidates = list(dict.fromkeys([*reversals[:1], best, *reversals[1:2], *good]))

    statements = list(dict.fromkeys(candidate.statement for candidate in candidates))
    session_ids = {each.row.session_id for each in statements if isinstance(each.row, Event)}
    with searcher.database.read() as tx:
        overruled = overruled_in(tx, list(session_ids))
        cited = citations.of(tx, reach, statements, inquiry.time_zone)
    return quotes.write(candidates, cited, overruled, inquiry.budget_chars)


def _reversals_of(best: Candidate, others: list[Candidate], history: History) -> list[Candidate]:
    reversals = [other for other in others if reverses(other, best)]
    if reversals or len(best.statement.text) > REMARK_CHARS:
        return reversals
    # "Kafka is gone." has no word of "Which queue do we use?", so it takes a search of its own.
    stated_at, _ = best.statement.moment
    later = history.said_since(stated_at, best.passage.text)
    passages = [candidate for statement in later for candidate in scores.unscored(statement)]
    return [candidate for candidate in passages if reverses(candidate, best)]
