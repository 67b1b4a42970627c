"""Nothing is lost, doubled or overspent, under seeded faults while evidence arrives.

The CHAOS_ variables make the run longer or different, as `make chaos` does.
"""

import itertools
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.jobs.cluster import LEASE_SECONDS, Cluster
from tests.support.provider import RandomFaults, ScriptedProvider
from tests.support.services import eventually

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", "1"))
# How often each light fault strikes in a round. A heavy one strikes once.
LIGHT_REPEATS = int(os.environ.get("CHAOS_LIGHT_REPEATS", "1"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
VENDOR = os.environ.get("CHAOS_VENDOR", "anthropic")
SHARE_OF_FAULTY_REQUESTS = 0.1


def read_all_pages(cluster, operation, **arguments):
    items = []
    cursor = None
    while True:
        page = cluster.call(
            operation, scopeKey="r", page=True, cursor=cursor, limit=500, **arguments
        )
        items += page["items"]
        cursor = page["page"]["nextCursor"]
        if cursor is None:
            return items


@pytest.fixture
def provider():
    with ScriptedProvider(vendor=VENDOR) as server:
        yield server


@pytest.fixture
def embedder():
    with ScriptedProvider() as server:
        yield server


def test_every_acknowledged_event_ends_in_exactly_one_checkpoint(
    team, postgres, redis, provider, embedder
):
    team.settings |= provider.settings | {
        "lease_seconds": LEASE_SECONDS,
        "budget_usd_per_day": 1_000,
        "embedding_model": "openai/scripted-embedder",
        "embedding_model_api_base": embedder.url,
        "embedding_model_price": "0,0",
    }
    provider_faults = RandomFaults(SEED, SHARE_OF_FAULTY_REQUESTS)
    provider.script = lambda body: {"delay": 0.5} | provider_faults(body)
    cluster = Cluster(team, postgres, redis, provider, SEED)
    calm = threading.Event()
    embedder.script = cluster.treat_embedding_request
    struck = Counter()

    def keep_writing():
        for session in itertools.cycle(cluster.acknowledged):
            cluster.write(session)
            if calm.wait(0.15):
                return

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        try:
            eventually(lambda: len(provider.requests) > 10, 120, "the first jobs")
            for _ in range(ROUNDS):
                faults = cluster.heavy_faults() + cluster.light_faults() * LIGHT_REPEATS
                for target, fault in cluster.random.sample(faults, len(faults)):
                    fault()
                    struck[target] += 1
                    # So that the next fault has fresh jobs to hit.
                    cluster.wait_for_writes(2)
        finally:
            calm.set()
            provider_faults.share = 0
        writer.result()

    def settled():
        status = cluster.call("status")
        if any(status["jobs"][name] for name in ("queued", "running", "parked")):
            return None
        # A killed worker's call is charged once its time is up.
        return None if status["spend"]["reservedUsd"] else status

    status = eventually(settled, 180, "the jobs to finish")
    assert (status["jobs"]["failed"], status["undistilledSessions"]) == (0, 0)
    assert provider.bill <= status["spend"]["todayUsd"]
    assert status["embeddings"]["coverage"]["embedded"] == status["embeddings"]["coverage"]["total"]
    for session, acknowledged in cluster.acknowledged.items():
        events = read_all_pages(cluster, "list_events", sessionId=session)
        checkpoints = read_all_pages(cluster, "list_checkpoints", sessionId=session)[::-1]
        covered = []
        for checkpoint in checkpoints:
            covered += range(checkpoint["fromSeq"], checkpoint["throughSeq"] + 1)
        assert [event["id"] for event in events] == acknowledged
        assert covered == [event["seq"] for event in events]
        # A job that committed twice would have found its own window distilled the second time.
        for checkpoint in checkpoints:
            job = cluster.call("get_job", jobId=checkpoint["metadata"]["jobId"])
            assert "alreadyDistilled" not in job["result"]

    struck["provider"] += provider_faults.counts.total()
    print(
        f"\n{struck.total():,} faults: {dict(struck)}. {cluster.count_writes():,} turns, "
        f"{status['jobs']['succeeded']:,} jobs and {len(provider.requests):,} requests. "
        f"Billed ${provider.bill:.2f}, and recorded ${status['spend']['todayUsd']:.2f}."
    )
