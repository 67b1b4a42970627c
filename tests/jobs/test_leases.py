from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from teamlore.checkpoints import scheduling
from teamlore.db.clock import db_now
from teamlore.jobs import leases
from teamlore.jobs.leases import LeaseLost, Park
from teamlore.jobs.models import Job
from teamlore.jobs.payloads import Distill
from teamlore_workers import registry, runner
from teamlore_workers.runner import JobFailed

RULE = "We chose UUIDv7 for ids."


@pytest.fixture
def distill_with(lore, monkeypatch):
    def replace_handler(function):
        monkeypatch.setitem(registry.HANDLERS, "distill", registry.Handler(Distill, function))

    return replace_handler


def crash(*_):
    raise RuntimeError("disk on fire")


@pytest.mark.parametrize("taken_over", [True, False])
def test_worker_that_lost_its_lease_commits_nothing(lore, taken_over):
    job = lore.submit_distill(RULE)
    stale = lore.runner.claim(job)
    lore.expire_lease(job)
    current = lore.runner.claim(job) if taken_over else None
    before = lore.dump()

    with pytest.raises(LeaseLost):
        lore.runner.run(stale)
    assert lore.dump() == before

    lore.runner.run(current or lore.runner.claim(job))
    assert [checkpoint["metadata"]["jobId"] for checkpoint in lore.checkpoints()] == [job]


def test_stale_worker_can_neither_renew_nor_fail_the_job(lore, distill_with):
    job = lore.submit_distill(RULE)
    stale = lore.runner.claim(job)
    lore.expire_lease(job)
    lore.runner.claim(job)
    distill_with(crash)

    with lore.database.write() as tx:
        assert not leases.renew(tx, [stale])
    with pytest.raises(LeaseLost):
        lore.runner.run(stale)
    assert (lore.job(job)["status"], lore.job(job)["failures"]) == ("running", 1)


def test_one_of_many_deliveries_runs_the_job(lore):
    job = lore.submit_distill(RULE)
    with ThreadPoolExecutor(8) as pool:
        outcomes = sorted(pool.map(lore.runner.deliver, [job] * 8))
    assert outcomes == ["skipped"] * 7 + ["succeeded"]
    assert lore.job(job)["attempts"] == 1


@pytest.mark.parametrize(("deadline", "renewed"), [(900, True), (-1, False)])
def test_heartbeat_renews_a_lease_up_to_the_deadline(
    lore, distill_with, monkeypatch, deadline, renewed
):
    monkeypatch.setattr(runner, "DEADLINE_SECONDS", deadline)
    job = lore.submit_distill(RULE)
    reclaimed = []

    def slow(run, _):
        lore.execute(update(Job).values(lease_expires_at=db_now(-1)))
        lore.runner.heartbeat()
        with lore.database.write() as tx:
            reclaimed.extend(leases.reclaim_expired(tx))

    distill_with(slow)
    lore.runner.deliver(job)
    assert (reclaimed == []) == renewed


def test_failures_back_off_and_end_in_a_visible_failed_state(lore, monkeypatch):
    job = lore.submit_distill(RULE, maxAttempts=2)
    # The last step of the finishing transaction, so everything before it must roll back.
    monkeypatch.setattr(scheduling, "schedule_next_window", crash)

    with pytest.raises(JobFailed):
        lore.runner.deliver(job)
    assert lore.job(job)["status"] == "queued"
    assert lore.runner.deliver(job) == "skipped"
    lore.make_due(job)
    with pytest.raises(JobFailed):
        lore.runner.deliver(job)

    (failed,) = lore.call("list_jobs", status="failed")
    assert (failed["id"], failed["attempts"]) == (job, 2)
    assert "disk on fire" in failed["error"]["message"]
    assert lore.call("status")["jobs"]["failed"] == 1
    assert lore.checkpoints() == lore.call("list_memory_candidates") == []
    assert "UUIDv7" in lore.briefing()

    monkeypatch.undo()
    assert not lore.call("submit_distill_job", sessionId="s1")["requeued"]
    assert lore.call("submit_distill_job", sessionId="s1", retryFailed=True)["requeued"]
    lore.drain()
    assert len(lore.checkpoints()) == 1


def test_retry_delay_doubles_up_to_a_ceiling():
    for failures, middle in ((1, 1), (4, 8), (5_000, 300)):
        assert 0.75 * middle <= leases.retry_delay(failures) <= 1.25 * middle


def test_job_that_keeps_killing_its_worker_fails(lore):
    job = lore.submit_distill(RULE, maxAttempts=2)
    for _ in range(2):
        lore.runner.claim(job)
        lore.expire_lease(job)
    assert (lore.job(job)["status"], lore.job(job)["error"]["code"]) == ("failed", "lease_expired")


def test_parking_uses_no_retry(lore, distill_with):
    def wait(*_):
        raise Park("Later.", code="later", seconds=60)

    job = lore.submit_distill(RULE, maxAttempts=1)
    distill_with(wait)
    for _ in range(3):
        assert lore.runner.deliver(job) == "parked"
        with lore.database.write() as tx:
            assert leases.release_parked(tx, Job.run_at <= db_now()) == 0
            assert leases.release_parked(tx) == 1
    assert (lore.job(job)["attempts"], lore.job(job)["failures"]) == (3, 0)


def test_payload_of_a_newer_release_waits_for_a_newer_worker(lore):
    job = lore.submit_distill(RULE)
    lore.execute(update(Job).values(payload={"version": 2}))
    assert lore.runner.deliver(job) == "parked"
    assert lore.rows(select(Job.failures)) == [0]
