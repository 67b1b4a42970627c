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

import pytest
from redis import Redis

from teamlore import Client, Unavailable
from teamlore.jobs.broker import Broker
from teamlore.jobs.kinds import Queue
from teamlore.settings import load_settings
from tests.support.machine import ADMIN_TOKEN
from tests.support.provider import ScriptedProvider
from tests.support.services import eventually

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", "1"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
LEASE_SECONDS = 3


class Cluster:
    def __init__(self, team, postgres, redis, provider):
        self.team, self.postgres, self.redis, self.provider = team, postgres, redis, provider
        self.embeddings_are_down = False
        self.random = random.Random(SEED)
        self.workers = [team.start_worker("--concurrency", 2) for _ in range(3)]
        self.gateways = [team.start_gateway() for _ in range(2)]
        self.urls = [gateway.url for gateway in self.gateways]
        self.acknowledged = {f"s{number}": [] for number in range(6)}

    def call(self, name, /, **arguments):
        """As a client would: try the other gateway, and again until one answers."""
        for url in itertools.islice(itertools.cycle(self.urls), 600):
            with contextlib.suppress(Unavailable):
                return Client(url, ADMIN_TOKEN, timeout=10).call(name, arguments)
            time.sleep(0.1)
        pytest.fail(f"{name} was never answered")

    def write(self, session):
        event_id = f"{session}-{len(self.acknowledged[session])}"
        event = {"id": event_id, "role": "user", "content": f"Please handle case {event_id}."}
        self.call("append_events", scopeKey="r", sessionId=session, events=[event])
        self.acknowledged[session].append(event_id)
        self.call("submit_distill_job", scopeKey="r", sessionId=session, maxAttempts=25)

    def writes_go_on(self):
        before = sum(map(len, self.acknowledged.values()))
        eventually(lambda: sum(map(len, self.acknowledged.values())) > before + 3, what="a write")

    def kill_worker(self):
        self.workers.pop(self.random.randrange(3)).kill()
        self.workers.append(self.team.start_worker("--concurrency", 2))

    def kill_gateway(self):
        dead = self.gateways.pop(0)
        dead.kill()
        dead.wait()
        self.gateways.append(self.team.start_gateway(int(dead.url.rpartition(":")[2])))

    def freeze_workers(self):
        with frozen(*self.random.sample(self.workers, 2)):
            time.sleep(2 * LEASE_SECONDS)

    def repeat_messages(self):
        broker = Broker(load_settings(redis_url=self.redis.url))
        for job in self.call("list_jobs", limit=30) * 2:
            broker.publish([(Queue(*job["queue"].split(".")), job["id"])])
        broker.close()

    def flush_redis(self):
        Redis.from_url(self.redis.url).flushall()

    def stop_redis(self):
        self.redis.stop()
        self.writes_go_on()
        self.redis.start()

    def freeze_redis(self):
        with frozen(self.redis.process):
            self.writes_go_on()

    def lose_vectors(self):
        self.embeddings_are_down = True
        query = {"scopeKey": "r", "query": "case", "types": ["evidence"]}
        assert {hit["retrieval"]["method"] for hit in self.call("search", **query)} == {"keyword"}
        self.writes_go_on()
        self.embeddings_are_down = False

    def reach_the_cap(self):
        # A call that the old cap admitted could pass a lower one, so first let those end.
        self.call("set_budgets", usdPerDay=0)
        eventually(lambda: not self.call("status")["jobs"]["running"], 120, "the calls in flight")
        cap = round(self.call("status")["spend"]["todayUsd"] + 0.06, 6)
        before = self.provider.bill
        self.call("set_budgets", usdPerDay=cap)

        def is_parked_within_it():
            bill, status = self.provider.bill, self.call("status")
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


def everything(cluster, operation, **arguments):
    items, cursor = [], None
    while True:
        page = cluster.call(
            operation, scopeKey="r", page=True, cursor=cursor, limit=500, **arguments
        )
        items += page["items"]
        if not (cursor := page["page"]["nextCursor"]):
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
    cluster, calm = Cluster(team, postgres, redis, provider), threading.Event()
    embedder.script = lambda body: {"status": 503} if cluster.embeddings_are_down else {}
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
                    time.sleep(1)
        finally:
            calm.set()
        writer.result()

    def settled():
        status = cluster.call("status")
        return not any(status["jobs"][name] for name in ("queued", "running", "parked")) and status

    status = eventually(settled, 180, "the jobs to finish")
    assert (status["jobs"]["failed"], status["undistilledSessions"]) == (0, 0)
    assert provider.bill <= status["spend"]["todayUsd"]
    assert status["embeddings"]["coverage"]["embedded"] == status["embeddings"]["coverage"]["total"]
    for session, acknowledged in cluster.acknowledged.items():
        events = everything(cluster, "list_events", sessionId=session)
        checkpoints = everything(cluster, "list_checkpoints", sessionId=session)[::-1]
        covered = [
            seq for each in checkpoints for seq in range(each["fromSeq"], each["throughSeq"] + 1)
        ]
        assert [event["id"] for event in events] == acknowledged
        assert covered == [event["seq"] for event in events]
        # A job that committed twice would have found its own window distilled the second time.
        for checkpoint in checkpoints:
            job = cluster.call("get_job", jobId=checkpoint["metadata"]["jobId"])
            assert "alreadyDistilled" not in job["result"]
