"""How long a first `teamlore ingest --wait` takes on a laptop, beside another revision.

python -m benchmarks.backfill TRANSCRIPTS REVISION [--rounds 3] [--to-the-end]

Each run has a new home, no gateway and the default settings. The embedding model is downloaded
beforehand. Both revisions are watched from outside, through their output and their SQLite file.
"""

import argparse
import compileall
import contextlib
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from teamlore.search.local_embedder import LocalEmbedder
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support.machine import Machine

CHECKOUT = Path(__file__).parents[1]
SOURCE_FOLDERS = ("shared", "services", "workers")
PACKAGES = ("teamlore", "teamlore_cli", "teamlore_gateway", "teamlore_workers")
REPO = "github.com/acme/backfill"
POLL_SECONDS = 0.05

COUNT_UNDISTILLED = "SELECT count(*) FROM sessions WHERE distilled_seq < last_seq"
LAST_PROMPT = """
    SELECT content FROM events WHERE role = 'user' AND length(content) > 100
    ORDER BY id DESC LIMIT 1
"""
LAST_CHECKPOINT_OF_NEWEST = """
    SELECT max(created_at) FROM checkpoints
    WHERE session_id = (SELECT id FROM sessions ORDER BY last_event_at DESC LIMIT 1)
"""
LAST_JOB_OF_KIND = "SELECT max(finished_at) FROM jobs WHERE kind = ?"


class Run(NamedTuple):
    turns: int
    # By milestone: the seconds from the start of the command.
    seconds: dict[str, float]


class Laptop(Machine):
    """A new user's machine, whose processes all load the code under `root`."""

    def __init__(self, folder: Path, root: Path) -> None:
        super().__init__(folder, embedding_model=None)
        self.root = root

    def environment(self, **settings: Any) -> dict[str, str]:
        path = os.pathsep.join(str(self.root / name) for name in SOURCE_FOLDERS)
        environment: dict[str, str] = super().environment(**settings)
        return environment | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}

    def check_what_is_loaded(self) -> None:
        for package in PACKAGES:
            command = [sys.executable, "-P", "-c", f"import {package}; print({package}.__file__)"]
            file = subprocess.check_output(command, env=self.environment(), text=True)
            assert Path(file).is_relative_to(self.root), file
        # A gateway names its build after the time of this file.
        installed_at = (self.root / "shared/teamlore/version.py").stat().st_mtime_ns
        assert self.address()["build"].endswith(f"+{installed_at}")

    def query(self, sql: str, *parameters: str) -> Any:
        uri = f"{(self.home / 'teamlore.db').as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(sql, parameters).fetchone()[0]

    def timestamp(self, sql: str, *parameters: str) -> float | None:
        moment = self.query(sql, *parameters)
        if moment is None:
            return None
        return datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()


def unpack(revision: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", revision, *SOURCE_FOLDERS], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def find_last_prompt(laptop: Laptop) -> None:
    """Search by keyword for words of the prompt that was stored last."""
    words = re.findall(r"\b[a-z]{5,}\b", laptop.query(LAST_PROMPT))[:8]
    search = {"scopeKey": REPO, "query": " ".join(words), "mode": "keyword", "types": ["evidence"]}
    assert laptop.client().call("search", search), words


def backfill(laptop: Laptop, transcripts: Path, *, to_the_end: bool) -> Run:
    started = time.time()
    ingest = laptop.start("ingest", transcripts, "--repo", REPO, "--wait")
    # The summary is printed once everything is stored.
    assert ingest.stdout.readline(), ingest.stderr.read()
    times: dict[str, float | None] = {"Stored": time.time()}
    while laptop.query(COUNT_UNDISTILLED):
        time.sleep(POLL_SECONDS)
    find_last_prompt(laptop)
    times["Distilled, and found by keyword"] = time.time()
    times["Newest conversation distilled"] = laptop.timestamp(LAST_CHECKPOINT_OF_NEWEST)

    if to_the_end:
        _output, errors = ingest.communicate()
        assert ingest.returncode == 0, errors
        times["Lessons done"] = laptop.timestamp(LAST_JOB_OF_KIND, "learn")
        times["Vectors done"] = laptop.timestamp(LAST_JOB_OF_KIND, "embed")
    laptop.check_what_is_loaded()
    seconds = {name: moment - started for name, moment in times.items() if moment}
    return Run(laptop.query("SELECT count(*) FROM events"), seconds)


def measure(root: Path, transcripts: Path, *, to_the_end: bool) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        laptop = Laptop(Path(folder), root)
        try:
            return backfill(laptop, transcripts, to_the_end=to_the_end)
        finally:
            laptop.close()


def print_table(revision: str, theirs: list[Run], ours: list[Run]) -> None:
    print(f"{'':<34}{revision:>10}{'Now':>10}{'Ratio':>8}")
    print(f"{'Turns':<34}{theirs[0].turns:>10,}{ours[0].turns:>10,}")
    for name in ours[0].seconds:
        now = statistics.median(run.seconds[name] for run in ours)
        if name in theirs[0].seconds:
            before = statistics.median(run.seconds[name] for run in theirs)
            print(f"{name:<34}{before:>8.1f} s{now:>8.1f} s{now / before:>8.2f}")
        else:
            print(f"{name:<34}{'':>10}{now:>8.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("revision")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--to-the-end", action="store_true", help="wait for lessons and vectors")
    options = parser.parse_args()
    transcripts = options.transcripts.absolute()

    LocalEmbedder(DEFAULT_EMBEDDING_MODEL).start_loading().result()
    with tempfile.TemporaryDirectory() as folder:
        other = unpack(options.revision, Path(folder, "revision"))
        runs: dict[Path, list[Run]] = {other: [], CHECKOUT: []}
        for root in runs:
            for name in SOURCE_FOLDERS:
                # An installation has its bytecode.
                compileall.compile_dir(root / name, quiet=1)
        for _ in range(options.rounds):
            for root, runs_of_root in runs.items():
                runs_of_root.append(measure(root, transcripts, to_the_end=options.to_the_end))
    print_table(options.revision, runs[other], runs[CHECKOUT])


if __name__ == "__main__":
    main()
