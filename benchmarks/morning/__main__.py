"""Play a team's morning, check that nothing went wrong, and exit with 1 if something did.

python -m benchmarks.morning [--pause SECONDS] [--no-vectors]

First the people work beside a backfill, a sleep and three purges, and lock waits are sampled. Then
they work on while the busy repo is locked, and another repo's briefing is timed.
"""

import argparse
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from benchmarks.cluster import Cluster, fresh_cluster
from benchmarks.morning import checks
from benchmarks.morning.lock_waits import LockWaits
from benchmarks.morning.talk import Talk
from benchmarks.morning.team import BUSY_REPO, PEOPLE, REPOS, SECRETS, Operator, Person, Record
from teamlore import Client
from teamlore.jobs.models import BUSY, Job, Lane
from teamlore.memories import store as memories
from teamlore.scopes.models import Scope
from teamlore.search.models import IndexTotals
from teamlore.settings import DEFAULT_EMBEDDING_MODEL
from teamlore.sleep.reports import COMPLETE
from tests.support import services
from tests.support.machine import ADMIN_TOKEN

BACKFILL_SECONDS = 24
USUAL_SECONDS = 15
LOCK_SECONDS = 20
MAX_SLOWDOWN = 2
_SECONDS_BETWEEN_BRIEFINGS = 0.2
_MAX_DRAIN_SECONDS = 600


def wait_for_jobs(cluster: Cluster, *lanes: Lane) -> None:
    busy = select(func.count(Job.id)).where(Job.status.in_(BUSY), Job.lane.in_(lanes))
    services.eventually(lambda: cluster.scalars(busy) == [0], _MAX_DRAIN_SECONDS, "the jobs")


def run_busy_part(cluster: Cluster, operator: Operator) -> LockWaits:
    lock_waits = LockWaits()
    is_over = threading.Event()
    with ThreadPoolExecutor() as pool:
        sampling = pool.submit(lock_waits.sample_until, cluster.settings["database_url"], is_over)
        duties = [
            pool.submit(operator.backfill, BACKFILL_SECONDS),
            pool.submit(operator.sleep),
            pool.submit(operator.purge),
        ]
        try:
            for duty in duties:
                duty.result()
            # What is left of the backfill would make the usual briefing look slow.
            wait_for_jobs(cluster, Lane.BULK)
        finally:
            is_over.set()
        sampling.result()
    return lock_waits


def time_briefings(clients: list[Client], seconds: float) -> list[float]:
    timings: list[float] = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        client = clients[len(timings) % len(clients)]
        started = time.perf_counter()
        client.call("get_briefing", scopeKey=REPOS[1])
        timings.append(time.perf_counter() - started)
        time.sleep(_SECONDS_BETWEEN_BRIEFINGS)
    return timings


def time_briefings_during_lock(cluster: Cluster, clients: list[Client]) -> list[float]:
    """Hold both locks of the busy repo, so that none of its writers can commit."""
    with cluster.database.write() as tx:
        tx.connection().exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        scope_id = tx.scalars(select(Scope.id).filter_by(key=BUSY_REPO)).one()
        memories.lock_scope(tx, scope_id)
        tx.execute(select(IndexTotals).filter_by(scope_id=scope_id).with_for_update())
        return time_briefings(clients, LOCK_SECONDS)


def p95(timings: list[float]) -> float:
    return sorted(timings)[int(0.95 * len(timings))]


def report_calls(title: str, record: Record) -> None:
    print(f"{title:<30}{'calls':>6}{'median':>9}{'p95':>9}{'slowest':>9}  (ms)")
    for label, timings in sorted(record.seconds.items()):
        figures = (statistics.median(timings), p95(timings), max(timings))
        columns = "".join(f"{1_000 * seconds:>9.0f}" for seconds in figures)
        print(f"  {label:<28}{len(timings):>6}{columns}")
    for (label, code), count in sorted(record.refusal_counts().items()):
        print(f"  {label} was refused {count} times with {code}")


def report_briefings(usual: list[float], locked: list[float]) -> None:
    print(f"Another repo's briefing, as usual and while the busy one is locked {LOCK_SECONDS} s")
    for name, figure in (("median", statistics.median), ("p95", p95), ("slowest", max)):
        before = 1_000 * figure(usual)
        during = 1_000 * figure(locked)
        print(f"  {name:<8}{before:>8.1f} ms{during:>8.1f} ms{during / before:>7.2f}x")


def play(cluster: Cluster, pause_seconds: float) -> dict[str, int]:
    """Play the morning, print its timings, and count each kind of fault."""
    for _ in range(2):
        cluster.start_worker()
    urls = [cluster.start_gateway().url for _ in range(2)]
    admins = [Client(url, ADMIN_TOKEN) for url in urls]
    talk = Talk()
    record = Record()
    operator = Operator(admins[0], talk, record)
    people = [Person(number, urls, admins[0], talk) for number in range(PEOPLE)]
    wait_for_jobs(cluster, *Lane)
    for admin in admins:
        # The first search loads the model.
        admin.call("search", scopeKey=BUSY_REPO, query=talk.query())
    if not checks.count_rows_with_secrets(cluster):
        raise RuntimeError("The secrets were not stored, so the purges would prove nothing.")

    is_over = threading.Event()
    with ThreadPoolExecutor(PEOPLE) as pool:
        days = [pool.submit(person.work, record, pause_seconds, is_over) for person in people]
        try:
            run_busy_part(cluster, operator).report()
            report_calls("Beside the backfill", record)
            refused_before_lock = len(record.refusals)
            usual = time_briefings(admins, USUAL_SECONDS)
            locked = time_briefings_during_lock(cluster, admins)
        finally:
            is_over.set()
        for day in days:
            day.result()
    report_briefings(usual, locked)
    print(f"  {len(record.refusals) - refused_before_lock} calls were refused because of the lock")

    # A session gets no new job while one is under way.
    wait_for_jobs(cluster, *Lane)
    admins[0].call("process_due_distills", includeActive=True)
    wait_for_jobs(cluster, *Lane)
    slowdown = statistics.median(locked) / statistics.median(usual)
    return {
        "calls refused before the lock": refused_before_lock,
        "purges that erased nothing": len(SECRETS) - sum(map(bool, operator.purged_turns)),
        "sleeps that did not complete": int(operator.sleep_status != COMPLETE),
        f"median briefings over {MAX_SLOWDOWN}x the usual": int(slowdown > MAX_SLOWDOWN),
        **count_faults_in_store(cluster, record.acknowledged),
    }


def count_faults_in_store(cluster: Cluster, acknowledged: checks.Acknowledged) -> dict[str, int]:
    turn_count = sum(len(set(turn_ids)) for turn_ids in acknowledged.values())
    print(f"{turn_count} turns were acknowledged, in {len(acknowledged)} conversations")
    faults = {
        "turns not stored exactly once": checks.count_not_stored_once(cluster, acknowledged),
        "turns not distilled exactly once": checks.count_not_distilled_once(cluster, acknowledged),
        "turns that search does not find": checks.count_not_found(cluster, acknowledged),
        "scopes with wrong totals": checks.count_wrong_totals(cluster),
        "jobs that did not succeed": checks.count_unsuccessful_jobs(cluster),
        "rows that hold purged text": checks.count_rows_with_secrets(cluster),
    }
    if cluster.server_settings.embeds:
        faults["chunks without a vector"] = checks.count_without_vector(cluster)
    faults["deadlocks"] = checks.stop_and_count_deadlocks(cluster)
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description="Play a team's morning, and check the result.")
    parser.add_argument("--pause", type=float, default=8, help="mean seconds between prompts")
    parser.add_argument("--no-vectors", action="store_true", help="embed nothing")
    options = parser.parse_args()
    model = "none" if options.no_vectors else DEFAULT_EMBEDDING_MODEL

    postgres = services.Postgres(durable=True).start()
    try:
        with fresh_cluster(postgres, embedding_model=model) as cluster:
            faults = play(cluster, options.pause)
    finally:
        postgres.remove()
    for name, count in faults.items():
        print(f"  {'FAILED' if count else 'ok':<8}{count:>5} {name}")
    if any(faults.values()):
        sys.exit(1)


if __name__ == "__main__":
    main()
