"""The workers of `benchmarks.jobs`, whose jobs do nothing.

python -m benchmarks.no_op_worker bare|ledger
"""

import itertools
import os
import sys
import time

from redis import Redis

from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.models import Lane
from teamlore.jobs.payloads import Audit
from teamlore.logs import configure_logging
from teamlore.schema.migrate import open_database
from teamlore.settings import Settings, load_settings
from teamlore_workers import registry
from teamlore_workers.celery_app import celery_options, worker_app
from teamlore_workers.run import Run
from teamlore_workers.worker import Worker

SLOTS = 4
QUEUE = Queue(Audit.kind, Lane.LIVE)
# The Redis list that holds the time of every `MARK_EVERY`th job of each worker.
TIMES = "benchmark:times"
MARK_EVERY = 20


class JobCounter:
    """Notes the progress of a worker in Redis, which costs both kinds of worker the same."""

    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url
        self._redis = Redis.from_url(settings.redis_url)
        self._numbers = itertools.count(1)

    def count(self) -> None:
        if next(self._numbers) % MARK_EVERY == 0:
            self._redis.rpush(TIMES, time.time())


def run_bare_worker(settings: Settings) -> None:
    """Run Celery as teamlore configures it, with no SQL."""
    counter = JobCounter(settings)

    def deliver(job_id: str) -> str:
        counter.count()
        return "succeeded"

    app = worker_app(settings, deliver)
    # With no ledger, Celery needs its own record of unacknowledged messages.
    app.conf.broker_transport_options = app.conf.broker_transport_options | {"ack_emulation": True}
    options = celery_options(f"{os.getpid()}@benchmark", QUEUES, SLOTS)
    app.Worker(**options, quiet=True, redirect_stdouts=False).start()


def run_ledger_worker(settings: Settings) -> None:
    """Run the real worker: dispatcher, claim, heartbeat and fenced commit."""
    counter = JobCounter(settings)

    def do_nothing(run: Run, job: Audit) -> None:
        with run.finish():
            pass
        counter.count()

    registry.load()
    registry.HANDLERS[Audit.kind] = registry.Handler(Audit, do_nothing)
    Worker(open_database(settings), slots=SLOTS).run()


if __name__ == "__main__":
    configure_logging()
    if sys.argv[1] == "bare":
        run_bare_worker(load_settings())
    else:
        run_ledger_worker(load_settings())
