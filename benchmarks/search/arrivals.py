"""Does search stay quick at 100,000 items while turns arrive, and while memories are edited?

python -m benchmarks.search.arrivals LONGMEMEVAL [--keep FOLDER]

Every timed search follows a write, which is the worst case. The writes are not timed. Stored texts
get random vectors, since an exact search takes as long whatever their values are.
"""

import argparse
import contextlib
import itertools
import logging
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import structlog
from sqlalchemy import select

from benchmarks.search.scaling import LARGE, SESSION_ITEMS, Item, real_text
from teamlore.search import embeddings
from teamlore.search.local_embedder import shared_embedder
from teamlore.search.models import IndexTotals
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.harness import Harness

DIMENSIONS = 384
VECTORS_AT_ONCE = 2_000
QUESTIONS = 100
TURNS_AT_ONCE = 2
SESSIONS_IN_USE = 20


def append(lore: Harness, session_number: int, items: Sequence[Item]) -> None:
    events = [{"role": item.role, "content": item.text} for item in items]
    lore.call("append_events", sessionId=f"s{session_number}", events=events)


def give_vectors(lore: Harness, random: np.random.Generator) -> None:
    """Store a random vector for each chunk that lacks one, as an embedding job would."""
    [scope_id] = lore.rows(select(IndexTotals.scope_id))
    while True:
        with lore.database.write() as tx:
            chunks = embeddings.pending(tx, DEFAULT_EMBEDDING_MODEL, scope_id, VECTORS_AT_ONCE)
            if not chunks:
                return
            vectors = {
                chunk.content_hash: random.standard_normal(DIMENSIONS, np.float32)
                for chunk in chunks
            }
            embeddings.save(tx, DEFAULT_EMBEDDING_MODEL, vectors)
            embeddings.advance(tx, DEFAULT_EMBEDDING_MODEL, chunks)


def fill(lore: Harness, items: Sequence[Item], random: np.random.Generator) -> None:
    stored = lore.call("status")["embeddings"]["coverage"]["total"]
    for start in range(stored, LARGE, SESSION_ITEMS):
        append(lore, start // SESSION_ITEMS, items[start : start + SESSION_ITEMS])
    give_vectors(lore, random)


def time_search(lore: Harness, question: str, mode: str) -> float:
    """Return the processor time of one search, in seconds."""
    started = time.process_time()
    lore.call("search", query=question, mode=mode, types=["memory", "evidence"])
    return time.process_time() - started


def measure(
    lore: Harness,
    mode: str,
    questions: Sequence[str],
    arriving: Iterator[Item],
    random: np.random.Generator,
) -> dict[str, list[float]]:
    """Ask each question in all three conditions in turn, so that they share the machine's noise."""
    seconds: dict[str, list[float]] = {"idle": [], "turns arrive": [], "memories change": []}
    for number, question in enumerate(questions):
        # Not timed, so that no condition is the first to read this question's postings.
        time_search(lore, question, mode)
        seconds["idle"].append(time_search(lore, question, mode))

        append(lore, number % SESSIONS_IN_USE, list(itertools.islice(arriving, TURNS_AT_ONCE)))
        give_vectors(lore, random)
        seconds["turns arrive"].append(time_search(lore, question, mode))

        lore.call("remember", key="edited", content=f"The last question was: {question}")
        give_vectors(lore, random)
        seconds["memories change"].append(time_search(lore, question, mode))
    return seconds


def p95(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=20)[-1]


def print_table(mode: str, seconds_by_condition: dict[str, list[float]]) -> None:
    print(f"{mode:<18}{'median ms':>10}{'p95 ms':>10}{'p95 / idle':>12}")
    idle_p95 = p95(seconds_by_condition["idle"])
    for condition, seconds in seconds_by_condition.items():
        median_ms = 1_000 * statistics.median(seconds)
        p95_ms = 1_000 * p95(seconds)
        ratio = p95(seconds) / idle_p95
        print(f"{condition:<18}{median_ms:>10.1f}{p95_ms:>10.1f}{ratio:>12.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the store here, to use it again")
    options = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    items, questions = real_text(options.data)
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        lore = Harness(home=options.keep or Path(scratch), embedding_model=DEFAULT_EMBEDDING_MODEL)
        with contextlib.closing(lore):
            fill(lore, items, random)
            # A hybrid search would go by words alone while the model loads.
            shared_embedder(DEFAULT_EMBEDDING_MODEL).start_loading().result()
            arriving = reversed(items)
            for mode in ("keyword", "hybrid"):
                print_table(mode, measure(lore, mode, questions[:QUESTIONS], arriving, random))
            state = lore.call("status")["embeddings"]
            if state["reason"] or state["coverage"]["embedded"] < LARGE:
                raise SystemExit(f"The hybrid searches lacked vectors: {state}")


if __name__ == "__main__":
    main()
