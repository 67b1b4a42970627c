"""How long hooks take beside an empty Python, with 10,000 memories and a 50 MB transcript.

python -m benchmarks.hooks
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.ingest_scaling import write_transcript
from benchmarks.prose import Prose
from tests.support.machine import Machine, commit, new_checkout
from tests.support.transcripts import Claude

MEMORIES = 10_000
MEMORIES_THAT_CITE = 100
SOURCE_FILES = 500
MEGABYTES = 50
ROUNDS = 20
PROGRAM = str(Path(sys.executable).with_name("teamlore"))
BASELINE = "python -c pass"


class TimedRun(NamedTuple):
    seconds: float
    stdout: bytes


def run_timed(machine: Machine, command: list[str], payload: dict[str, str]) -> TimedRun:
    environment = machine.environment()
    data = json.dumps(payload).encode()
    started = time.perf_counter()
    done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
    return TimedRun(time.perf_counter() - started, done.stdout)


def store_memories(machine: Machine, app: Path, prose: Prose) -> None:
    client = machine.client()
    for number in range(MEMORIES):
        content = prose.sentences(1)
        # The newest, which the briefing shows, cite files.
        if number >= MEMORIES - MEMORIES_THAT_CITE:
            citation = f" See src/module_{number % SOURCE_FILES}.py."
            client.call("remember", cwd=str(app), content=content + citation)
        else:
            client.call("remember", scopeKey="github.com/acme/api", content=content)


def measure(machine: Machine, folder: Path) -> dict[str, list[float]]:
    """Return the seconds that each round took, for the baseline and for each hook."""
    app = new_checkout(folder / "api", "git@github.com:acme/api.git")
    commit(app, {f"src/module_{number}.py": f"# {number}\n" for number in range(SOURCE_FILES)})
    prose = Prose()
    store_memories(machine, app, prose)
    transcript = folder / "c1.jsonl"
    write_transcript(transcript, MEGABYTES, text_only=False)
    machine.hook("Stop", app, transcript_path=transcript)
    machine.run("wait")

    payload = {"session_id": "c1", "cwd": str(app), "transcript_path": str(transcript)}
    times: dict[str, list[float]] = {BASELINE: [], "Stop": [], "SessionStart": []}
    log = Claude(cwd=str(app))
    # So that its records' ids and times follow those in the transcript.
    log.count = 10**6
    for _ in range(ROUNDS):
        reply = prose.sentences(8)
        with transcript.open("ab") as file:
            file.writelines(log.user(prose.sentences(2)).assistant(reply).lines())
        log.records.clear()
        # Each is timed on a quiet machine, so Stop has to start an uploader every time.
        machine.uploaded()

        baseline = run_timed(machine, [sys.executable, "-c", "pass"], {})
        times[BASELINE].append(baseline.seconds)

        start = run_timed(machine, [PROGRAM, "hook", "SessionStart"], payload)
        assert b"[file unchanged]" in start.stdout
        assert b"was cached" not in start.stdout
        times["SessionStart"].append(start.seconds)

        stop_payload = payload | {"last_assistant_message": reply}
        stop = run_timed(machine, [PROGRAM, "hook", "Stop"], stop_payload)
        times["Stop"].append(stop.seconds)
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder, "home"))
        try:
            times = measure(machine, Path(folder))
        finally:
            machine.close()
    baseline = statistics.median(times[BASELINE])
    for name, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{name:<16}{median * 1_000:>6.0f} ms{median / baseline:>6.1f}x")


if __name__ == "__main__":
    main()
