"""Search for the memories, checkpoints and events that match a briefing's query."""

from collections.abc import Sequence
from dataclasses import dataclass

from teamlore.common.event_log import LOG_SESSION
from teamlore.evidence import sessions
from teamlore.scopes.reach import Reach
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Query

_MEMORY_HITS = 20
_CHECKPOINT_HITS = 5
_EVENT_HITS = 10


@dataclass(frozen=True)
class Matches:
    """What matches a query, best first. With no query, nothing does."""

    query: str = ""
    memories: Sequence[Hit] = ()
    checkpoints: Sequence[Hit] = ()
    # From the log of typed events, and no other turns.
    events: Sequence[Hit] = ()


def find_matches(searcher: Searcher, reach: Reach, query: str, author: str) -> Matches:
    """Search memories, checkpoints and typed events. A paid embedding is charged to `author`.

    Call it with no transaction open, since embedding the query may take a while.
    """
    scope = reach.scope
    with searcher.database.read() as tx:
        log_session = sessions.find(tx, scope.id, LOG_SESSION) if scope else None

    memories = searcher.search(
        Query(reach.all_ids, [Source.MEMORY], query, _MEMORY_HITS, author=author)
    )
    checkpoints = searcher.search(
        Query(reach.own_ids, [Source.CHECKPOINT], query, _CHECKPOINT_HITS, author=author)
    )
    if log_session is None:
        return Matches(query, memories, checkpoints)

    log_query = Query(
        [log_session.scope_id],
        [Source.EVIDENCE],
        query,
        _EVENT_HITS,
        mode="keyword",
        filters=Filters(session_ids=[log_session.id]),
        in_context=False,
    )
    return Matches(query, memories, checkpoints, events=searcher.search(log_query))
