"""Throw-away Redis, PostgreSQL and PgBouncer servers, and waiting for things to happen."""

import itertools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from deploy import servers
from deploy.servers import MissingProgram, Redis, accepts, free_port

__all__ = [
    "MissingProgram",
    "PgBouncer",
    "Postgres",
    "Redis",
    "TlsRedis",
    "accepts",
    "eventually",
    "free_port",
]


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


class TlsRedis:
    """A Redis that speaks only TLS, with a self-signed certificate for 127.0.0.1."""

    def __init__(self, folder):
        self.certificate = folder / "redis.crt"
        self._key = folder / "redis.key"
        self.port = free_port()
        self.url = f"rediss://127.0.0.1:{self.port}/0"

    def start(self):
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=redis"
        subprocess.run(
            [
                servers.find_program("openssl"),
                *request.split(),
                *("-addext", "subjectAltName=IP:127.0.0.1"),
                *("-keyout", self._key, "-out", self.certificate),
            ],
            check=True,
            capture_output=True,
        )
        command = [
            servers.find_program("redis-server"),
            *("--bind", "127.0.0.1", "--port", "0", "--save", ""),
            *("--tls-port", str(self.port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", self.certificate, "--tls-key-file", self._key),
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        servers.wait_until(lambda: accepts(self.port), self.process, "Redis with TLS")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class PgBouncer:
    """PgBouncer in transaction mode. A client's transactions take turns on a few servers."""

    def __init__(self, postgres):
        # Debian keeps it in a folder that is not on a plain user's PATH.
        self._program = shutil.which("/usr/sbin/pgbouncer") or servers.find_program("pgbouncer")
        self._postgres_port = postgres.port
        self.port = free_port()

    def start(self):
        self._folder = Path(tempfile.mkdtemp(prefix="teamlore-pgbouncer-"))
        self._folder.chmod(0o755)
        config = self._folder / "pgbouncer.ini"
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self._postgres_port} user=teamlore",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            "pool_mode = transaction",
            "default_pool_size = 4",
            "server_round_robin = 1",
        ]
        config.write_text("\n".join(lines))
        # It refuses to run as root.
        user = ["-u", "nobody"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen([self._program, *user, config], stderr=subprocess.DEVNULL)
        servers.wait_until(lambda: accepts(self.port), self.process, "PgBouncer")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self._folder)

    def url_for(self, database_url):
        return database_url.replace(f":{self._postgres_port}/", f":{self.port}/")
