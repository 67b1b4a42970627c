"""How long hooks take beside an empty Python, with 10,000 memories and a 50 MB transcript.

python -m benchmarks.hooks
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.ingest_scaling import write_transcript
from benchmarks.mcp_start import seconds_to_list_tools
from benchmarks.prose import Prose
from teamlore_cli.agents import claude_code
from teamlore_cli.setup import commands
from tests.support.machine import Machine, commit, new_checkout
from tests.support.transcripts import Claude

MEMORIES = 10_000
MEMORIES_THAT_CITE = 100
SOURCE_FILES = 500
MEGABYTES = 50
ROUNDS = 20
BASELINE = "python -c pass"
MCP_START = "mcp tools/list"
KNOWN_FAILURES = 100
_TEST_RUN = {"tool_name": "Bash", "tool_input": {"command": "make test 2>&1 | tail -40"}}
_TEST_LINES = "tests/test_cart.py::test_total PASSED\n" * 38
# Tool calls about which there is nothing to say, each with its event.
TOOL_CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "passed command": (
        "PostToolUse",
        _TEST_RUN | {"tool_response": {"stdout": f"{_TEST_LINES}38 passed", "stderr": ""}},
    ),
    "failed command": (
        "PostToolUseFailure",
        _TEST_RUN | {"error": f"Exit code 2\n{_TEST_LINES}E   KeyError: 'total'\n1 failed"},
    ),
    "edit": ("PostToolUse", {"tool_name": "Edit", "tool_input": {"file_path": "src/new.py"}}),
}


class Timing(NamedTuple):
    seconds: float
    # None where it is not measured.
    processor_seconds: float | None


def installed_hook(event: str) -> list[str]:
    """Return the hook's command as `teamlore setup` writes it and as the agent runs it."""
    return ["sh", "-c", commands.hook_commands(claude_code.AGENT)[event]]


def environment_of(machine: Machine) -> dict[str, str]:
    """Return the machine's environment, in which `teamlore` is the one beside this Python."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment: dict[str, str] = machine.environment()
    return environment | {"PATH": path}


def run_timed(
    machine: Machine, command: list[str], payload: dict[str, Any]
) -> tuple[Timing, bytes]:
    """Run a command until its output ends, and return its timing and its output."""
    environment = environment_of(machine)
    data = json.dumps(payload).encode()
    processor_before = processor_seconds_of_children()
    started = time.perf_counter()
    done = subprocess.run(command, input=data, env=environment, capture_output=True, check=True)
    seconds = time.perf_counter() - started
    return Timing(seconds, processor_seconds_of_children() - processor_before), done.stdout


def processor_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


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


def missing_module(number: int) -> str:
    return f"Exit code 2\nModuleNotFoundError: No module named 'package_{number}'"


def store_fixes(machine: Machine, app: Path, transcript: Path) -> None:
    log = Claude("fixes", cwd=str(app))
    for number in range(KNOWN_FAILURES):
        log.user("Run the tests.").bash("make test", missing_module(number), error=True)
        log.bash(f"pip install package_{number}").bash("make test", "ok").assistant("They pass.")
    machine.run("ingest", log.write(transcript), "--wait")


def time_tool_hooks(machine: Machine, payload: dict[str, Any]) -> dict[str, Timing]:
    timings = {}
    for name, (event, call) in TOOL_CALLS.items():
        timings[name], output = run_timed(machine, installed_hook(event), payload | call)
        assert not output
    return timings


def check_that_tool_hooks_speak(machine: Machine, payload: dict[str, Any]) -> None:
    """The installed command hides every failure, so silence alone would prove nothing."""
    failure = _TEST_RUN | {"error": missing_module(0)}
    _, output = run_timed(machine, installed_hook("PostToolUseFailure"), payload | failure)
    assert b"pip install package_0" in output


def count_turns(machine: Machine) -> int:
    session = {"scopeKey": "github.com/acme/api", "sessionId": "claude_code:c1"}
    return int(machine.client().call("session_status", session)["rawEventCount"])


def measure(machine: Machine, folder: Path) -> dict[str, list[Timing]]:
    """Return each round's timing, for the baseline, each hook and the MCP server."""
    app = new_checkout(folder / "api", "git@github.com:acme/api.git")
    commit(app, {f"src/module_{number}.py": f"# {number}\n" for number in range(SOURCE_FILES)})
    prose = Prose()
    store_memories(machine, app, prose)
    store_fixes(machine, app, folder / "fixes.jsonl")
    transcript = folder / "c1.jsonl"
    write_transcript(transcript, MEGABYTES, text_only=False)
    machine.hook("Stop", app, transcript_path=transcript)
    machine.run("wait")
    turns_before = count_turns(machine)

    payload = {"session_id": "c1", "cwd": str(app), "transcript_path": str(transcript)}
    timings: dict[str, list[Timing]] = {BASELINE: [], "Stop": [], "SessionStart": [], MCP_START: []}
    timings |= {name: [] for name in TOOL_CALLS}
    log = Claude(cwd=str(app))
    # So that its records' ids and times follow those in the transcript.
    log.count = 10**6
    # Without a parent, its first prompt would take the whole conversation back.
    log.last_uuid = json.loads(transcript.read_bytes().splitlines()[-1])["uuid"]
    for _ in range(ROUNDS):
        # Each hook is timed while no uploader runs.
        machine.uploaded()
        timing, briefing = run_timed(machine, installed_hook("SessionStart"), payload)
        assert b"[file unchanged]" in briefing
        assert b"was cached" not in briefing
        timings["SessionStart"].append(timing)

        machine.uploaded()
        seconds = seconds_to_list_tools(["teamlore"], environment_of(machine), app)
        timings[MCP_START].append(Timing(seconds, None))

        timing, _output = run_timed(machine, [sys.executable, "-c", "pass"], {})
        timings[BASELINE].append(timing)

        for name, timing in time_tool_hooks(machine, payload).items():
            timings[name].append(timing)

        reply = prose.sentences(8)
        with transcript.open("ab") as file:
            file.writelines(log.user(prose.sentences(2)).assistant(reply).lines())
        log.records.clear()
        stop_payload = payload | {"last_assistant_message": reply}
        timing, _output = run_timed(machine, installed_hook("Stop"), stop_payload)
        timings["Stop"].append(timing)

    # The installed command hides every failure, so check that it did its work.
    machine.uploaded()
    assert count_turns(machine) == turns_before + 2 * ROUNDS
    check_that_tool_hooks_speak(machine, payload)
    return timings


def column(values: list[float | None], baseline_values: list[float | None]) -> str:
    """Format the median of some seconds, and its ratio to the baseline's."""
    if None in values:
        return ""
    median = statistics.median(filter(None, values))
    ratio = median / statistics.median(filter(None, baseline_values))
    return f"{median * 1_000:>7.0f} ms{ratio:>6.1f}x"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder, "home"))
        try:
            timings = measure(machine, Path(folder))
        finally:
            machine.close()
    baseline = timings[BASELINE]
    print(f"{'':<16}{'Elapsed':>17}{'Processor':>17}")
    for name, rounds in timings.items():
        elapsed = column([run.seconds for run in rounds], [run.seconds for run in baseline])
        processor = column(
            [run.processor_seconds for run in rounds], [run.processor_seconds for run in baseline]
        )
        print(f"{name:<16}{elapsed}{processor}")


if __name__ == "__main__":
    main()
