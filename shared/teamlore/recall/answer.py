"""Answer a question from a scope's memories and turns."""

from dataclasses import dataclass, replace
from datetime import tzinfo

from teamlore.briefing.memory_section import load_visible
from teamlore.db.database import Tx
from teamlore.evidence.filters import HistoryFilter, sessions_passing
from teamlore.evidence.models import Event
from teamlore.recall import citations, quotes, scores, statements
from teamlore.recall.statements import Statement
from teamlore.review.overruled import overruled_in
from teamlore.scopes import tree
from teamlore.scopes.models import NO_SCOPE_ID, Scope
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Source
from teamlore.search.query import Filters, Query

_HITS = 30


@dataclass(frozen=True)
class Inquiry:
    question: str
    filter: HistoryFilter
    budget_chars: int
    time_zone: tzinfo
    # Who is charged for a paid embedding.
    asker: str


def answer(searcher: Searcher, scope: Scope | None, inquiry: Inquiry) -> str:
    """Return cited passages, or "" if nothing bears on the question.

    Call it with no transaction open, since embedding the question may take a while.
    """
    scope_id = scope.id if scope else NO_SCOPE_ID
    with searcher.database.read() as tx:
        ancestors = tree.ancestors(tx, scope)
        filters = _search_filters(tx, scope_id, inquiry.filter)
    query = Query(
        [each.id for each in (scope, *ancestors) if each],
        [Source.MEMORY, Source.EVIDENCE],
        inquiry.question,
        _HITS,
        filters=filters,
        # It is the agent who answers "Why did my build fail?".
        prefers_the_asker=False,
        author=inquiry.asker,
        time_zone=inquiry.time_zone,
    )
    hits = searcher.search(query)
    memory_hits = {hit.source_id: hit for hit in hits if hit.source is Source.MEMORY}
    # Of the scopes above, only reviewed memories may be read, and no turns.
    turn_hits = [hit for hit in hits if hit.source is Source.EVIDENCE and hit.scope_id == scope_id]

    with searcher.database.read() as tx:
        memories = load_visible(tx, scope, ancestors, list(memory_hits), tx.now())
        found = [Statement(memory, memory_hits[memory.id]) for memory in memories]
        found += statements.of_turns(tx, turn_hits, inquiry.filter)
        candidates = scores.best_first(tx, scope_id, inquiry.question, found)
        quotable = list(dict.fromkeys(candidate.statement for candidate in candidates))
        session_ids = {each.row.session_id for each in quotable if isinstance(each.row, Event)}
        overruled = overruled_in(tx, list(session_ids))
        cited = citations.of(tx, scope_id, quotable, inquiry.time_zone)
    return quotes.write(candidates, cited, overruled, inquiry.budget_chars)


def _search_filters(tx: Tx, scope_id: int, wanted: HistoryFilter) -> Filters:
    # The search applies the period itself, to single turns and to memories too.
    session_ids = sessions_passing(tx, scope_id, replace(wanted, since=None, until=None))
    return Filters(session_ids, wanted.since, wanted.until)
