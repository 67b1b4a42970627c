"""What a turn, a job and a query cost, on PostgreSQL and Redis with the default models.

python -m benchmarks.costs

It does one kind of work at a time. Processor time comes from Linux's /proc, and statements from
the extension pg_stat_statements. Bytes are what the database has grown by, without dead rows.
"""

import os
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from benchmarks.cluster import Cluster, fresh_cluster
from benchmarks.morning.talk import Talk
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from tests.support import services

CONVERSATIONS = 80
EXCHANGES_EACH = 5
BACKFILLED_CONVERSATIONS = 10
BACKFILLED_EXCHANGES = 40
READS = 100
IDLE_SECONDS = 10
_REPO = "github.com/acme/api"
# The first of each kind of work loads code and models, so it is not measured.
_WARM_UP_SHARE = 0.1
_MAX_JOB_SECONDS = 600

_COUNT_STATEMENTS = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements"
_COUNT_JOBS = """
    SELECT count(*) FILTER (WHERE status = 'succeeded'),
           count(*) FILTER (WHERE status <> 'succeeded')
    FROM jobs WHERE kind = %s
"""


class Usage(NamedTuple):
    gateway_ms: float
    worker_ms: float
    postgres_ms: float
    statements: float

    def each(self, earlier: "Usage", count: float) -> "Usage":
        """Divide what was used since an earlier reading."""
        return Usage(*((now - then) / count for now, then in zip(self, earlier, strict=True)))


def processor_ms(pid: int) -> float:
    """Read the time of a process, with that of its children that have ended."""
    try:
        fields = Path("/proc", str(pid), "stat").read_text().rpartition(")")[2].split()
    except FileNotFoundError:
        return 0
    return 1_000 * sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Meter:
    """Measures one kind of work at a time. Its own connection's work is left out."""

    def __init__(self, cluster: Cluster, postgres: services.Postgres) -> None:
        self._cluster = cluster
        self._postgres_pid = postgres.process.pid
        self._gateway_pid = cluster.start_gateway().pid
        self._worker: Any = None
        self._sql = psycopg.connect(cluster.settings["database_url"], autocommit=True)
        self._sql.execute("CREATE EXTENSION pg_stat_statements")
        self._sql.execute("SET pg_stat_statements.track = none")
        self._bytes = self._live_bytes()

    def calls(self, title: str, calls: Sequence[Callable[[], object]], units_each: int = 1) -> None:
        warm_up = max(1, int(_WARM_UP_SHARE * len(calls)))
        for call in calls[:warm_up]:
            call()
        before = self._usage()
        for call in calls[warm_up:]:
            call()
        usage = self._usage().each(before, units_each * (len(calls) - warm_up))
        self._report(title, usage, units_each * len(calls))

    def jobs(self, kind: str) -> None:
        """Start a worker for one kind, and let it run all of those jobs."""

        def count() -> tuple[int, int]:
            [(done, left)] = self._sql.execute(_COUNT_JOBS, [kind])
            return done, left

        warm_up = _WARM_UP_SHARE * sum(count())
        self._worker = self._cluster.start_worker("--queues", kind)
        services.eventually(lambda: count()[0] > warm_up, _MAX_JOB_SECONDS, f"a {kind} job")
        before = self._usage()
        done_before, _ = count()
        services.eventually(lambda: count()[1] == 0, _MAX_JOB_SECONDS, f"the {kind} jobs")
        done, _ = count()
        usage = self._usage().each(before, done - done_before)
        self._stop_worker()
        self._report(f"{kind} job", usage, done)

    def idle(self) -> None:
        self._worker = self._cluster.start_worker()
        time.sleep(IDLE_SECONDS)
        before = self._usage()
        time.sleep(IDLE_SECONDS)
        usage = self._usage().each(before, IDLE_SECONDS)
        self._stop_worker()
        self._report("idle second", usage, IDLE_SECONDS)

    def scalar(self, query: str) -> int:
        [(number,)] = self._sql.execute(query.encode())
        return int(number)

    def _stop_worker(self) -> None:
        self._worker.terminate()
        self._worker.wait()
        self._worker = None

    def _usage(self) -> Usage:
        pid = self._postgres_pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        postgres_pids = {pid, *map(int, children)} - {self._sql.info.backend_pid}
        return Usage(
            gateway_ms=processor_ms(self._gateway_pid),
            worker_ms=processor_ms(self._worker.pid) if self._worker else 0,
            postgres_ms=sum(map(processor_ms, postgres_pids)),
            statements=self.scalar(_COUNT_STATEMENTS),
        )

    def _live_bytes(self) -> int:
        self._sql.execute("VACUUM (FULL, ANALYZE)")
        return self.scalar("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")

    def _report(self, title: str, usage: Usage, count: int) -> None:
        bytes_before = self._bytes
        self._bytes = self._live_bytes()
        columns = "".join(f"{figure:>12.1f}" for figure in usage)
        print(f"{title:<28}{count:>6}{columns}{(self._bytes - bytes_before) / count:>9.0f}")


def measure(cluster: Cluster, meter: Meter) -> None:
    talk = Talk()
    call = partial(cluster.client().call, scopeKey=_REPO)
    headings = ("gateway ms", "worker ms", "database ms", "statements")
    print(f"{'For each':<28}{'count':>6}{''.join(f'{text:>12}' for text in headings)}{'bytes':>9}")

    live = [
        partial(call, "append_events", sessionId=f"live{number}", events=talk.exchanges(1))
        for number in list(range(CONVERSATIONS)) * EXCHANGES_EACH
    ]
    meter.calls("turn, 2 in a request", live, units_each=2)
    backfill = [
        partial(
            call,
            "append_events",
            sessionId=f"old{number}",
            events=talk.exchanges(BACKFILLED_EXCHANGES),
            bulk=True,
        )
        for number in range(BACKFILLED_CONVERSATIONS)
    ]
    turns_each = 2 * BACKFILLED_EXCHANGES
    meter.calls(f"turn, {turns_each} in a request", backfill, units_each=turns_each)

    call("process_due_distills", includeActive=True)
    # `--queues embed` takes learn jobs too, so those come first.
    for kind in ("distill", "audit", "learn", "embed"):
        meter.jobs(kind)

    types = ["memory", "checkpoint", "evidence"]
    searches = [partial(call, "search", query=talk.query(), types=types) for _ in range(READS)]
    meter.calls("search", searches)
    meter.calls("recall", [partial(call, "recall", query=talk.query()) for _ in range(READS)])
    meter.calls("briefing", [partial(call, "get_briefing")] * READS)
    meter.idle()

    turn_count = meter.scalar("SELECT count(*) FROM events")
    mean_chars = meter.scalar("SELECT avg(length(content)) FROM events")
    chunk_count = meter.scalar("SELECT count(*) FROM chunks")
    print(f"{turn_count} turns of {mean_chars} characters on average made {chunk_count} chunks.")


def start_counting_postgres() -> services.Postgres:
    postgres = services.Postgres(durable=True).start()
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
    postgres.stop(signal.SIGINT)
    return postgres.start()


def main() -> None:
    postgres = start_counting_postgres()
    try:
        with fresh_cluster(postgres, embedding_model=DEFAULT_EMBEDDING_MODEL) as cluster:
            measure(cluster, Meter(cluster, postgres))
    finally:
        postgres.remove()


if __name__ == "__main__":
    main()
