"""The broker, the cache and the workers on a real Redis."""

import contextlib
import time

import httpx
import pytest
from redis import Redis, RedisError

from teamlore import InvalidRequest, Unavailable
from teamlore.jobs import redis_client
from teamlore.jobs.broker import Broker, Delivery
from teamlore.jobs.kinds import QUEUES
from teamlore.settings import load_settings
from tests.support.relay import Relay
from tests.support.services import accepts, eventually, free_port


def publish(url):
    with contextlib.closing(Broker(load_settings(redis_url=url))) as broker:
        broker.publish([Delivery(QUEUES[0], "a-job")])


def queue_length(url):
    with redis_client.connect(load_settings(redis_url=url), timeout=5) as client:
        return client.llen(QUEUES[0].name)


def distill(machine, session="s"):
    """Submit a job, and wait until a worker has done it."""
    client = machine.client()
    client.call("append_raw", scopeKey="r", sessionId=session, role="user", content="Hello.")
    job_id = client.call("submit_distill_job", scopeKey="r", sessionId=session)["jobId"]
    eventually(lambda: client.call("get_job", jobId=job_id)["status"] == "succeeded", what="a job")


def test_every_client_refuses_a_certificate_that_it_cannot_trust(tls_redis):
    trusting = f"{tls_redis.url}?ssl_ca_certs={tls_redis.certificate}"
    under_another_name = trusting.replace("127.0.0.1", "localhost")
    for url in (tls_redis.url, f"{tls_redis.url}?ssl_cert_reqs=CERT_REQUIRED", under_another_name):
        with pytest.raises(Unavailable, match="certificate verify failed"):
            publish(url)
        with pytest.raises(RedisError, match="certificate verify failed"):
            queue_length(url)
    assert queue_length(trusting) == 0


def test_every_client_reads_the_tls_options_alike(tls_redis):
    queries = [
        f"ssl_ca_certs={tls_redis.certificate}",
        f"ssl_ca_certs={tls_redis.certificate}&ssl_cert_reqs=CERT_REQUIRED",
        "ssl_cert_reqs=none",
        "ssl_cert_reqs=CERT_NONE",
    ]
    for count, query in enumerate(queries, start=1):
        publish(f"{tls_redis.url}?{query}")
        assert queue_length(f"{tls_redis.url}?{query}") == count
    with pytest.raises(InvalidRequest, match="required, optional or none"):
        publish(f"{tls_redis.url}?ssl_cert_reqs=yes")


def test_team_works_over_tls_and_a_worker_without_trust_says_why(team, tls_redis):
    doubter = team.start_worker(redis_url=tls_redis.url)
    team.settings["redis_url"] = f"{tls_redis.url}?ssl_ca_certs={tls_redis.certificate}"
    port = free_port()
    team.start_server("flower", "--port", port, flower_password="secret")
    team.start_gateway()
    eventually(lambda: "certificate verify failed" in team.log.read_text())
    assert not (team.home / "worker.alive").exists()
    doubter.kill()

    team.start_worker()
    distill(team)

    eventually(lambda: accepts(port), what="Flower")
    flower_url = f"http://127.0.0.1:{port}/api/queues/length"
    reply = httpx.get(flower_url, auth=("teamlore", "secret"), timeout=30)
    assert reply.json()["active_queues"]


@pytest.mark.slow
def test_worker_is_not_called_alive_on_a_silent_connection_and_recovers(team, redis):
    health_file = team.home / "worker.alive"

    def seconds_since_touched():
        return time.time() - health_file.stat().st_mtime

    with Relay(redis.port) as relay:
        # The heartbeat goes on all along, so it must not be what touches the file.
        team.start_worker(redis_url=f"redis://127.0.0.1:{relay.port}/0", lease_seconds=3)
        team.start_gateway()
        distill(team, "before")

        relay.silence()
        eventually(lambda: seconds_since_touched() > 4, what="the file to grow old")
        relay.pass_new_connections()

        distill(team, "after")
        eventually(lambda: seconds_since_touched() < 4, what="the file to be touched")


def test_health_file_stays_fresh_under_the_longest_lease(laptop):
    laptop.settings["lease_seconds"] = 3_600
    laptop.start_embedded_gateway()
    health_file = laptop.home / "worker.alive"
    health_file.unlink()
    eventually(health_file.exists)


@pytest.fixture
def foreign_celery_project(redis, monkeypatch):
    """Set what a developer's shell has for another project. Return a client of its database."""
    url = f"redis://127.0.0.1:{redis.port}/7"
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", url)
    for name in ("CELERY_LOADER", "CELERY_CONFIG_MODULE", "DJANGO_SETTINGS_MODULE"):
        monkeypatch.setenv(name, "shop.settings")
    # Celery reads this one as it is imported, and fails on it.
    monkeypatch.setenv("CELERY_BENCH_EVERY", "often")
    with Redis.from_url(url) as client:
        yield client


@pytest.fixture
def running_fork_server(laptop):
    """Start the process that commands are forked from, while the environment is still clean."""
    laptop.run("--version")


def test_embedded_gateway_ignores_another_projects_celery(
    running_fork_server, foreign_celery_project, laptop
):
    distill(laptop)
    assert foreign_celery_project.keys() == []


def test_team_ignores_another_projects_celery(running_fork_server, foreign_celery_project, team):
    team.start_worker()
    team.start_gateway()
    distill(team)
    assert foreign_celery_project.keys() == []
