"""Does ingest keep flat memory and linear time as a transcript grows tenfold? Linux only.

python -m benchmarks.ingest_scaling [--megabytes 20 200] [--text-only]
"""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

from benchmarks.prose import Prose
from tests.support.machine import Machine
from tests.support.transcripts import Claude


def write_transcript(path: Path, megabytes: int, text_only: bool) -> None:
    """Most of a real transcript is tool output, which is read and dropped."""
    log = Claude()
    prose = Prose()
    output = prose.sentences(60)
    with path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            log.user(prose.sentences(3))
            if not text_only:
                log.tool("Read", {"file_path": "/srv/api/app.py"}, output, details={"file": output})
                log.edit(f"src/module_{log.count % 500}.py").bash("pytest -q", output)
            log.assistant(prose.sentences(8))
            file.writelines(log.lines())
            log.records.clear()


def peak_megabytes(pid: int) -> float:
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(peak[1]) / 1024 if peak else 0


def measure(megabytes: int, text_only: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder)
        path = Path(folder, "transcript.jsonl")
        write_transcript(path, megabytes, text_only)
        try:
            client = machine.client()
            started = time.monotonic()
            ingest = machine.start("ingest", path, "--repo", "bench", log=Path(os.devnull))
            # Polled, because a child's rusage also counts the memory of the parent it forked from.
            ingest_peak = 0.0
            while ingest.poll() is None:
                ingest_peak = max(ingest_peak, peak_megabytes(ingest.pid))
                time.sleep(0.05)
            assert ingest.returncode == 0
            stored = time.monotonic()
            while machine.start("wait", "--timeout", 200, log=Path(os.devnull)).wait():
                pass
            return {
                "turns": client.call("db_info")["tables"]["rawEvents"],
                "stored s": stored - started,
                "distilled s": time.monotonic() - started,
                "ingest MB": ingest_peak,
                "gateway MB": peak_megabytes(machine.address()["pid"]),
            }
        finally:
            machine.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs=2, default=[20, 200])
    parser.add_argument("--text-only", action="store_true", help="no tool calls: the worst case")
    options = parser.parse_args()
    small, large = (measure(size, options.text_only) for size in options.megabytes)
    print("{:<12}{:>7} MB{:>7} MB{:>8}".format("", *options.megabytes, "ratio"))
    for name in small:
        print(
            f"{name:<12}{small[name]:>10.1f}{large[name]:>10.1f}{large[name] / small[name]:>8.2f}"
        )


if __name__ == "__main__":
    main()
