"""Run one system over corpora, and sum up how it did. Standard library only."""

import statistics
import time
from collections.abc import Iterable
from typing import Protocol

from benchmarks.search.datasets import Corpus, Question

RESULTS = 30
TIMED_RESULTS = 10


class System(Protocol):
    def store(self, corpus: Corpus) -> None:
        """Return once the turns can be found by their words."""

    def finish_storing(self) -> None:
        """Return once they all have vectors too."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        """The ids of the best turns."""


def run(system: System, corpora: Iterable[Corpus]) -> dict[str, float]:
    marks: list[tuple[bool, bool]] = []
    recalls, query_seconds = [], []
    turns = stored = embedded = 0.0
    for corpus in corpora:
        started = time.perf_counter()
        system.store(corpus)
        stored += time.perf_counter() - started
        system.finish_storing()
        embedded += time.perf_counter() - started
        turns += len(corpus.turns)
        session_of = {turn.id: turn.session for turn in corpus.turns}
        for question in corpus.questions:
            started = time.perf_counter()
            system.search(corpus, question, TIMED_RESULTS)
            query_seconds.append(time.perf_counter() - started)
            found = system.search(corpus, question, RESULTS)
            first_five = set([*dict.fromkeys(session_of[turn] for turn in found)][:5])
            marks.append((bool(question.sessions & first_five), question.sessions <= first_five))
            if question.turns:
                recalls.append(len(question.turns.intersection(found[:10])) / len(question.turns))
    return {
        "questions": len(marks),
        "any@5": 100 * statistics.mean(mark[0] for mark in marks),
        "all@5": 100 * statistics.mean(mark[1] for mark in marks),
        "recall@10": 100 * statistics.mean(recalls or [0]),
        "query ms": 1_000 * statistics.median(query_seconds),
        "stored/s": turns / stored,
        "embedded/s": turns / embedded,
    }
