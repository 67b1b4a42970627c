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

from benchmarks.ingest_scaling import peak_megabytes
from benchmarks.search import datasets, systems
from teamlore.search.chunking import chunks
from tests.support.machine import Machine

SIZES = (10_000, 100_000)
SESSION_ITEMS = 250


def real_text(path: Path) -> tuple[list[tuple[str, str]], list[str]]:
    """Distinct pieces of the haystacks' turns with their roles, and the questions."""
    roles, questions = {}, []
    for corpus in datasets.read(path):
        questions += (question.text for question in corpus.questions)
        for turn in corpus.turns if len(roles) < SIZES[-1] else []:
            roles |= dict.fromkeys(chunks(turn.text), turn.role)
    if len(roles) < SIZES[-1]:
        raise SystemExit(f"{path} holds only {len(roles):,} items.")
    return list(roles.items()), questions


def grow(
    folder: Path, items: list[tuple[str, str]], span: range, scopes: int, known: Path | None
) -> None:
    """In a batch that is then cancelled, so that no distilling goes on beside the searches."""
    with systems.embedding_only(folder, on_postgresql=False) as system:
        client = system.client
        batch = client.call("create_batch", budgetUsd=0)["id"]
        if known and not span.start:
            with contextlib.closing(sqlite3.connect(folder / ".teamlore/teamlore.db", 60)) as store:
                store.execute("ATTACH ? AS known", [str(known)])
                store.execute("INSERT INTO embeddings SELECT * FROM known.embeddings")
                store.commit()
        for start in span[::SESSION_ITEMS]:
            events = [
                {"role": role, "content": text} for text, role in items[start:][:SESSION_ITEMS]
            ]
            where = {"scopeKey": f"r{start // SESSION_ITEMS % scopes}", "sessionId": f"s{start}"}
            client.call("append_events", where, events=events, batchId=batch)
        client.call("cancel_batch", batchId=batch)
        system.finish_storing()


def measure(folder: Path, questions: list[str], scopes: int) -> dict[str, float]:
    with contextlib.closing(Machine(folder, **systems.DEFAULTS)) as machine:
        client, keys = machine.client(), [f"r{number}" for number in range(scopes)]
        machine.run("wait")
        used_vectors: list[bool] = []

        def seconds(key: str, query: str) -> float:
            started = time.perf_counter()
            hits = client.call("search", scopeKey=key, query=query, types=["evidence"])
            used_vectors.append(any(hit["retrieval"]["similarity"] for hit in hits))
            return time.perf_counter() - started

        first = sum(seconds(key, "a recipe for dinner") for key in keys)
        times = list(map(seconds, itertools.cycle(keys), questions))
        return {
            "median ms": 1_000 * statistics.median(times),
            "p95 ms": 1_000 * statistics.quantiles(times, n=20)[-1],
            "by vector %": 100 * statistics.mean(used_vectors),
            "first, s": first,
            "gateway MB": peak_megabytes(machine.address()["pid"]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--vectors-from", type=Path, help="a kept store that has embedded it")
    options = parser.parse_args()
    items, questions = real_text(options.data)
    for scopes in (1, 20):
        with tempfile.TemporaryDirectory() as folder:
            figures = []
            for start, end in itertools.pairwise((0, *SIZES)):
                grow(Path(folder), items, range(start, end), scopes, options.vectors_from)
                figures.append(measure(Path(folder), questions, scopes))
        small, large = figures
        print(f"{f'Scopes: {scopes}':<12}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>7}")
        for name, value in small.items():
            print(
                f"{name:<12}{value:>10.1f}{large[name]:>10.1f}{large[name] / value:>7.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
