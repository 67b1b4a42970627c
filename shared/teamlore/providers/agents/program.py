"""Run an agent's program in an empty folder, and leave none of its processes behind."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from teamlore.common.agent_models import AgentModel, search_path
from teamlore.common.home import PREFIX
from teamlore.common.json_types import JsonObject
from teamlore.providers.agents.failures import cannot_run, not_installed
from teamlore.providers.failures import timed_out

_OUR_PREFIXES = (PREFIX, "CONTEXTFORGE_")
# A gateway that a hook started has these from that conversation, which the call is no part of.
_CONVERSATION_VARIABLES = frozenset(
    {
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PROJECT_DIR",
        "CODEX_THREAD_ID",
    }
)
# Kills its own process group when its input ends, which happens even if this worker is killed.
_GUARD = ("/bin/sh", "-c", "read -r line; kill -s KILL 0")


class Question(NamedTuple):
    instructions: str
    prompt: str
    # The JSON Schema of the reply.
    schema: JsonObject | None


class Output(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: str

    def events(self) -> list[JsonObject]:
        """Read the lines that are JSON objects. A wrapper script may print others."""
        events = []
        for line in self.stdout.splitlines():
            if line.startswith(b"{"):
                with contextlib.suppress(ValueError):
                    events.append(json.loads(line))
        return events

    def complaint(self) -> str:
        """Say why the program ended, as far as it told."""
        return self.stderr.strip() or f"It exited with status {self.exit_code}."


@dataclass(frozen=True)
class Program:
    """An agent's program, for one request. All of its runs share one deadline."""

    agent: AgentModel
    path: str
    environment: dict[str, str]
    # A temporary folder. The program runs in an empty one inside it.
    folder: Path
    # By the monotonic clock.
    deadline: float

    def write_file(self, name: str, text: str) -> str:
        """Write a file that an option can name, and return its path."""
        path = self.folder / name
        path.write_text(text, encoding="utf-8")
        return str(path)

    def run(
        self, arguments: Sequence[str], stdin: str = "", variables: Mapping[str, str] | None = None
    ) -> Output:
        """Run the program to its end. Raises `ProviderFailure` at the deadline."""
        working_folder = tempfile.mkdtemp(dir=self.folder)
        # Pipes would stay open for as long as any child of the program lives. These files have
        # no names, so a crash leaves no conversation's text on the disk.
        with (
            tempfile.TemporaryFile() as input_file,
            tempfile.TemporaryFile() as output_file,
            tempfile.TemporaryFile() as error_file,
        ):
            input_file.write(stdin.encode())
            input_file.seek(0)
            with _process_group() as group_id:
                try:
                    finished = subprocess.run(
                        [self.path, *arguments],
                        cwd=working_folder,
                        env={**self.environment, **(variables or {}), "PWD": working_folder},
                        stdin=input_file,
                        stdout=output_file,
                        stderr=error_file,
                        process_group=group_id,
                        timeout=self.deadline - time.monotonic(),
                        check=False,
                    )
                except subprocess.TimeoutExpired:
                    raise timed_out() from None
            output_file.seek(0)
            error_file.seek(0)
            stderr = error_file.read().decode(errors="replace")
            return Output(finished.returncode, output_file.read(), stderr)


@contextlib.contextmanager
def open_program(agent: AgentModel, agent_path: str | None, seconds: float) -> Iterator[Program]:
    """Find the agent's program, and give it a folder and so many seconds."""
    environment = _owners_environment() | {"PATH": search_path(agent_path)}
    path = shutil.which(agent.program, path=environment["PATH"])
    if path is None:
        raise not_installed(agent)
    deadline = time.monotonic() + seconds
    try:
        with tempfile.TemporaryDirectory(prefix="teamlore-", ignore_cleanup_errors=True) as folder:
            yield Program(agent, str(Path(path).absolute()), environment, Path(folder), deadline)
    except OSError as error:
        raise cannot_run(agent, str(error)) from None


def _owners_environment() -> dict[str, str]:
    # An agent's settings can name any variable as its key, so the others are all passed on.
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_OUR_PREFIXES) and name not in _CONVERSATION_VARIABLES
    }


@contextlib.contextmanager
def _process_group() -> Iterator[int]:
    """Yield the id of a new process group, whose members are all killed at the end."""
    with subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0, env={}) as guard:
        try:
            yield guard.pid
        finally:
            # macOS refuses to signal a group whose members have all ended.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(guard.pid, signal.SIGKILL)
