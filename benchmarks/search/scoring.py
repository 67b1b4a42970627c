"""Run one system over corpora, and sum up how it did. Standard library only."""

import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from benchmarks.search.datasets import Corpus, Question

# How many turns are asked for: to score the answer, and to time it.
RESULTS = 30
TIMED_RESULTS = 10
# How far down a session or a turn may be, to count as found.
SESSIONS_SCORED = 5
TURNS_SCORED = 10


class System(Protocol):
    def store(self, corpus: Corpus) -> None:
        """Return once the turns can be found by their words."""

    def finish_storing(self) -> None:
        """Return once they all have vectors too."""

    def search(self, corpus: Corpus, question: Question, limit: int) -> list[str]:
        """Return the ids of the best turns."""


@dataclass(frozen=True)
class Answer:
    """How a system did on one question."""

    has_any_session: bool
    has_all_sessions: bool
    # The share of the answering turns that was found. None if no turn is labelled.
    recall: float | None
    seconds: float


def run(system: System, corpora: Iterable[Corpus]) -> dict[str, float]:
    """Store each corpus and ask its questions. Return the figures by their column headings."""
    answers: list[Answer] = []
    turn_count = 0
    seconds_until_stored = 0.0
    seconds_until_embedded = 0.0
    for corpus in corpora:
        started = time.perf_counter()
        system.store(corpus)
        seconds_until_stored += time.perf_counter() - started
        system.finish_storing()
        seconds_until_embedded += time.perf_counter() - started
        turn_count += len(corpus.turns)
        session_of = {turn.id: turn.session for turn in corpus.turns}
        answers += [_ask(system, corpus, question, session_of) for question in corpus.questions]

    recalls = [answer.recall for answer in answers if answer.recall is not None]
    return {
        "questions": len(answers),
        "any@5": _percentage([answer.has_any_session for answer in answers]),
        "all@5": _percentage([answer.has_all_sessions for answer in answers]),
        "recall@10": _percentage(recalls),
        "query ms": 1_000 * statistics.median(answer.seconds for answer in answers),
        "stored/s": turn_count / seconds_until_stored,
        "embedded/s": turn_count / seconds_until_embedded,
    }


def seconds_to_answer(system: System, corpus: Corpus, question: Question) -> float:
    started = time.perf_counter()
    system.search(corpus, question, TIMED_RESULTS)
    return time.perf_counter() - started


def _ask(system: System, corpus: Corpus, question: Question, session_of: dict[str, str]) -> Answer:
    seconds = seconds_to_answer(system, corpus, question)
    turn_ids = system.search(corpus, question, RESULTS)
    distinct_sessions = list(dict.fromkeys(session_of[turn_id] for turn_id in turn_ids))
    best_sessions = set(distinct_sessions[:SESSIONS_SCORED])
    recall = None
    if question.turns:
        recall = len(question.turns.intersection(turn_ids[:TURNS_SCORED])) / len(question.turns)
    return Answer(
        has_any_session=not question.sessions.isdisjoint(best_sessions),
        has_all_sessions=question.sessions.issubset(best_sessions),
        recall=recall,
        seconds=seconds,
    )


def _percentage(shares: Sequence[float]) -> float:
    return 100 * statistics.mean(shares) if shares else 0
