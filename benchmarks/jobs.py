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
from teamlore.jobs.broker import Broker, Delivery, celery_app
from teamlore.jobs.models import Job, JobStatus, Lane
from teamlore.spend.models import ProviderCall
from teamlore_gateway.server import publishing
from tests.support.provider import ScriptedProvider
from tests.support.services import Postgres, accepts, eventually, free_port

NO_OP_JOBS = 5_000
ROUNDS = 5
WORKERS = 2
MESSAGES_AT_ONCE = 50
LIVE_JOBS = 20


def jobs_per_second(cluster: Cluster, jobs: int) -> float:
    """Wait for so many jobs, and return their rate from the first mark to the last."""
    # Each worker may end just short of a mark.
    marks = jobs // MARK_EVERY - WORKERS
    eventually(lambda: cluster.redis.llen(TIMES) >= marks, 600, "the jobs")
    times = [float(mark) for mark in cluster.redis.lrange(TIMES, 0, marks - 1)]
    return (marks - 1) * MARK_EVERY / (times[-1] - times[0])


def no_op_rate(postgres: Postgres, variant: str) -> float:
    """Measure the rate of no-op jobs on `bare` Celery or on the `ledger`.

    Both send task events to a Flower, and publish their messages while they are timed.
    """
    with fresh_cluster(postgres, flower_password="benchmark") as cluster:
        flower_port = free_port()
        cluster.start_server("flower", "--port", flower_port)
        eventually(lambda: accepts(flower_port), what="Flower")
        if variant == "ledger":
            cluster.submit_no_op(Lane.LIVE, NO_OP_JOBS)
        for _ in range(WORKERS):
            cluster.start_no_op_worker(variant)
        if variant == "bare":
            publish_bare_messages(cluster)
        return jobs_per_second(cluster, NO_OP_JOBS)


def publish_bare_messages(cluster: Cluster) -> None:
    app = celery_app(cluster.server_settings)
    eventually(lambda: len(app.control.ping(timeout=0.5)) == WORKERS, what="the workers")
    broker = Broker(cluster.server_settings)
    for _ in range(NO_OP_JOBS // MESSAGES_AT_ONCE):
        broker.publish([Delivery(QUEUE, "id")] * MESSAGES_AT_ONCE)


def overhead(postgres: Postgres) -> None:
    """Compare the ledger's rate of no-op jobs with that of bare Celery."""
    ratios = []
    for _ in range(ROUNDS):
        bare = no_op_rate(postgres, "bare")
        ledger = no_op_rate(postgres, "ledger")
        print(f"No-op jobs a second: bare Celery {bare:.0f}, ledger {ledger:.0f}")
        ratios.append(ledger / bare)
    print(f"Median ratio {statistics.median(ratios):.2f}")


def submit_distills(cluster: Cluster, names: list[str]) -> list[str]:
    client = cluster.client()
    job_ids = []
    for name in names:
        session = {"scopeKey": "benchmark", "sessionId": name}
        client.call("append_raw", session, role="user", content=f"Please handle case {name}.")
        job_ids.append(client.call("submit_distill_job", session)["jobId"])
    return job_ids


def slots(postgres: Postgres) -> None:
    """Measure how well the slots are used, against a provider that takes a second.

    It is the rate while a backlog lasts, so neither imports nor the last, part-empty round count.
    Only jobs that call the provider are counted. The `learn` job after each distill is overhead.
    """
    workers = 4
    slots_per_worker = 8
    jobs = 960
    # A job a second in each slot.
    ideal = workers * slots_per_worker
    jobs_with_two_spare_rounds = jobs + 2 * ideal
    with ScriptedProvider() as provider, fresh_cluster(postgres, **provider.settings) as cluster:
        for _ in range(workers):
            cluster.start_worker("--concurrency", slots_per_worker)
        cluster.start_gateway()
        # Every slot holds a first call until all jobs are queued.
        queued = threading.Event()
        provider.script = lambda body: {"delay": 1} if queued.is_set() else {"hold": queued}
        submit_distills(cluster, [f"s{number}" for number in range(jobs_with_two_spare_rounds)])
        eventually(lambda: provider.active == ideal, 120, "every slot")
        queued.set()
        eventually(lambda: len(provider.requests) >= jobs_with_two_spare_rounds, 600, "the calls")
        time.sleep(3)
        callers = select(Job.finished_at).where(Job.id.in_(select(ProviderCall.job_id)))
        ends = sorted(cluster.scalars(callers.where(Job.status == JobStatus.SUCCEEDED)))
    # From the middle of one round to the middle of a later one.
    first = ideal // 2
    measured = jobs / (ends[first + jobs] - ends[first]).total_seconds()
    print(f"1 s provider, {ideal} slots: {measured:.1f} jobs/s, {measured / ideal:.0%} of ideal")


def recovery(postgres: Postgres) -> None:
    """Measure how long a job takes to succeed after its worker is killed in a call."""
    with ScriptedProvider() as provider, fresh_cluster(postgres, **provider.settings) as cluster:
        doomed = cluster.start_worker()
        cluster.start_gateway()
        client = cluster.client()
        lease = cluster.server_settings.lease_seconds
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
    """Measure bulk jobs, live jobs and Redis while so many bulk jobs wait."""
    with fresh_cluster(postgres) as cluster:
        cluster.submit_no_op(Lane.BULK, waiting)
        idle_bytes = cluster.redis.info("memory")["used_memory"]
        cluster.start_no_op_worker("ledger")
        per_second = jobs_per_second(cluster, NO_OP_JOBS)

        live = []
        most_bytes = 0
        with publishing(cluster.database):
            for _ in range(LIVE_JOBS):
                live.append(cluster.submit_no_op(Lane.LIVE))
                most_bytes = max(most_bytes, cluster.redis.info("memory")["used_memory"])
                time.sleep(0.1)
            started = select(Job).where(Job.id.in_(live), Job.started_at.is_not(None))
            eventually(lambda: len(cluster.scalars(started)) == len(live), what="the live jobs")
        # The backlog must have lasted throughout.
        assert cluster.scalars(select(Job.id).filter_by(status=JobStatus.QUEUED).limit(1))
        waits = [job.started_at - job.created_at for job in cluster.scalars(started)]
        return {
            "ms a bulk job": 1_000 / per_second,
            "slowest live start, s": max(waits).total_seconds(),
            "Redis growth, MB": (most_bytes - idle_bytes) / 1e6,
        }


def backlog(postgres: Postgres) -> None:
    """Compare a backlog with one that is ten times as long."""
    small = under_backlog(postgres, 10_000)
    large = under_backlog(postgres, 100_000)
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
