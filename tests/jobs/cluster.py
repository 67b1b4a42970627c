"""Two gateways and three workers, as real processes, and the faults that can strike them."""

import contextlib
import itertools
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest
from redis import Redis

from teamlore import Client, Unavailable
from teamlore.jobs.broker import Broker, Delivery
from teamlore.jobs.kinds import Queue
from teamlore.providers.gate import FAILURES_TO_OPEN
from teamlore.settings import load_settings
from tests.support.machine import ADMIN_TOKEN
from tests.support.services import eventually

LEASE_SECONDS = 3
WORKERS = 3
GATEWAYS = 2
SESSIONS = 6
LONGEST_STALL_SECONDS = 0.5


class Cluster:
    """The deployment under test, with a method for each fault."""

    def __init__(self, team, postgres, redis, provider, seed):
        self.team = team
        self.postgres = postgres
        self.redis = redis
        self.provider = provider
        self.embeddings_are_down = False
        self.refused_embeddings = 0
        self.random = random.Random(seed)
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

    def wait_for_writes(self, count=4):
        before = self.count_writes()
        eventually(lambda: self.count_writes() >= before + count, what="a write")

    def heavy_faults(self):
        """List the faults that take seconds to recover from, each with what it strikes."""
        return [
            ("workers", self.kill_worker),
            ("workers", self.freeze_workers),
            ("gateways", self.kill_gateway),
            ("Redis", self.stop_redis),
            ("Redis", self.freeze_redis),
            ("PostgreSQL", self.restart_postgres),
            ("provider", self.lose_vectors),
            ("provider", self.reach_the_cap),
        ]

    def light_faults(self):
        return [
            ("workers", self.stall_worker),
            ("gateways", self.stall_gateway),
            ("Redis", self.repeat_messages),
            ("Redis", self.flush_redis),
            ("Redis", self.cut_redis_connections),
            ("PostgreSQL", self.cut_database_connections),
        ]

    def stall_worker(self):
        self._stall(self.random.choice(self.workers))

    def stall_gateway(self):
        # Clients try this one first.
        self._stall(next(each for each in self.gateways if each.url == self.urls[0]))

    def _stall(self, process):
        with frozen(process):
            time.sleep(self.random.uniform(0, LONGEST_STALL_SECONDS))

    def cut_redis_connections(self):
        with Redis.from_url(self.redis.url) as client:
            client.client_kill_filter(_type=self.random.choice(["normal", "pubsub"]), skipme=True)

    def cut_database_connections(self):
        """End about a third of the connections, whatever they are in the middle of."""
        cut = """
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND pid != pg_backend_pid() AND mod(pid, 3) = %s
        """
        with psycopg.connect(self.team.settings["database_url"], autocommit=True) as connection:
            connection.execute(cut, [self.random.randrange(3)])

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
        spend = self.call("status")["spend"]
        cap = round(spend["todayUsd"] + spend["reservedUsd"] + 0.06, 6)
        before = self.provider.bill
        self.call("set_budgets", usdPerDay=cap)

        def is_parked_within_it():
            bill = self.provider.bill
            status = self.call("status")
            spend = status["spend"]
            assert max(bill, round(spend["todayUsd"] + spend["reservedUsd"], 6)) <= cap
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
