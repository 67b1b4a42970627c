"""200 jobs at once, against a cap and a provider that keeps its own bill."""

import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from teamlore.db.clock import db_now
from teamlore.jobs.models import Job
from tests.support.harness import Harness
from tests.support.services import eventually

pytestmark = pytest.mark.slow

JOBS = 200
SLOTS = 8
FAULTS = [
    {"status": 429, "headers": {"Retry-After": "0.2"}},
    {"status": 500},
    {"delay": 4},
    {"trickle": True},
    {"usage": False},
    {"reset": True},
]


def submit(lore, numbers):
    for number in numbers:
        lore.submit_distill(
            f"Please handle case {number:03}.", session=f"s{number:03}", maxAttempts=25
        )


def distill_jobs(status):
    (queue,) = [queue for queue in status["queues"] if queue["name"] == "distill.live"]
    return queue


def rests_at_the_cap(status):
    if status["jobs"]["queued"] or status["jobs"]["running"]:
        return False
    problems = " ".join(status["problems"])
    return "daily cap" in problems and "is paused" not in problems


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_without_faults_the_record_is_the_bill_and_the_cap_is_used(lore, provider):
    submit(lore, [0])
    lore.drain()
    cap = round(100 * provider.bill, 6)
    lore.call("set_budgets", scopeKey=None, usdPerDay=cap)
    submit(lore, range(1, JOBS))

    due = select(Job.id).where(Job.status == "queued", Job.run_at <= db_now()).order_by(Job.id)

    def run_due_jobs_together():
        with ThreadPoolExecutor(SLOTS) as pool:
            list(pool.map(lore.runner.deliver, lore.rows(due)))
        return rests_at_the_cap(lore.call("status"))

    eventually(run_due_jobs_together, 180)
    status = lore.call("status")
    assert status["spend"]["todayUsd"] == provider.bill
    assert 0.9 * cap <= provider.bill <= cap
    jobs = distill_jobs(status)
    assert jobs["succeeded"] + jobs["parked"] == JOBS


class FaultyScript:
    """Holds one call for each slot, and then breaks every fifth call in another way."""

    def __init__(self):
        self.calls_to_hold = SLOTS
        self.let_go = threading.Event()
        self.treatments = []
        self._faults = itertools.cycle(FAULTS)
        self._random = random.Random(3)

    def __call__(self, body):
        if self.calls_to_hold:
            self.calls_to_hold -= 1
            return {"hold": self.let_go}
        if len(self.treatments) % 5 == 0:
            treatment = next(self._faults)
        else:
            treatment = {"delay": self._random.random() / 20}
        self.treatments.append(treatment)
        return treatment


@pytest.fixture
def gateway(team):
    """The operations on the team's database, in this process. The workers publish the jobs."""
    harness = Harness(**team.settings)
    with contextlib.closing(harness):
        yield harness


def test_under_faults_the_bill_stays_below_the_record_and_the_cap(team, gateway, provider):
    cap = 1.2
    script = FaultyScript()
    provider.script = script
    team.settings |= provider.settings
    team.settings |= {"budget_usd_per_day": cap, "lease_seconds": 6, "model_timeout_seconds": 3}
    doomed_workers = [team.start_worker("--concurrency", 1) for _ in range(2)]
    for _ in range(2):
        team.start_worker("--concurrency", 3)
    eventually(lambda: gateway.call("status")["workers"] == 4, 120)

    # Two workers die with calls in flight.
    submit(gateway, range(SLOTS))
    eventually(lambda: script.calls_to_hold == 0, 120)
    for worker in doomed_workers:
        worker.kill()
    submit(gateway, range(SLOTS, JOBS))

    def holds_and_is_at_rest():
        bill = provider.bill
        status = gateway.call("status")
        spend = status["spend"]
        # A call in flight is on the bill already, and is only reserved here.
        assert bill <= round(spend["todayUsd"] + spend["reservedUsd"], 9) <= cap
        return status if rests_at_the_cap(status) else None

    jobs = distill_jobs(eventually(holds_and_is_at_rest, 240))
    script.let_go.set()
    assert all(fault in script.treatments for fault in FAULTS)
    assert jobs["succeeded"] + jobs["parked"] == JOBS
    assert jobs["succeeded"] == len(gateway.checkpoints())
    assert jobs["succeeded"] > 20
    calls = gateway.call("list_llm_usage_events", limit=500)
    assert {call["outcome"] for call in calls} == {"settled", "released", "unknown"}
    assert "abandoned" in {call["errorCode"] for call in calls}
