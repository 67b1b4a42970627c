"""teamlore over HTTP, and plain BM25."""

import contextlib
import itertools
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from benchmarks.search.datasets import Corpus, Question, Turn
from teamlore import Client
from teamlore.common.tokens import STOP_WORDS
from tests.support.machine import Machine, Team
from tests.support.services import Postgres, Redis

# Undoes the tests' own setting, so that the default model is used.
DEFAULTS = {"embedding_model": None}
# For judging how long to wait before asking for the status again.
_TEXTS_EMBEDDED_A_SECOND = 300
_SHORTEST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2


class Teamlore:
    def __init__(self, client: Client) -> None:
        self.client = client

    def warmed_up(self) -> Self:
        """Have the model loaded, as the peers do before their clocks start."""
        self.client.call("remember", scopeKey="warm-up", content="Hello.")
        self.finish_storing()
        self.client.call("search", scopeKey="warm-up", query="Hello.")
        return self

    def store(self, corpus: Corpus) -> None:
        if corpus.is_one_upload:
            self._upload(corpus, "all", corpus.turns)
            return
        for session, turns in itertools.groupby(corpus.turns, lambda turn: turn.session):
            self._upload(corpus, session, turns)

    def finish_storing(self) -> None:
        while True:
            state = self.client.call("status")["embeddings"]
            if state["reason"]:
                raise SystemExit(state["reason"])
            missing = state["coverage"]["total"] - state["coverage"]["embedded"]
            if not missing:
                return
            pause = max(missing / _TEXTS_EMBEDDED_A_SECOND, _SHORTEST_PAUSE_SECONDS)
            time.sleep(min(pause, _LONGEST_PAUSE_SECONDS))

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        hits = self.client.call(
            "search",
            scopeKey=corpus.name,
            query=question.text,
            types=["evidence"],
            limit=limit,
            asOf=question.asked_at.isoformat() if question.asked_at else None,
        )
        return [hit["evidence"]["id"] for hit in hits]

    def _upload(self, corpus: Corpus, session: str, turns: Iterable[Turn]) -> None:
        events = [
            {
                "id": turn.id,
                "role": turn.role,
                "content": turn.text,
                "createdAt": turn.at.isoformat(),
                "metadata": {"speaker": turn.speaker} if turn.speaker else None,
            }
            for turn in turns
        ]
        self.client.call("append_events", scopeKey=corpus.name, sessionId=session, events=events)


@contextlib.contextmanager
def embedded(folder: Path) -> Iterator[Teamlore]:
    with contextlib.closing(Machine(folder, **DEFAULTS)) as machine:
        yield Teamlore(machine.client()).warmed_up()


@contextlib.contextmanager
def embedding_only(folder: Path, *, on_postgresql: bool) -> Iterator[Teamlore]:
    """Run a team whose one worker only embeds. Distilling costs time and changes no turn's rank."""
    with contextlib.ExitStack() as running:
        url = f"sqlite:///{folder}/.teamlore/teamlore.db"
        if on_postgresql:
            postgres = Postgres(durable=True).start()
            running.callback(postgres.remove)
            url = postgres.new_database()
        redis = Redis().start()
        running.callback(redis.stop)
        team = Team(folder, url, redis.url, **DEFAULTS)
        running.callback(team.close)
        team.start_gateway()
        team.start_worker("--queues", "embed")
        yield Teamlore(team.client())


class Bm25:
    """SQLite's FTS5 with stemming, and stop words dropped from the query."""

    def store(self, corpus: Corpus) -> None:
        self.store_lines([(turn.id, turn.line) for turn in corpus.turns])

    def store_lines(self, rows: list[tuple[str, str]]) -> None:
        """Index pairs of an id and a text."""
        self._database = sqlite3.connect(":memory:")
        self._database.execute(
            "CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, line, tokenize=porter)"
        )
        self._database.executemany("INSERT INTO t VALUES (?, ?)", rows)

    def finish_storing(self) -> None:
        """It has no vectors."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        return self.search_lines(question.text, limit)

    def search_lines(self, question: str, limit: int) -> list[str]:
        terms = set(re.findall(r"\w+", question.lower())) - STOP_WORDS
        if not terms:
            return []
        match = " OR ".join(f'"{term}"' for term in sorted(terms))
        rows = self._database.execute("SELECT id FROM t(?) ORDER BY rank LIMIT ?", (match, limit))
        return [turn_id for (turn_id,) in rows]


def peer_environment() -> dict[str, str]:
    # mem0 would have to download its own list of stop words.
    return os.environ | {"STOP_WORDS": " ".join(STOP_WORDS)}
