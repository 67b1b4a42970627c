"""A fresh team on private Redis and PostgreSQL servers, for one measurement."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from redis import Redis

from teamlore.jobs import ledger
from teamlore.jobs.payloads import Audit
from teamlore.schema.migrate import open_database
from teamlore.scopes import tree
from teamlore.settings import load_settings
from tests.support import services
from tests.support.machine import Team


class Cluster(Team):
    """A team's servers, with direct access to their Redis and their database."""

    def __init__(self, folder: str, database_url: str, redis_url: str, **settings: Any) -> None:
        super().__init__(folder, database_url, redis_url, **settings)
        self.redis = Redis.from_url(redis_url)
        self.server_settings = load_settings(**self.settings)
        self.database = open_database(self.server_settings)

    def start_no_op_worker(self, variant: str) -> None:
        """Start a worker whose jobs do nothing: `bare` Celery, or one on the `ledger`."""
        command = [sys.executable, "-m", "benchmarks.no_op_worker", variant]
        with self.log.open("a") as log:
            process = subprocess.Popen(command, env=self.environment(), stdout=log, stderr=log)
        self.processes.append(process)

    def scalars(self, statement: Any) -> list[Any]:
        with self.database.read() as tx:
            return list(tx.scalars(statement))

    def submit_no_op(self, lane: str, count: int = 1) -> str:
        """Submit jobs with nothing to do, in one transaction, and return the last one's id."""
        with self.database.write() as tx:
            scope_id = tree.ensure(tx, tree.SHARED).id
            for _ in range(count):
                job = ledger.submit(
                    tx, Audit(candidate_ids=[]), ledger.JobOptions(lane=lane), scope_id=scope_id
                )
        return job.id


@contextlib.contextmanager
def fresh_cluster(postgres: services.Postgres, **settings: Any) -> Iterator[Cluster]:
    redis = services.Redis().start()
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(folder, postgres.new_database(), redis.url, **settings)
        try:
            yield cluster
        finally:
            cluster.close()
            cluster.database.close()
            redis.stop()
