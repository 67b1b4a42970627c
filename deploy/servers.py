"""Private Redis and PostgreSQL servers on free loopback ports, from the programs on the PATH."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Self

import psycopg

Process = subprocess.Popen[bytes]

_START_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.05
_MAX_POSTGRES_CONNECTIONS = 300
# The option that keeps PostgreSQL from syncing to disk.
_NO_FSYNC = "-F"


class CannotStart(Exception):
    pass


class MissingProgram(CannotStart):
    pass


def find_program(name: str) -> str:
    """Return the path of an installed program, or raise `MissingProgram`."""
    if path := shutil.which(name):
        return path
    # Debian keeps PostgreSQL's programs off the PATH, in a folder for each version.
    if debian_paths := list(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")):
        return str(max(debian_paths))
    raise MissingProgram(f"{name} is not installed")


def free_port() -> int:
    """Find an unused port, by binding to port 0 and letting the system choose."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        _, port = probe.getsockname()
        return int(port)


def accepts(port: int) -> bool:
    """Tell whether a server accepts connections on this loopback port."""
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return False
    return True


def wait_until(ready: Callable[[], bool], process: Process, name: str) -> None:
    """Wait for a process to be ready. Raises `CannotStart` if it ends first or takes too long."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise CannotStart(f"{name} did not start")
        time.sleep(_POLL_SECONDS)


class Redis:
    """A Redis server that saves nothing. It keeps its port when it is started again.

    With `own_session`, a Ctrl-C in the terminal does not reach it.
    """

    def __init__(
        self, password: str = "", *, log: IO[bytes] | None = None, own_session: bool = False
    ) -> None:
        self._program = find_program("redis-server")
        self._password = password
        self._log = log
        self._own_session = own_session
        self.port = free_port()
        login = f":{password}@" if password else ""
        self.url = f"redis://{login}127.0.0.1:{self.port}/0"

    def start(self) -> Self:
        # The configuration goes to standard input, so that the password is on no command line.
        config = f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass "{self._password}"\n'
        self.process = subprocess.Popen(
            [self._program, "-"],
            stdin=subprocess.PIPE,
            stdout=self._log or subprocess.DEVNULL,
            stderr=self._log,
            start_new_session=self._own_session,
        )
        assert self.process.stdin
        with self.process.stdin as stdin:
            stdin.write(config.encode())
        wait_until(lambda: accepts(self.port), self.process, "Redis")
        return self

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Postgres:
    """A PostgreSQL server with its data in `folder`. `options` go to the program `postgres`.

    With `own_session`, a Ctrl-C in the terminal does not reach it.
    """

    def __init__(
        self,
        folder: Path,
        password: str = "",
        *options: str,
        log: IO[bytes] | None = None,
        own_session: bool = False,
    ) -> None:
        self._program = find_program("postgres")
        self._password = password
        self._options = options
        self._log = log
        self._own_session = own_session
        # PostgreSQL refuses to run as root, so root runs it as the user "nobody".
        self._run_as = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.folder = folder
        self.port = free_port()

        folder.mkdir(mode=0o700, exist_ok=True)
        if self._run_as:
            os.chown(folder, self._run_as.pw_uid, self._run_as.pw_gid)
        if not (folder / "data").exists():
            self._create_data_folder()

    def start(self) -> Self:
        command = [
            self._program,
            # The data folder, relative to `self.folder`.
            "-Ddata",
            "--listen_addresses=127.0.0.1",
            f"--port={self.port}",
            # Empty, so that it listens on TCP only.
            "--unix_socket_directories=",
            f"--max_connections={_MAX_POSTGRES_CONNECTIONS}",
            *self._options,
        ]
        self.process = self._spawn(command)
        wait_until(self._accepts_logins, self.process, "PostgreSQL")
        return self

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        """Stop the server: at once by default, as in a crash, or cleanly with SIGINT."""
        self.process.send_signal(how)
        self.process.wait()

    def url(self, database: str = "postgres") -> str:
        login = f"teamlore:{self._password}" if self._password else "teamlore"
        return f"postgresql://{login}@127.0.0.1:{self.port}/{database}"

    def _create_data_folder(self) -> None:
        password_file = self.folder / "password"
        command = [
            find_program("initdb"),
            "--pgdata=data",
            "--username=teamlore",
            "--encoding=UTF8",
            "--no-locale",
        ]
        if _NO_FSYNC in self._options:
            command.append("--no-sync")
        if self._password:
            password_file.write_text(self._password)
            command += ["--auth=scram-sha-256", f"--pwfile={password_file.name}"]
        else:
            command.append("--auth=trust")

        exit_code = self._spawn(command).wait()
        password_file.unlink(missing_ok=True)
        if exit_code != 0:
            raise CannotStart(f"initdb could not make a database in {self.folder}")

    def _spawn(self, command: list[str]) -> Process:
        return subprocess.Popen(
            command,
            cwd=self.folder,
            stdout=self._log or subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=self._own_session,
            user=self._run_as.pw_uid if self._run_as else None,
            group=self._run_as.pw_gid if self._run_as else None,
        )

    def _accepts_logins(self) -> bool:
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True
