"""Does search stay quick as real text grows from 10,000 to 100,000 items? Linux only.

python -m benchmarks.search.scaling LONGMEMEVAL [--vectors-from STORE.db]
"""

import argparse
import contextlib
import itertools
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.ingest_scaling import peak_megabytes
from benchmarks.search import datasets, systems
from teamlore.search.chunking import chunks
from tests.support.machine import Machine

SMALL = 10_000
LARGE = 100_000
SESSION_ITEMS = 250
SCOPE_COUNTS = (1, 20)


class Item(NamedTuple):
    text: str
    role: str


def real_text(path: Path) -> tuple[list[Item], list[str]]:
    """Return distinct pieces of the haystacks' turns, and the questions."""
    role_by_text = {}
    questions = []
    for corpus in datasets.read(path):
        questions += [question.text for question in corpus.questions]
        if len(role_by_text) >= LARGE:
            continue
        for turn in corpus.turns:
            for text in chunks(turn.text):
                role_by_text[text] = turn.role
    if len(role_by_text) < LARGE:
        raise SystemExit(f"{path} holds only {len(role_by_text):,} items.")
    return [Item(text, role) for text, role in role_by_text.items()], questions


def grow(
    folder: Path, items: list[Item], span: range, scope_count: int, vectors_from: Path | None
) -> None:
    """Store a span of the items, in sessions that are dealt out to the scopes in turn."""
    with systems.embedding_only(folder, on_postgresql=False) as system:
        client = system.client
        # The batch is cancelled afterwards, so that no distilling goes on beside the searches.
        batch_id = client.call("create_batch", budgetUsd=0)["id"]
        if vectors_from and span.start == 0:
            copy_vectors(vectors_from, folder / ".teamlore/teamlore.db")
        for start in span[::SESSION_ITEMS]:
            session_number = start // SESSION_ITEMS
            session_items = items[start : start + SESSION_ITEMS]
            client.call(
                "append_events",
                scopeKey=f"r{session_number % scope_count}",
                sessionId=f"s{start}",
                events=[{"role": item.role, "content": item.text} for item in session_items],
                batchId=batch_id,
            )
        client.call("cancel_batch", batchId=batch_id)
        system.finish_storing()


def copy_vectors(source: Path, target: Path) -> None:
    with contextlib.closing(sqlite3.connect(target, timeout=60)) as store:
        store.execute("ATTACH ? AS known", [str(source)])
        store.execute("INSERT INTO embeddings SELECT * FROM known.embeddings")
        store.commit()


def measure(folder: Path, questions: list[str], scope_count: int) -> dict[str, float]:
    with contextlib.closing(Machine(folder, **systems.DEFAULTS)) as machine:
        client = machine.client()
        keys = [f"r{number}" for number in range(scope_count)]
        machine.run("wait")
        used_vectors: list[bool] = []

        def time_search(key: str, query: str) -> float:
            started = time.perf_counter()
            hits = client.call("search", scopeKey=key, query=query, types=["evidence"])
            used_vectors.append(any(hit["retrieval"]["similarity"] for hit in hits))
            return time.perf_counter() - started

        # A scope's first search reads its catalog and fills the vector folder.
        first_seconds = sum(time_search(key, "a recipe for dinner") for key in keys)
        seconds = [time_search(key, query) for key, query in zip(itertools.cycle(keys), questions)]
        return {
            "median ms": 1_000 * statistics.median(seconds),
            "p95 ms": 1_000 * statistics.quantiles(seconds, n=20)[-1],
            "by vector %": 100 * statistics.mean(used_vectors),
            "first, s": first_seconds,
            "gateway MB": peak_megabytes(machine.address()["pid"]),
        }


def print_table(scope_count: int, small: dict[str, float], large: dict[str, float]) -> None:
    title = f"Scopes: {scope_count}"
    print(f"{title:<12}{SMALL:>10,}{LARGE:>10,}{'ratio':>7}")
    for name in small:
        ratio = large[name] / small[name]
        print(f"{name:<12}{small[name]:>10.1f}{large[name]:>10.1f}{ratio:>7.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors-from", type=Path, help="a kept store that has embedded it")
    options = parser.parse_args()
    items, questions = real_text(options.data)
    for scope_count in SCOPE_COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            grow(folder, items, range(SMALL), scope_count, options.vectors_from)
            small = measure(folder, questions, scope_count)
            grow(folder, items, range(SMALL, LARGE), scope_count, options.vectors_from)
            large = measure(folder, questions, scope_count)
        print_table(scope_count, small, large)


if __name__ == "__main__":
    main()
