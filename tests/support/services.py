"""Private Redis and PostgreSQL servers on free loopback ports."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg


class MissingProgram(Exception):
    pass


def find_program(name):
    # Debian keeps PostgreSQL's programs off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True)
    if found := shutil.which(name) or next(iter(debian), None):
        return str(found)
    raise MissingProgram(f"{name} is not installed, so the tests that need it cannot run")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=60, what="the condition"):
    """Poll until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def accepts(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Redis:
    def __init__(self):
        self.program = find_program("redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([self.program, *options], stdout=subprocess.DEVNULL)
        eventually(lambda: accepts(self.port), what="Redis")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self, durable=False):
        self._syncing = [] if durable else ["-F"]
        initdb, self.program = find_program("initdb"), find_program("postgres")
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="teamlore-postgres-"))
        self._numbers = itertools.count(1)
        self._run = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._run |= {"user": nobody.pw_uid, "group": nobody.pw_gid}
        options = ["-U", "teamlore", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, "-D", "data", *options], check=True, **self._run)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300", *self._syncing]
        self.process = subprocess.Popen([self.program, "-D", "data", *options], **self._run)
        eventually(self._answers, what="PostgreSQL")
        return self

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://teamlore@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False
