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

from benchmarks.ingest_scaling import write_transcript
from benchmarks.prose import Prose
from tests.support.machine import Machine, commit, new_checkout
from tests.support.transcripts import Claude

MEMORIES, MEGABYTES, ROUNDS = 10_000, 50, 20
PROGRAM = str(Path(sys.executable).with_name("teamlore"))


def seconds(machine: Machine, command: list[str], given: dict[str, str]) -> tuple[float, bytes]:
    environment, data = machine.environment(), json.dumps(given).encode()
    started = time.perf_counter()
    done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
    return time.perf_counter() - started, done.stdout


def measure(machine: Machine, folder: Path) -> dict[str, list[float]]:
    app, path = new_checkout(folder / "api", "git@github.com:acme/api.git"), folder / "c1.jsonl"
    commit(app, {f"src/module_{number}.py": f"# {number}\n" for number in range(500)})
    client, prose = machine.client(), Prose()
    for number in range(MEMORIES):
        # The newest, which the briefing shows, cite files.
        cited = f" See src/module_{number % 500}.py." if number >= MEMORIES - 100 else ""
        where = {"cwd": str(app)} if cited else {"scopeKey": "github.com/acme/api"}
        client.call("remember", where, content=prose.sentences(1) + cited)
    write_transcript(path, MEGABYTES, text_only=False)
    given = {"session_id": "c1", "cwd": str(app), "transcript_path": str(path)}
    machine.hook("Stop", app, transcript_path=path)
    machine.run("wait")

    times: dict[str, list[float]] = {"python -c pass": [], "Stop": [], "SessionStart": []}
    log = Claude(cwd=str(app))
    log.count = 10**6
    for _ in range(ROUNDS):
        reply = prose.sentences(8)
        with path.open("ab") as file:
            file.writelines(log.user(prose.sentences(2)).assistant(reply).lines())
        log.records.clear()
        # Each is timed on a quiet machine, so Stop has to start an uploader every time.
        machine.uploaded()
        times["python -c pass"].append(seconds(machine, [sys.executable, "-c", "pass"], {})[0])
        took, printed = seconds(machine, [PROGRAM, "hook", "SessionStart"], given)
        assert b"[file unchanged]" in printed
        assert b"was cached" not in printed
        times["SessionStart"].append(took)
        said = given | {"last_assistant_message": reply}
        times["Stop"].append(seconds(machine, [PROGRAM, "hook", "Stop"], said)[0])
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder, "home"))
        try:
            medians = {k: statistics.median(v) for k, v in measure(machine, Path(folder)).items()}
        finally:
            machine.close()
    for name, median in medians.items():
        print(f"{name:<16}{median * 1_000:>6.0f} ms{median / medians['python -c pass']:>6.1f}x")


if __name__ == "__main__":
    main()
