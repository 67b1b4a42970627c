from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event

import pytest
from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.jobs.models import Job
from teamlore.providers.models import ProviderState
from teamlore.spend.models import ProviderCall
from teamlore_workers.runner import JobFailed
from tests.support.harness import Harness
from tests.support.provider import ScriptedProvider
from tests.support.services import eventually, free_port

ASK = "Add rate limiting to the API."


def let_the_pause_pass(lore):
    lore.execute(update(ProviderState).values(blocked_until=db_now(-1)))
    lore.execute(update(Job).where(Job.status == "queued").values(run_at=db_now(-1)))
    lore.recover()
    lore.drain()


def outage_of_five_pauses(lore):
    for number in range(6):
        lore.submit_distill(ASK, session=f"s{number}", maxAttempts=1)
    for _ in range(5):
        let_the_pause_pass(lore)
    assert "is paused" in lore.call("status")["problems"][-1]
    assert lore.rows(select(Job.failures)) == [0] * 6


def recovers_by_itself(lore):
    let_the_pause_pass(lore)
    assert len(lore.checkpoints()) == 6


@pytest.mark.parametrize("status", [401, 429, 503])
def test_refusals_burn_neither_budget_nor_retries(lore, provider, impatient, status):
    provider.script = lambda body: {"status": status, "message": "Not with key-for-tests."}
    outage_of_five_pauses(lore)
    assert lore.call("status")["spend"]["todayUsd"] == 0
    assert len(provider.requests) <= 7
    assert "key-for-tests" not in lore.dump()

    provider.play()
    recovers_by_itself(lore)


def test_server_that_is_down_costs_nothing(open_paid, impatient):
    port = free_port()
    lore = open_paid(model_api_base=f"http://127.0.0.1:{port}/v1")
    outage_of_five_pauses(lore)
    assert lore.call("status")["spend"]["todayUsd"] == 0
    with ScriptedProvider(port):
        recovers_by_itself(lore)


def test_errors_that_may_be_billed_stop_after_three_and_tiny_probes_follow(
    lore, provider, impatient
):
    provider.script = lambda body: {"status": 500}
    outage_of_five_pauses(lore)
    assert [request["max_tokens"] for request in provider.requests] == [2_048] * 3 + [16] * 4

    provider.play()
    recovers_by_itself(lore)
    assert lore.call("status")["spend"]["todayUsd"] >= provider.bill


def test_request_that_alone_breaks_the_provider_fails_its_own_job(lore, provider, impatient):
    provider.script = lambda body: {"status": 500} if "limiting" in str(body) else {}
    job = lore.submit_distill(ASK, maxAttempts=1)
    lore.drain()
    with pytest.raises(JobFailed):
        let_the_pause_pass(lore)
    assert lore.job(job)["status"] == "failed"


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "hosted_vllm"])
def test_connection_reset_is_charged_and_never_resent_unmetered(
    open_paid, provider, impatient, vendor
):
    lore = open_paid(model=f"{vendor}/scripted")
    provider.script = lambda body: {"reset": True, "text": ""}
    lore.distill(ASK)
    outcomes = [event["outcome"] for event in lore.call("list_llm_usage_events")]
    assert outcomes == ["unknown"] * 3
    assert len(provider.requests) == 3


def test_trickled_reply_is_cut_off_and_charged_in_full(open_paid, provider, impatient):
    lore = open_paid(model_timeout_seconds=2)
    provider.play({"trickle": True})
    lore.distill(ASK)
    newest, *_, oldest = lore.call("list_llm_usage_events")
    assert (oldest["outcome"], oldest["errorCode"]) == ("unknown", "provider_timeout")
    assert newest["outcome"] == "settled"


def test_retry_after_holds_back_every_job(lore, provider, impatient):
    provider.play({"status": 429, "headers": {"Retry-After": "40"}})
    for session in ("a", "b"):
        lore.distill(ASK, session=session)

    assert len(provider.requests) == 1
    for job in lore.rows(select(Job)):
        assert (job.status, job.failures) == ("queued", 0)
        assert (job.run_at - job.started_at).total_seconds() > 30


def run_together(lore, count):
    jobs = [lore.submit_distill(ASK, session=f"s{number}") for number in range(count)]
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lore.runner.deliver, jobs))

    def all_are_done():
        lore.drain()
        return len(lore.checkpoints()) == count

    eventually(all_are_done)


def test_concurrency_limit_is_shared(open_paid, provider):
    provider.script = lambda body: {"delay": 0.3}
    run_together(open_paid(provider_concurrency=2), 6)
    assert provider.most_active == 2


def test_rate_limit_is_shared(open_paid):
    lore = open_paid(provider_requests_per_minute=200)
    run_together(lore, 4)
    admitted = lore.rows(select(ProviderCall.created_at).order_by(ProviderCall.id))
    assert min(later - earlier for earlier, later in pairwise(admitted)).total_seconds() > 0.25


def test_reply_that_arrives_while_the_database_is_down_is_not_paid_for_again(postgres, provider):
    lore = Harness(database_url=postgres.new_database(), **provider.settings)
    answer = Event()
    provider.play({"hold": answer})
    job = lore.submit_distill("Hello.")
    with ThreadPoolExecutor(1) as pool:
        delivery = pool.submit(lore.runner.deliver, job)
        eventually(lambda: provider.active)
        postgres.stop()
        answer.set()
        eventually(lambda: not provider.active)
        postgres.start()
        assert delivery.result() == "succeeded"
    assert (len(provider.requests), lore.call("status")["spend"]["todayUsd"]) == (1, provider.bill)
    lore.close()
