"""Throw-away Redis and PostgreSQL servers, and waiting for things to happen."""

import itertools
import shutil
import tempfile
import time
from pathlib import Path

import psycopg

from deploy import servers
from deploy.servers import MissingProgram, Redis, accepts, free_port

__all__ = ["MissingProgram", "Postgres", "Redis", "accepts", "eventually", "free_port"]


def eventually(check, seconds=60, what="the condition"):
    """Poll until `check` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        if result := check():
            return result
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Postgres(servers.Postgres):
    def __init__(self, durable=False):
        self._numbers = itertools.count(1)
        folder = Path(tempfile.mkdtemp(prefix="teamlore-postgres-"))
        options = [] if durable else ["-F"]
        super().__init__(folder, "", *options)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, like="template1"):
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return self.url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)
