"""How much calls that wait, for a job or for a lock, slow a gateway's other requests.

python -m benchmarks.waiting
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from benchmarks.cluster import Cluster, fresh_cluster
from teamlore import Client
from teamlore.scopes import key_locks
from tests.support import services

WAITING_CALLS = 200
BLOCKED_WRITERS = 50
LOCK_SECONDS = 20
SAMPLE_SECONDS = 5
_SETTLE_SECONDS = 5
_PAUSE_SECONDS = 0.02
_LOCKED_REPO = "github.com/acme/locked"
_OTHER_REPO = "github.com/acme/other"


def sample(request: Callable[[], object], seconds: float) -> list[float]:
    """Repeat a request for this long, and return the milliseconds that each took."""
    timings = []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        started = time.perf_counter()
        request()
        timings.append(1_000 * (time.perf_counter() - started))
        time.sleep(_PAUSE_SECONDS)
    return timings


def report(title: str, idle: list[float], loaded: list[float]) -> None:
    print(title)
    for name, figure in (("median", statistics.median), ("p95", _p95), ("slowest", max)):
        before = figure(idle)
        after = figure(loaded)
        print(f"  {name:<8}{before:>8.1f} ms idle{after:>8.1f} ms loaded{after / before:>7.2f}x")


def _p95(timings: list[float]) -> float:
    return statistics.quantiles(timings, n=20)[-1]


def append(client: Client, repo: str, number: int) -> None:
    content = f"Never raise the timeout of service {number}."
    client.call("append_raw", scopeKey=repo, sessionId=f"s{number}", role="user", content=content)


def distill(client: Client, repo: str, number: int) -> None:
    client.call("distill_checkpoint", scopeKey=repo, sessionId=f"s{number}")


def measure_readiness(cluster: Cluster) -> None:
    """Time `/readyz` while calls wait for jobs. A worker starts only afterwards."""
    url = cluster.start_gateway().url
    client = cluster.client()
    for number in range(WAITING_CALLS):
        append(client, _OTHER_REPO, number)
    with httpx.Client(trust_env=False) as http, ThreadPoolExecutor(WAITING_CALLS) as pool:

        def probe() -> None:
            http.get(f"{url}/readyz").raise_for_status()

        idle = sample(probe, SAMPLE_SECONDS)
        calls = [pool.submit(distill, client, _OTHER_REPO, n) for n in range(WAITING_CALLS)]
        time.sleep(_SETTLE_SECONDS)
        loaded = sample(probe, SAMPLE_SECONDS)
        still_waiting = sum(not call.done() for call in calls)
        cluster.start_worker()
    for call in calls:
        call.result()
    report(f"/readyz with no worker and {still_waiting} waiting calls", idle, loaded)


def measure_briefing(cluster: Cluster) -> None:
    """Time one repo's briefing while writers queue on another repo's lock."""
    client = cluster.client()
    append(client, _LOCKED_REPO, 0)
    cluster.run("wait", "--timeout", 120)
    briefing = partial(client.call, "get_briefing", scopeKey=_OTHER_REPO)
    idle = sample(briefing, SAMPLE_SECONDS)
    loaded = []
    with ThreadPoolExecutor(BLOCKED_WRITERS) as pool, cluster.database.write() as tx:
        key_locks.take(tx, [_LOCKED_REPO])
        writes = [pool.submit(append, client, _LOCKED_REPO, n) for n in range(BLOCKED_WRITERS)]
        for _ in range(LOCK_SECONDS // SAMPLE_SECONDS):
            loaded += sample(briefing, SAMPLE_SECONDS)
            # PostgreSQL would end a transaction that stayed idle throughout.
            tx.now()
    stored = sum(write.exception() is None for write in writes)
    report(f"A briefing while another repo is locked for {LOCK_SECONDS} s", idle, loaded)
    print(f"  {stored} of the {BLOCKED_WRITERS} writes to the locked repo succeeded afterwards")


def main() -> None:
    postgres = services.Postgres().start()
    try:
        with fresh_cluster(postgres) as cluster:
            measure_readiness(cluster)
            measure_briefing(cluster)
    finally:
        postgres.remove()


if __name__ == "__main__":
    main()
