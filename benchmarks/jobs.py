"""What the job ledger costs, and how it holds up. Needs redis-server and PostgreSQL.

python -m benchmarks.jobs [overhead] [slots] [recovery] [backlog]
"""

import argparse
import statistics
import threading
import time

from sqlalchemy import select

from benchmarks.cluster import Cluster, fresh_cluster
from benchmarks.no_op_worker import MARK_EVERY, QUEUE, TIMES
from teamlore.jobs.broker import Broker, celery_app
from teamlore.jobs.models import Job, JobStatus, Lane
from teamlore_gateway.server import publishing
from tests.support.provider import ScriptedProvider
from tests.support.services import Postgres, accepts, eventually, free_port

NO_OP_JOBS = 5_000
ROUNDS = 5
WORKERS = 2


def rate(cluster: Cluster, jobs: int) -> float:
    """Jobs a second, once the first are done."""
    marks = jobs // MARK_EVERY - WORKERS
    eventually(lambda: cluster.redis.llen(TIMES) >= marks, 600, "the jobs")
    first, *_, last = map(float, cluster.redis.lrange(TIMES, 0, marks - 1))
    return (marks - 1) * MARK_EVERY / (last - first)


def no_op_rate(postgres: Postgres, path: str) -> float:
    """Both sides send task events to a Flower, and publish their messages while they are timed."""
    with fresh_cluster(postgres, flower_password="benchmark") as cluster:
        cluster.start_server("flower", "--port", port := free_port())
        eventually(lambda: accepts(port), what="Flower")
        if path == "ledger":
            cluster.submit_no_op(Lane.LIVE, NO_OP_JOBS)
        for _ in range(WORKERS):
            cluster.start_no_op_worker(path)
        if path == "bare":
            app = celery_app(cluster.loaded)
            eventually(lambda: len(app.control.ping(timeout=0.5)) == WORKERS, what="the workers")
            broker = Broker(cluster.loaded)
            for _ in range(NO_OP_JOBS // 50):
                broker.publish([(QUEUE, "id")] * 50)
        return rate(cluster, NO_OP_JOBS)


def overhead(postgres: Postgres) -> None:
    rounds = [(no_op_rate(postgres, "bare"), no_op_rate(postgres, "ledger")) for _ in range(ROUNDS)]
    for bare, ledger in rounds:
        print(f"No-op jobs a second: bare Celery {bare:.0f}, ledger {ledger:.0f}")
    print(f"Median ratio {statistics.median(ledger / bare for bare, ledger in rounds):.2f}")


def submit_distills(cluster: Cluster, names: list[str]) -> list[str]:
    client, job_ids = cluster.client(), []
    for name in names:
        session = {"scopeKey": "benchmark", "sessionId": name}
        client.call("append_raw", session, role="user", content=f"Please handle case {name}.")
        job_ids.append(client.call("submit_distill_job", session)["jobId"])
    return job_ids


def slots(postgres: Postgres) -> None:
    """The rate while a backlog lasts, so neither imports nor the last, part-empty round count."""
    workers, each, jobs = 4, 8, 960
    ideal = workers * each
    with ScriptedProvider() as provider, fresh_cluster(postgres, **provider.settings) as cluster:
        for _ in range(workers):
            cluster.start_worker("--concurrency", each)
        cluster.start_gateway()
        # Every slot holds a first call until all jobs are queued.
        queued = threading.Event()
        provider.script = lambda body: {"delay": 1} if queued.is_set() else {"hold": queued}
        submit_distills(cluster, [f"s{number}" for number in range(jobs + 2 * ideal)])
        eventually(lambda: provider.active == ideal, 120, "every slot")
        queued.set()
        eventually(lambda: len(provider.requests) >= jobs + 2 * ideal, 600, "the calls")
        time.sleep(3)
        ends = sorted(
            cluster.scalars(select(Job.finished_at).filter_by(status=JobStatus.SUCCEEDED))
        )
    # From the middle of one round to the middle of a later one.
    measured = jobs / (ends[ideal // 2 + jobs] - ends[ideal // 2]).total_seconds()
    print(f"1 s provider, {ideal} slots: {measured:.1f} jobs/s, {measured / ideal:.0%} of ideal")


def recovery(postgres: Postgres) -> None:
    with ScriptedProvider() as provider, fresh_cluster(postgres, **provider.settings) as cluster:
        doomed = cluster.start_worker()
        cluster.start_gateway()
        client, lease = cluster.client(), cluster.loaded.lease_seconds
        provider.play({"hold": threading.Event()})
        (job_id,) = submit_distills(cluster, ["doomed"])
        eventually(lambda: provider.active, 120, "the call")
        cluster.start_worker()
        eventually(lambda: client.call("status")["workers"] == 2, what="the second worker")
        # Just after a heartbeat is the worst moment to die.
        expiry = client.call("get_job", jobId=job_id)["leaseExpiresAt"]
        eventually(lambda: client.call("get_job", jobId=job_id)["leaseExpiresAt"] != expiry)
        doomed.kill()
        killed = time.monotonic()
        eventually(lambda: client.call("get_job", jobId=job_id)["status"] == "succeeded", 120)
        print(
            f"Killed mid-call: done after {time.monotonic() - killed:.1f} s (lease {lease:.0f} s)"
        )


def under_backlog(postgres: Postgres, waiting: int) -> dict[str, float]:
    with fresh_cluster(postgres) as cluster:
        cluster.submit_no_op(Lane.BULK, waiting)
        idle_bytes = cluster.redis.info("memory")["used_memory"]
        cluster.start_no_op_worker("ledger")
        per_second, live, most_bytes = rate(cluster, NO_OP_JOBS), [], 0
        with publishing(cluster.database):
            for _ in range(20):
                live.append(cluster.submit_no_op(Lane.LIVE))
                most_bytes = max(most_bytes, cluster.redis.info("memory")["used_memory"])
                time.sleep(0.1)
            started = select(Job).where(Job.id.in_(live), Job.started_at.is_not(None))
            eventually(lambda: len(cluster.scalars(started)) == len(live), what="the live jobs")
        assert cluster.scalars(select(Job.id).filter_by(status=JobStatus.QUEUED).limit(1))
        waits = [job.started_at - job.created_at for job in cluster.scalars(started)]
        return {
            "ms a bulk job": 1_000 / per_second,
            "slowest live start, s": max(waits).total_seconds(),
            "Redis growth, MB": (most_bytes - idle_bytes) / 1e6,
        }


def backlog(postgres: Postgres) -> None:
    small, large = (under_backlog(postgres, waiting) for waiting in (10_000, 100_000))
    print(f"{'Bulk jobs waiting':<24}{'10,000':>9}{'100,000':>9}{'ratio':>7}")
    for name, figure in small.items():
        print(f"{name:<24}{figure:>9.2f}{large[name]:>9.2f}{large[name] / figure:>7.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, slots, recovery, backlog)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part {min(unknown)}")
    postgres = Postgres(durable=True).start()
    try:
        for name in chosen:
            parts[name](postgres)
    finally:
        postgres.remove()


if __name__ == "__main__":
    main()
