"""Four workers use up a cap in each vendor's format, while the vendor keeps its own bill."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.jobs.models import Job
from teamlore.providers.models import ProviderState
from teamlore.spend.models import ProviderCall
from teamlore_workers.run import Services
from teamlore_workers.runner import JobFailed, Runner
from tests.support.provider import FAULTS, RandomFaults
from tests.support.services import eventually

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("database_url", ["postgresql"], indirect=True),
]

WORKERS = 4
JOBS = 80
# What is left for less than one reservation cannot be used. Each cap is over 20 reservations.
CAPS = {"openai": 0.28, "anthropic": 0.75, "gemini": 0.62}
# Long enough for OpenAI and Gemini to cache the prompt.
TURN = "Please look at how the importer handles this case, and report what you find. " * 52
UNKNOWN_OUTCOMES = ("server_error", "dropped")


def recorded(lore):
    """Calls in flight count at their worst case."""
    return sum(lore.rows(select(ProviderCall.cost))) / 1e9


def inject(vendor, kinds):
    """Give 30% of requests a fault. The others reason at length, so few calls use up the cap."""
    faults = RandomFaults(seed=52, share=0.3, kinds=kinds)
    vendor.script = lambda body: faults(body) or {"reasoning": 1_000}
    return faults


def work_until_the_cap(lore, vendor, cap):
    lore.call("set_budgets", scopeKey=None, usdPerDay=cap)
    runners = [Runner(Services(lore.database), f"worker-{number}") for number in range(WORKERS)]

    def deliver(runner, job_ids):
        for job_id in job_ids:
            with contextlib.suppress(JobFailed):
                runner.deliver(job_id)
            # The bill is read first, since it only grows.
            assert vendor.bill <= recorded(lore) <= cap

    def run_a_round():
        # Pauses and waits are skipped.
        lore.execute(update(ProviderState).values(blocked_until=None))
        lore.execute(update(Job).where(Job.status == "queued").values(run_at=db_now(-1)))
        lore.recover()
        queued = lore.rows(select(Job.id).where(Job.status == "queued").limit(2 * WORKERS))
        shares = [queued[number::WORKERS] for number in range(WORKERS)]
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(deliver, runners, shares))
        return not queued

    eventually(run_a_round, 120)


def test_bill_stays_below_the_record_and_the_cap_is_used(open_lore, vendor, impatient):
    cap = CAPS[vendor.settings["model"].partition("/")[0]]
    lore = open_lore(**vendor.settings, lesson_model="none")
    for number in range(JOBS):
        lore.submit_distill(f"Case {number}. {TURN}", session=f"s{number}", maxAttempts=25)

    known_outcomes = [kind for kind in FAULTS if kind not in UNKNOWN_OUTCOMES]
    faults = inject(vendor, known_outcomes)
    work_until_the_cap(lore, vendor, cap)
    assert set(faults.counts) == set(known_outcomes)
    assert vendor.bill >= 0.95 * cap

    # Each of these uses up its worst case, so the record reaches the cap before the bill does.
    faults = inject(vendor, UNKNOWN_OUTCOMES)
    cap = round(1.4 * cap, 6)
    work_until_the_cap(lore, vendor, cap)
    assert set(faults.counts) == set(UNKNOWN_OUTCOMES)
    assert vendor.bill < recorded(lore)
    assert recorded(lore) >= 0.95 * cap
    assert set(lore.rows(select(Job.status))) == {"succeeded", "parked"}
