"""Recall and speed on LoCoMo or LongMemEval, one scope for each conversation or question.

python -m benchmarks.search DATA [--systems ...] [--keep FOLDER] [--peer-python PYTHON]
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from benchmarks.search import datasets, scoring, systems

OURS = ("embedded", "one-session", "sqlite", "postgresql")
PEERS = ("mem0", "mempalace")
COLUMN = 11


def as_one_session(corpus: datasets.Corpus) -> datasets.Corpus:
    """Upload a corpus at once, to time long uploads. Turns keep their sessions for scoring."""
    return replace(corpus, is_one_upload=True)


def measure(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    if name in PEERS:
        return measure_peer(name, options, scratch)
    corpora = itertools.islice(datasets.read(options.data), options.first)
    if name == "bm25":
        return scoring.run(systems.Bm25(), corpora)
    if name == "one-session":
        corpora = map(as_one_session, corpora)

    folder = options.keep.absolute() / name if options.keep else scratch
    if name in ("embedded", "one-session"):
        running = systems.embedded(folder)
    else:
        running = systems.embedding_only(folder, on_postgresql=name == "postgresql")
    with running as system:
        return scoring.run(system, corpora)


def measure_peer(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    """Run a peer in its own Python. The last line that it prints holds its figures."""
    command = [options.peer_python, "-m", "benchmarks.search.peers", name, options.data, scratch]
    if options.first:
        command.append(str(options.first))
    environment = systems.peer_environment()
    finished = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment)
    return json.loads(finished.stdout.splitlines()[-1])


def print_row(label: str, cells: Iterable[str]) -> None:
    print(label.ljust(COLUMN) + "".join(cell.rjust(COLUMN) for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--systems", nargs="+", choices=[*OURS, "bm25", *PEERS], default=["embedded", "bm25"]
    )
    parser.add_argument("--first", type=int, help="only so many conversations or questions")
    parser.add_argument("--keep", type=Path, help="keep SQLite stores here, so a run can resume")
    parser.add_argument("--peer-python", default="python", help="has mem0ai, mempalace, fastembed")
    options = parser.parse_args()
    for number, name in enumerate(options.systems):
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(name, options, Path(scratch))
        if number == 0:
            print_row("", figures.keys())
        print_row(name, [f"{value:.1f}" for value in figures.values()])


if __name__ == "__main__":
    main()
