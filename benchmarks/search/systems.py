"""teamlore over HTTP, and plain BM25."""

import contextlib
import itertools
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from benchmarks.search.datasets import Corpus, Question
from teamlore import Client
from teamlore.common.tokens import STOP_WORDS
from tests.support.machine import Machine, Team
from tests.support.services import Postgres, Redis

DEFAULTS = {"embedding_model": None}


class Teamlore:
    def __init__(self, client: Client) -> None:
        self.client = client

    def warmed_up(self) -> Self:
        """With its model loaded, as the peers are when their clocks start."""
        self.client.call("remember", scopeKey="warm-up", content="Hello.")
        self.finish_storing()
        self.client.call("search", scopeKey="warm-up", query="Hello.")
        return self

    def store(self, corpus: Corpus) -> None:
        uploads = itertools.groupby(corpus.turns, lambda turn: turn.session)
        for session, turns in [("all", corpus.turns)] if corpus.is_one_upload else uploads:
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
            self.client.call(
                "append_events", scopeKey=corpus.name, sessionId=session, events=events
            )

    def finish_storing(self) -> None:
        while True:
            state = self.client.call("status")["embeddings"]
            if state["reason"]:
                raise SystemExit(state["reason"])
            if not (missing := state["coverage"]["total"] - state["coverage"]["embedded"]):
                return
            time.sleep(min(max(missing / 300, 0.05), 2))

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        asked = {"scopeKey": corpus.name, "query": question.text, "types": ["evidence"]}
        when = question.asked_at and question.asked_at.isoformat()
        hits = self.client.call("search", asked, limit=limit, asOf=when)
        return [hit["evidence"]["id"] for hit in hits]


@contextlib.contextmanager
def embedded(folder: Path) -> Iterator[Teamlore]:
    with contextlib.closing(Machine(folder, **DEFAULTS)) as machine:
        yield Teamlore(machine.client()).warmed_up()


@contextlib.contextmanager
def embedding_only(folder: Path, *, on_postgresql: bool) -> Iterator[Teamlore]:
    """A team whose one worker only embeds. Distilling costs time and changes no turn's rank."""
    with contextlib.ExitStack() as running:
        url = f"sqlite:///{folder}/.teamlore/teamlore.db"
        if on_postgresql:
            running.callback((postgres := Postgres(durable=True).start()).remove)
            url = postgres.new_database()
        running.callback((redis := Redis().start()).stop)
        running.callback((team := Team(folder, url, redis.url, **DEFAULTS)).close)
        team.start_gateway()
        team.start_worker("--queues", "embed")
        yield Teamlore(team.client())


class Bm25:
    """SQLite's FTS5 with stemming, and stop words dropped from the query."""

    def store(self, corpus: Corpus) -> None:
        self._database = sqlite3.connect(":memory:")
        self._database.execute(
            "CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, line, tokenize=porter)"
        )
        rows = [(turn.id, turn.line) for turn in corpus.turns]
        self._database.executemany("INSERT INTO t VALUES (?, ?)", rows)

    def finish_storing(self) -> None:
        """It has no vectors."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        terms = set(re.findall(r"\w+", question.text.lower())) - STOP_WORDS
        match = " OR ".join(f'"{term}"' for term in sorted(terms)) or '""'
        found = self._database.execute("SELECT id FROM t(?) ORDER BY rank LIMIT ?", (match, limit))
        return [turn for (turn,) in found]
