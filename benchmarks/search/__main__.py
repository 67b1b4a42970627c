"""Recall and speed on LoCoMo or LongMemEval, one scope for each conversation or question.

python -m benchmarks.search DATA [--systems ...] [--keep FOLDER] [--peer-python PYTHON]
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.search import datasets, scoring, systems
from teamlore.common.tokens import STOP_WORDS

OURS = ("embedded", "one-session", "sqlite", "postgresql")
PEERS = ("mem0", "mempalace")


def as_one_session(corpus: datasets.Corpus) -> datasets.Corpus:
    """For the rate of long uploads. Its turns keep their sessions for scoring."""
    return replace(corpus, is_one_upload=True)


def measure(name: str, options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    corpora = itertools.islice(datasets.read(options.data), options.first)
    if name == "one-session":
        corpora = map(as_one_session, corpora)
    if name == "bm25":
        return scoring.run(systems.Bm25(), corpora)
    if name in PEERS:
        command = [
            options.peer_python,
            "-m",
            "benchmarks.search.peers",
            name,
            options.data,
            scratch,
        ]
        limit = [str(options.first)] if options.first else []
        # mem0's own list is a download away.
        environment = os.environ | {"STOP_WORDS": " ".join(STOP_WORDS)}
        done = subprocess.run(
            [*command, *limit], check=True, stdout=subprocess.PIPE, env=environment
        )
        return json.loads(done.stdout.splitlines()[-1])
    folder = options.keep.absolute() / name if options.keep else scratch
    with (
        systems.embedded(folder)
        if name in ("embedded", "one-session")
        else systems.embedding_only(folder, on_postgresql=name == "postgresql")
    ) as system:
        return scoring.run(system, corpora)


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
        if not number:
            print(" " * 11 + "".join(f"{label:>11}" for label in figures))
        print(f"{name:<11}" + "".join(f"{value:>11.1f}" for value in figures.values()), flush=True)


if __name__ == "__main__":
    main()
