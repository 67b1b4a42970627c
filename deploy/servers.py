"""Private Redis and PostgreSQL servers on free loopback ports, from the programs on the PATH."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import psycopg


class CannotStart(Exception):
    pass


class MissingProgram(CannotStart):
    pass


def find_program(name: str) -> str:
    # Debian keeps PostgreSQL's programs off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)
    if found := shutil.which(name) or next(iter(debian), None):
        return str(found)
    raise MissingProgram(f"{name} is not installed")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def wait_until(ready: Callable[[], bool], process: "subprocess.Popen[bytes]", name: str) -> None:
    deadline = time.monotonic() + 120
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            raise CannotStart(f"{name} did not start")
        time.sleep(0.05)


class Redis:
    def __init__(self, password: str = "", **popen: Any) -> None:
        self._program, self._password = find_program("redis-server"), password
        self._popen: dict[str, Any] = {"stdout": subprocess.DEVNULL, **popen}
        self.port = free_port()
        self.url = f"redis://{password and f':{password}@'}127.0.0.1:{self.port}/0"

    def start(self) -> Self:
        # On standard input, so that the password is on no command line.
        config = f'bind 127.0.0.1\nport {self.port}\nsave ""\nrequirepass "{self._password}"\n'
        self.process = subprocess.Popen([self._program, "-"], stdin=subprocess.PIPE, **self._popen)
        assert self.process.stdin
        with self.process.stdin as given:
            given.write(config.encode())
        wait_until(lambda: accepts(self.port), self.process, "Redis")
        return self

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, folder: Path, password: str = "", *options: str, **popen: Any) -> None:
        self._program, self._password, self._options = find_program("postgres"), password, options
        self.folder, self.port = folder, free_port()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._popen: dict[str, Any] = {"cwd": folder, **quiet, **popen}
        folder.mkdir(mode=0o700, exist_ok=True)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._popen |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        if not (folder / "data").exists():
            self._create()

    def start(self) -> Self:
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300", *self._options]
        self.process = subprocess.Popen([self._program, "-D", "data", *options], **self._popen)
        wait_until(self._answers, self.process, "PostgreSQL")
        return self

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def url(self, database: str = "postgres") -> str:
        user = f"teamlore:{self._password}".rstrip(":")
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def _create(self) -> None:
        options = ["-D", "data", "-U", "teamlore", "-E", "UTF8", "--no-locale"]
        options += ["--no-sync"] * ("-F" in self._options)
        login = (
            ["-A", "scram-sha-256", "--pwfile", "password"] if self._password else ["-A", "trust"]
        )
        (password := self.folder / "password").write_text(self._password)
        failed = subprocess.call([find_program("initdb"), *options, *login], **self._popen)
        password.unlink()
        if failed:
            raise CannotStart(f"initdb could not make a database in {self.folder}")

    def _answers(self) -> bool:
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False
