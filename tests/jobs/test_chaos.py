"""Two gateways and three workers, as real processes, under seeded faults while evidence arrives.

CHAOS_ROUNDS and CHAOS_SEED make it longer or different; `make chaos` does.
"""

import contextlib
import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from redis import Redis

from teamlore import Client, Unavailable
from teamlore.jobs.broker import Broker, Delivery
from teamlore.jobs.kinds import Queue
from teamlore.providers.gate import FAILURES_TO_OPEN
from teamlore.settings import load_settings
from tests.support.machine import ADMIN_TOKEN
from tests.support.provider import ScriptedProvider
from tests.support.services import eventually

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", "1"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
LEASE_SECONDS = 3
WORKERS = 3
GATEWAYS = 2
SESSIONS = 6


class Cluster:
    """The deployment under test, with a method for each fault."""

    def __init__(self, team, postgres, redis, provider):
        self.team = team
        self.postgres = postgres
        self.redis = redis
        self.provider = provider
        self.embeddings_are_down = False
        self.refused_embeddings = 0
        self.random = random.Random(SEED)
        self.workers = [team.start_worker("--concurrency", 2) for _ in range(WORKERS)]
        with ThreadPoolExecutor(GATEWAYS) as pool:
            starts = [pool.submit(team.start_gateway) for _ in range(GATEWAYS)]
        self.gateways = [start.result() for start in starts]
        self.urls = [gateway.url for gateway in self.gateways]
        # The ids of the events that a gateway has confirmed, by session.
        self.acknowledged = {f"s{number}": [] for number in range(SESSIONS)}

    def call(self, name, /, timeout=10, **arguments):
        """Call as a client would: try the gateways in turn until one answers."""
        for url in itertools.islice(itertools.cycle(self.urls), 600):
            with contextlib.suppress(Unavailable):
                return Client(url, ADMIN_TOKEN, timeout=timeout).call(name, arguments)
            time.sleep(0.1)
        pytest.fail(f"{name} was never answered")

    def write(self, session):
        event_id = f"{session}-{len(self.acknowledged[session])}"
        event = {"id": event_id, "role": "user", "content": f"Please handle case {event_id}."}
        self.call("append_events", scopeKey="r", sessionId=session, events=[event])
        self.acknowledged[session].append(event_id)
        self.call("submit_distill_job", scopeKey="r", sessionId=session, maxAttempts=25)

    def count_writes(self):
        return sum(len(event_ids) for event_ids in self.acknowledged.values())

    def wait_for_writes(self):
        before = self.count_writes()
        eventually(lambda: self.count_writes() > before + 3, what="a write")

    def kill_worker(self):
        self.workers.pop(self.random.randrange(WORKERS)).kill()
        self.workers.append(self.team.start_worker("--concurrency", 2))

    def kill_gateway(self):
        dead = self.gateways.pop(0)
        dead.kill()
        dead.wait()
        self.gateways.append(self.team.start_gateway(urlsplit(dead.url).port))

    def freeze_workers(self):
        with frozen(*self.random.sample(self.workers, 2)):
            # Until their leases have expired, and the third worker has had time to reclaim them.
            time.sleep(LEASE_SECONDS + 1.5)

    def repeat_messages(self):
        broker = Broker(load_settings(redis_url=self.redis.url))
        for job in self.call("list_jobs", limit=30):
            kind, lane = job["queue"].split(".")
            delivery = Delivery(Queue(kind, lane), job["id"])
            broker.publish([delivery, delivery])
        broker.close()

    def flush_redis(self):
        Redis.from_url(self.redis.url).flushall()

    def stop_redis(self):
        self.redis.stop()
        self.wait_for_writes()
        self.redis.start()

    def freeze_redis(self):
        with frozen(self.redis.process):
            self.wait_for_writes()

    def treat_embedding_request(self, body):
        if not self.embeddings_are_down:
            return {}
        self.refused_embeddings += 1
        return {"status": 503}

    def lose_vectors(self):
        # A gateway's first search loads litellm. Within the outage, those seconds would double
        # the breaker's pause again and again, and the test would wait for that at its end.
        self.call("search", timeout=120, scopeKey="r", query="warm up", types=["evidence"])

        self.refused_embeddings = 0
        self.embeddings_are_down = True
        hits = self.call("search", scopeKey="r", query="case", types=["evidence"])
        assert {hit["retrieval"]["method"] for hit in hits} == {"keyword"}
        self.wait_for_writes()
        eventually(lambda: self.refused_embeddings >= FAILURES_TO_OPEN, 120, "the breaker")
        self.embeddings_are_down = False

    def reach_the_cap(self):
        # A call that the old cap admitted could pass a lower one, so first let those end.
        self.call("set_budgets", usdPerDay=0)
        eventually(lambda: not self.call("status")["jobs"]["running"], 120, "the calls in flight")
        cap = round(self.call("status")["spend"]["todayUsd"] + 0.06, 6)
        before = self.provider.bill
        self.call("set_budgets", usdPerDay=cap)

        def is_parked_within_it():
            bill = self.provider.bill
            status = self.call("status")
            assert max(bill, status["spend"]["todayUsd"]) <= cap
            return bill > before and any("daily cap" in problem for problem in status["problems"])

        eventually(is_parked_within_it, 120, "the cap")
        self.call("set_budgets", usdPerDay=1_000)

    def restart_postgres(self):
        self.postgres.stop()
        self.postgres.start()


@contextlib.contextmanager
def frozen(*processes):
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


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
    provider.script = lambda body: {"delay": 0.5}
    cluster = Cluster(team, postgres, redis, provider)
    calm = threading.Event()
    embedder.script = cluster.treat_embedding_request
    faults = [
        cluster.kill_worker,
        cluster.kill_gateway,
        cluster.freeze_workers,
        cluster.repeat_messages,
        cluster.flush_redis,
        cluster.stop_redis,
        cluster.freeze_redis,
        cluster.restart_postgres,
        cluster.lose_vectors,
        cluster.reach_the_cap,
    ]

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
                for fault in cluster.random.sample(faults, len(faults)):
                    fault()
                    # So that the next fault has fresh jobs to hit.
                    cluster.wait_for_writes()
        finally:
            calm.set()
        writer.result()

    def settled():
        status = cluster.call("status")
        if any(status["jobs"][name] for name in ("queued", "running", "parked")):
            return None
        return status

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
