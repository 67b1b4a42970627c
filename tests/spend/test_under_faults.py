"""Four worker processes and 200 jobs against a provider that keeps its own bill."""

import random
import threading

import pytest

from tests.support.services import eventually

pytestmark = pytest.mark.slow

JOBS = 200


def submit(client, numbers):
    for number in numbers:
        session = {"scopeKey": "r", "sessionId": f"s{number:03}"}
        client.call("append_raw", session, role="user", content=f"Please handle case {number:03}.")
        client.call("submit_distill_job", session, maxAttempts=25)


def at_rest(client):
    status = client.call("status")
    jobs = status["jobs"]
    at_the_cap = any("daily cap" in problem for problem in status["problems"])
    paused = any("is paused" in problem for problem in status["problems"])
    return not (jobs["queued"] or jobs["running"] or paused) and at_the_cap and status


def deploy(team, provider, **settings):
    team.settings |= provider.settings | settings
    workers = [team.start_worker("--concurrency", 2) for _ in range(4)]
    team.start_gateway()
    eventually(lambda: team.client().call("status")["workers"] == 4, 120)
    return workers, team.client()


def test_without_faults_the_record_is_the_bill_and_the_cap_is_used(team, provider):
    _, client = deploy(team, provider)
    submit(client, [0])
    eventually(lambda: client.call("status")["jobs"]["succeeded"], 120)
    cap = round(100 * provider.bill, 6)
    client.call("set_budgets", usdPerDay=cap)
    submit(client, range(1, JOBS))

    status = eventually(lambda: at_rest(client), 180)
    assert status["spend"]["todayUsd"] == provider.bill
    assert 0.9 * cap <= provider.bill <= cap
    assert status["jobs"]["succeeded"] + status["jobs"]["parked"] == JOBS


def test_under_faults_the_bill_stays_below_the_record_and_the_cap(team, provider):
    cap, chance, never = 1.2, random.Random(3), threading.Event()
    faults = [
        {"status": 429, "headers": {"Retry-After": "0.2"}},
        {"status": 500},
        {"delay": 4},
        {"trickle": True},
        {"usage": False},
        {"reset": True},
    ]
    pending, served = [{"hold": never}] * 8, []

    def script(body):
        if pending:
            return pending.pop()
        served.append(
            faults[len(served) // 5 % len(faults)]
            if len(served) % 5 == 0
            else {"delay": chance.random() / 20}
        )
        return served[-1]

    provider.script = script
    workers, client = deploy(
        team, provider, budget_usd_per_day=cap, lease_seconds=6, model_timeout_seconds=3
    )
    submit(client, range(JOBS))
    # Two workers die with calls in flight.
    eventually(lambda: not pending, 120)
    for worker in workers[:2]:
        worker.kill()
        team.start_worker("--concurrency", 2)

    def holds_so_far():
        bill = provider.bill
        assert bill <= client.call("status")["spend"]["todayUsd"] <= cap
        return at_rest(client)

    status = eventually(holds_so_far, 240)
    never.set()
    assert all(fault in served for fault in faults)
    assert status["jobs"]["succeeded"] + status["jobs"]["parked"] == JOBS
    assert (
        status["jobs"]["succeeded"]
        == len(client.call("list_checkpoints", scopeKey="r", limit=500))
        > 20
    )
    outcomes = {event["outcome"] for event in client.call("list_llm_usage_events", limit=500)}
    assert outcomes == {"settled", "released", "unknown"}
