"""The processes of `benchmarks.jobs`: workers whose jobs do nothing, and their producers."""

import os
import sys
import time
from collections.abc import Callable

from redis import Redis

from teamlore.jobs.kinds import QUEUES, Audit, Queue
from teamlore.logs import configure_logging
from teamlore.schema.migrate import open_database
from teamlore.settings import Settings, load_settings
from teamlore_workers import runner
from teamlore_workers.celery_app import celery_options, favour_throughput, worker_app
from teamlore_workers.run import Run
from teamlore_workers.worker import Worker

SLOTS = 4
QUEUE = Queue(Audit.kind, "live")
TIMES = "benchmark:times"
MARK_EVERY = 20


def counter(settings: Settings) -> Callable[[], None]:
    """Note the time of every twentieth job in Redis, which costs both sides the same."""
    redis, numbers = Redis.from_url(settings.redis_url or ""), iter(range(1, 10**9))

    def count() -> None:
        if next(numbers) % MARK_EVERY == 0:
            redis.rpush(TIMES, time.time())

    return count


def bare(settings: Settings) -> None:
    """Celery as teamlore configures it, with no SQL."""
    count = counter(settings)

    def deliver(job_id: str) -> str:
        count()
        return "succeeded"

    options = celery_options(f"{os.getpid()}@benchmark", [queue.name for queue in QUEUES], SLOTS)
    app = worker_app(settings, deliver)
    # With no ledger, Celery needs its own record of unacknowledged messages.
    app.conf.broker_transport_options = app.conf.broker_transport_options | {"ack_emulation": True}
    favour_throughput()
    app.Worker(**options, quiet=True, redirect_stdouts=False).start()


def ledger(settings: Settings) -> None:
    """The real worker: dispatcher, claim, heartbeat and fenced commit."""
    count = counter(settings)

    def nothing(run: Run, job: Audit) -> None:
        with run.finish():
            pass
        count()

    runner.HANDLERS[Audit.kind] = (Audit, nothing)
    Worker(open_database(settings), slots=SLOTS).run()


if __name__ == "__main__":
    configure_logging()
    {"bare": bare, "ledger": ledger}[sys.argv[1]](load_settings())
