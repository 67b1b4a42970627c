"""How many conversations arrive when 50 Stop hooks run at once on a busy machine.

python -m benchmarks.hook_burst
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.hooks import environment_of, installed_hook
from tests.support.machine import Machine, new_checkout
from tests.support.transcripts import Claude

HOOKS = 50
BUSY_PROCESSES_PER_CORE = 4


def finished_conversation(app: Path, session_id: str) -> bytes:
    """Write a transcript, and return its Stop hook's input."""
    log = Claude(session_id, cwd=str(app)).user(f"Task of {session_id}.").assistant("Done.")
    payload = {
        "session_id": session_id,
        "cwd": str(app),
        "transcript_path": str(log.write(app.parent / f"{session_id}.jsonl")),
        "last_assistant_message": "Done.",
    }
    return json.dumps(payload).encode()


def run_hooks(machine: Machine, payloads: list[bytes]) -> float:
    """Run a hook for each input, all at once, and return the seconds that the slowest took."""

    def run(payload: bytes) -> float:
        started = time.monotonic()
        environment = environment_of(machine)
        subprocess.run(installed_hook("Stop"), input=payload, env=environment, check=True)
        return time.monotonic() - started

    with ThreadPoolExecutor(len(payloads)) as pool:
        return max(pool.map(run, payloads))


def count_complete(machine: Machine, app: Path, session_ids: list[str]) -> int:
    client = machine.client()
    statuses = [
        client.call("session_status", cwd=str(app), sessionId=f"claude_code:{session_id}")
        for session_id in session_ids
    ]
    return sum(status["rawEventCount"] == 2 for status in statuses)


def measure(machine: Machine, app: Path) -> None:
    machine.run("status")
    session_ids = [f"c{number}" for number in range(HOOKS)]
    payloads = [finished_conversation(app, session_id) for session_id in session_ids]
    busy_count = BUSY_PROCESSES_PER_CORE * (os.cpu_count() or 1)
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy_count)]
    try:
        slowest = run_hooks(machine, payloads)
    finally:
        for process in busy:
            process.kill()
            process.wait()
    machine.uploaded()
    print(f"{count_complete(machine, app, session_ids)} of {HOOKS} conversations arrived.")
    print(f"The slowest hook took {slowest:.1f} s, beside {busy_count} busy processes.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder, "home"))
        try:
            measure(machine, new_checkout(Path(folder, "api"), "git@github.com:acme/api.git"))
        finally:
            machine.close()


if __name__ == "__main__":
    main()
