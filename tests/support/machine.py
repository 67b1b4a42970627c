"""A user's machine: real `teamlore` processes in a throw-away home."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

from teamlore import Client
from teamlore.local.embedded import EmbeddedGateway
from tests.support.forking import Fork
from tests.support.services import accepts, eventually, free_port

ADMIN_TOKEN = "admin-token-for-tests"
# Read before any test moves HOME, so that the embedding model is downloaded once.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")


class Machine:
    """With `forks`, commands start sooner but share memory, which a benchmark must not allow."""

    def __init__(
        self, folder, program=(sys.executable, "-m", "teamlore_cli"), *, forks=False, **settings
    ):
        self.forks = forks
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / ".teamlore"
        self.program = list(program)
        self.settings = {"embedding_model": "none", **settings}
        self.processes = []

    def environment(self, **settings):
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TEAMLORE_", "CODEX_", "CLAUDE_", "COLUMNS"))
        }
        for name, value in (self.settings | settings).items():
            if value is not None:
                environment[f"TEAMLORE_{name.upper()}"] = str(value)
        return environment | {"HOME": str(self.folder), "HF_HOME": MODEL_CACHE}

    def start_embedded_gateway(self):
        """Start it as the first command would, but sooner. For tests that are not about that."""
        log = self.home / "gateway.log"
        with EmbeddedGateway(self.home).exclusive():
            server = Fork(["serve", "--background"], self.environment(), self.home, log, log)
            address = self.home / "gateway.json"
            eventually(lambda: address.exists() or server.poll() is not None, what="the gateway")
        assert server.poll() is None, log.read_text()
        return self

    def start(self, *arguments, cwd=None, log=None, stdin=None, **settings):
        """Start a command. Its output goes to the file `log`, or else to `communicate`."""
        environment = self.environment(**settings)
        folder = cwd or self.folder
        if self.forks and stdin is None:
            process = self._fork(arguments, environment, folder, log)
        else:
            process = self._spawn(arguments, environment, folder, log, stdin)
        self.processes.append(process)
        return process

    def _fork(self, arguments, environment, folder, log):
        if log:
            return Fork(arguments, environment, folder, log, log)
        outputs = Path(tempfile.mkdtemp(prefix="output-", dir=self.folder))
        return Fork(arguments, environment, folder, outputs / "stdout", outputs / "stderr")

    def _spawn(self, arguments, environment, folder, log, stdin):
        with contextlib.ExitStack() as stack:
            output = stack.enter_context(log.open("a")) if log else subprocess.PIPE
            return subprocess.Popen(
                [*self.program, *map(str, arguments)],
                env=environment,
                cwd=folder,
                stdin=stdin or subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                text=True,
            )

    def run(self, *arguments, exit_code=0, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=240)
        assert process.returncode == exit_code, stdout + stderr
        return subprocess.CompletedProcess(arguments, exit_code, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def hook(self, event, checkout, *options, settings=None, **given):
        """Call a hook as an agent does, and return the context that it adds."""
        given = {"session_id": "c1", "cwd": checkout, "hook_event_name": event, **given}
        process = self.start("hook", event, *options, stdin=subprocess.PIPE, **settings or {})
        stdout, stderr = process.communicate(json.dumps(given, default=str), timeout=60)
        assert (process.returncode, stderr) == (0, "")
        return stdout and json.loads(stdout)["hookSpecificOutput"]["additionalContext"]

    def uploaded(self):
        """Wait until the hooks' uploader has left."""

        def has_left(spool):
            if [*spool.glob("notes/*.json"), *spool.glob("outbox/*.json")]:
                return False
            with contextlib.suppress(BlockingIOError), (spool / "uploader.lock").open("a") as lock:
                # Shared, or a hook would take this for the uploader, and start none.
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return True

        eventually(lambda: all(map(has_left, self.home.glob("spool/*"))), what="the uploader")

    def notes_finished(self):
        """Wait until the processes that hooks left behind have completed their notes."""
        for path in self.home.glob("spool/*/notes.lock"):
            with FileLock(path, timeout=60):
                pass

    def on_disk(self):
        files = (path for path in self.home.rglob("*") if path.is_file())
        return b"".join(path.read_bytes() for path in files if "vectors" not in path.parts)

    def address(self):
        return json.loads((self.home / "gateway.json").read_text())

    def client(self):
        if "url" in self.settings:
            return Client(self.settings["url"], self.settings["token"])
        if not (self.home / "gateway.json").exists():
            self.run("status")
        return Client(self.address()["url"], self.address()["token"])

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                process.kill()
                process.wait()
        self.notes_finished()
        # An uploader leaves when its spool is gone.
        shutil.rmtree(self.home / "spool", ignore_errors=True)
        gateway = EmbeddedGateway(self.home)
        with gateway.exclusive():
            address = gateway.running()
            if address and self.forks:
                # A clean stop takes a second, and a test's home is thrown away anyway.
                os.kill(address.pid, signal.SIGKILL)
            gateway.stop()


class Team(Machine):
    """A machine that hosts a team's gateways and workers. Its commands call the first gateway."""

    def __init__(self, folder, database_url, redis_url, **settings):
        super().__init__(
            folder,
            database_url=database_url,
            redis_url=redis_url,
            admin_token=ADMIN_TOKEN,
            **settings,
        )
        self.log = self.folder / "servers.log"

    def start_server(self, *arguments, **settings):
        return self.start(*arguments, log=self.log, **settings)

    def start_gateway(self, port=None, **settings):
        port = port or free_port()
        process = self.start_server("serve", "--port", port, **settings)
        eventually(lambda: process.poll() is not None or accepts(port), what="the gateway")
        assert process.poll() is None, self.log.read_text()
        process.url = f"http://127.0.0.1:{port}"
        self.settings = {"url": process.url, "token": ADMIN_TOKEN} | self.settings
        return process

    def start_worker(self, *options, **settings):
        return self.start_server("worker", *options, **settings)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", "-C", str(folder), *identity, *arguments],
        check=True,
        capture_output=True,
        text=True,
    )
    return done.stdout.strip()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Change")
    return git(folder, "rev-parse", "HEAD")


def new_checkout(folder, remote=None, branch="main"):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "-b", branch)
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder
