"""Search the part of a history that one question may draw on."""

from dataclasses import dataclass, replace
from datetime import datetime, tzinfo

from teamlore.briefing.memory_section import load_visible
from teamlore.common.lessons import COMMITS_SESSION, is_commit
from teamlore.evidence import sessions
from teamlore.evidence.edits import normal_path
from teamlore.evidence.filters import HistoryFilter, people_named, sessions_passing
from teamlore.evidence.models import Event
from teamlore.recall import statements
from teamlore.recall.statements import Statement
from teamlore.scopes.reach import Reach
from teamlore.search.hybrid import Searcher
from teamlore.search.models import Source
from teamlore.search.query import Filters, Hit, Query

_HITS = 30
_LATER_HITS = 10


@dataclass(frozen=True)
class Inquiry:
    question: str
    filter: HistoryFilter
    budget_chars: int
    time_zone: tzinfo
    # Who is charged for a paid embedding.
    asker: str


class History:
    """It opens transactions itself, and holds none while the question is embedded."""

    def __init__(self, searcher: Searcher, reach: Reach, inquiry: Inquiry) -> None:
        self._searcher = searcher
        self._reach = reach
        self._filter = wanted = inquiry.filter
        with searcher.database.read() as tx:
            # The search applies the period itself, to single turns and to memories too.
            at_any_time = replace(wanted, since=None, until=None)
            session_ids = sessions_passing(tx, reach.own_ids, at_any_time)
            # Commits share one session, which has no person or file of its own.
            self._commits = None
            if reach.scope and session_ids is not None and not wanted.branch:
                self._commits = sessions.find(tx, reach.scope.id, COMMITS_SESSION)
        self._query = Query(
            reach.all_ids,
            [Source.MEMORY, Source.EVIDENCE],
            inquiry.question,
            _HITS,
            filters=Filters(session_ids, wanted.since, wanted.until),
            # It is the agent who answers "Why did my build fail?".
            prefers_the_asker=False,
            author=inquiry.asker,
            time_zone=inquiry.time_zone,
        )

    def answers(self) -> list[Statement]:
        """Find what may answer the question."""
        hits = self._searcher.search(self._query)
        if self._commits:
            filters = replace(self._query.filters, session_ids=[self._commits.id])
            hits += self._searcher.search(replace(self._query, filters=filters))
        return self._load(hits)

    def said_since(self, moment: datetime, text: str) -> list[Statement]:
        """Find what was said in the words of a text, from that moment on."""
        filters = replace(self._query.filters, since=moment)
        query = replace(self._query, text=text, limit=_LATER_HITS, mode="keyword", filters=filters)
        return self._load(self._searcher.search(query))

    def _load(self, hits: list[Hit]) -> list[Statement]:
        memory_hits = {hit.source_id: hit for hit in hits if hit.source is Source.MEMORY}
        # Of the scopes above, only reviewed memories may be read, and no turns.
        own_hits = [hit for hit in hits if hit.scope_id in self._reach.own_ids]
        turn_hits = [hit for hit in own_hits if hit.source is Source.EVIDENCE]
        with self._searcher.database.read() as tx:
            memories = load_visible(tx, self._reach, list(memory_hits), tx.now())
            turns = statements.of_turns(tx, turn_hits)
        found = [Statement(memory, memory_hits[memory.id]) for memory in memories]
        for statement in turns:
            if isinstance(statement.row, Event) and _passes(statement.row, self._filter):
                found.append(statement)
        return found


def _passes(turn: Event, wanted: HistoryFilter) -> bool:
    """Check one turn, since its session may have other branches, other people and later days."""
    if wanted.branch and turn.branch != wanted.branch:
        return False
    if wanted.until and turn.created_at > wanted.until:
        return False
    if wanted.person and not people_named(wanted.person, [statements.author_of(turn)]):
        return False
    if wanted.file and is_commit(turn.details):
        name = normal_path(wanted.file).strip("/")
        return any(f"/{name}/" in f"/{path}/" for path in (turn.details or {}).get("files", []))
    return True
