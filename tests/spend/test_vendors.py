"""Errors, refusals and tokens in each vendor's own format."""

import pytest
from sqlalchemy import select

from teamlore.jobs.models import Job
from teamlore.providers.models import ProviderState
from teamlore.spend.models import ProviderCall
from tests.lessons.test_judge import CORRECTION
from tests.spend.test_outages import let_the_pause_pass
from tests.support.provider import ScriptedProvider

# What a vendor's answer means does not depend on the database.
pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

ASK = "Add rate limiting to the API."
RULE = "Never deploy on a Friday."


@pytest.fixture
def lore(open_lore, vendor):
    return open_lore(**vendor.settings, lesson_model="none")


def recorded(lore):
    return sum(lore.rows(select(ProviderCall.cost))) / 1e9


def test_reasoning_and_cache_writes_are_recorded_as_billed(lore, vendor):
    vendor.play({"reasoning": 1_500, "cache_write": True})
    lore.distill(ASK)
    assert len(vendor.requests) == 1
    assert recorded(lore) == vendor.bill > 0


def test_model_is_asked_for_its_lowest_effort_unless_another_is_set(open_lore, lore, vendor):
    lore.distill(ASK)
    open_lore(**vendor.settings, model_reasoning_effort="high").distill(ASK, session="b")
    lowest, chosen = (vendor.vendor.read(body).reasoning_tokens for body in vendor.requests)
    assert lowest < chosen
    assert "'high'" in str(vendor.requests[1])


@pytest.mark.parametrize("error", ["overloaded", "rate_limit", "account"])
def test_outage_costs_nothing_and_every_job_finishes_after_it(lore, vendor, impatient, error):
    vendor.script = lambda body: {"error": error}
    for number in range(3):
        lore.submit_distill(ASK, session=f"s{number}", maxAttempts=1)
    for _ in range(4):
        let_the_pause_pass(lore)
    assert lore.rows(select(Job.failures)) == [0] * 3
    assert lore.checkpoints() == []
    assert recorded(lore) == 0

    vendor.play()
    let_the_pause_pass(lore)
    model = vendor.settings["model"]
    assert [checkpoint["provider"] for checkpoint in lore.checkpoints()] == [model] * 3
    assert recorded(lore) == vendor.bill


def test_account_error_pauses_the_provider_at_once_and_is_quoted(lore, vendor, impatient):
    vendor.script = lambda body: {"error": "account"}
    lore.distill(ASK)
    (state,) = lore.rows(select(ProviderState))
    assert vendor.vendor.errors["account"].message in state.last_failure
    assert lore.rows(select(ProviderCall.error_code).order_by(ProviderCall.id))[-1] == (
        "provider_refused"
    )


def test_probe_that_meets_an_overloaded_provider_costs_nothing(lore, vendor, impatient):
    vendor.play({"error": "bad_request"}, {"error": "overloaded"})
    lore.distill(ASK)
    assert len(lore.checkpoints()) == 1
    assert recorded(lore) == vendor.bill


def test_wait_that_the_vendor_asks_for_is_kept(lore, vendor, impatient):
    vendor.play({"error": "rate_limit", "wait": 40})
    lore.distill(ASK)
    (job,) = lore.rows(select(Job))
    assert 30 < (job.run_at - job.started_at).total_seconds() < 50


def test_refused_window_is_distilled_by_rule_and_the_conversation_goes_on(lore, vendor):
    vendor.play({"refuse": True})
    job = lore.submit_distill(ASK)
    lore.drain()
    lore.distill("Now document it.")

    providers = [checkpoint["provider"] for checkpoint in lore.checkpoints()]
    assert providers == ["rules", vendor.settings["model"]]
    assert "declined to answer" in lore.job(job)["result"]["byRuleBecause"]
    assert len(vendor.requests) == 2
    assert recorded(lore) == vendor.bill


def test_window_that_alone_is_a_bad_request_is_distilled_by_rule(lore, vendor):
    vendor.script = lambda body: {"error": "bad_request"} if ASK in str(body) else {}
    lore.distill(ASK)
    assert [checkpoint["provider"] for checkpoint in lore.checkpoints()] == ["rules"]
    assert lore.rows(select(ProviderState.failures_in_a_row)) in ([], [0])


def test_azures_content_filter_is_not_asked_twice(open_paid, provider):
    lore = open_paid(model="azure/my-deployment")
    message = "The response was filtered due to the prompt triggering Azure OpenAI's content "
    provider.play({"status": 400, "message": message + "management policy."})
    lore.distill(ASK)
    assert [checkpoint["provider"] for checkpoint in lore.checkpoints()] == ["rules"]
    assert (len(provider.requests), recorded(lore)) == (1, 0)


def test_candidate_that_the_model_refuses_to_audit_is_left_to_a_person(open_paid, provider):
    lore = open_paid(distill_model="rules", lesson_model="none")
    provider.play({"refuse": True})
    audit = lore.candidate(RULE)["reviewMetadata"]["audit"]
    assert (audit["decision"], audit["riskCodes"]) == ("needs_review", ["refused_by_model"])


def test_judge_passes_over_what_it_refuses_and_reads_what_comes_later(open_paid, provider):
    lore = open_paid(distill_model="rules", audit_model="rules")
    provider.play({"refuse": True})
    lore.distill(CORRECTION)
    lore.distill(f"again: {CORRECTION}", session="b")

    assert len(provider.requests) == 2
    status = lore.call("status")
    assert (status["lessons"]["unjudgedParagraphs"], status["jobs"]["failed"]) == (0, 0)


def test_openais_own_server_is_told_not_to_cache(open_lore, monkeypatch):
    with ScriptedProvider(vendor="openai") as openai:
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
        lore = open_lore(model=openai.settings["model"], model_api_key="key-for-tests")
        lore.distill(ASK)
    assert openai.requests[0]["prompt_cache_options"] == {"mode": "explicit"}


def test_vendors_own_key_is_not_sent_to_another_server(open_lore, monkeypatch):
    for name in ("openai", "anthropic"):
        monkeypatch.setenv(f"{name.upper()}_API_KEY", "key-for-the-vendor")
        with ScriptedProvider(vendor=name) as server:
            lore = open_lore(model=server.settings["model"], model_api_base=server.url)
            lore.distill(ASK, session=name)
        assert len(server.requests) == 1
        assert "key-for-the-vendor" not in str(server.headers)


def test_server_that_wants_the_limit_under_its_new_name_gets_it(open_paid, provider):
    lore = open_paid(model="azure/my-deployment")
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    refusal = {"status": 400, "message": message}
    provider.script = lambda body: refusal if "max_tokens" in body else {}
    for session in ("a", "b"):
        lore.distill(ASK, session=session)
    limits = [request.get("max_completion_tokens") for request in provider.requests]
    assert limits == [None, 2_048, 2_048]


def test_reply_that_used_its_whole_limit_is_repaired_with_more_room(open_paid, provider):
    provider.play({"text": '{"summary": "Lim', "finish": "stop"})
    open_paid(model_max_tokens=150).distill(ASK)
    assert [request["max_tokens"] for request in provider.requests] == [150, 300]


def test_local_model_is_not_reached_through_a_proxy(open_paid, provider, monkeypatch):
    with ScriptedProvider() as proxy:
        proxy.script = lambda body: {"status": 502}
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "example.com")
        open_paid().distill(ASK)
    assert (len(proxy.requests), len(provider.requests)) == (0, 1)


def test_reply_without_usage_is_never_recorded_below_its_bill(lore, vendor, impatient):
    vendor.play({"usage": False})
    lore.distill("Add rate limiting to the API.")

    assert len(lore.checkpoints()) == 1
    assert lore.call("status")["spend"]["todayUsd"] > vendor.bill


def test_status_says_when_rules_stand_in_for_the_model(lore, vendor):
    vendor.play({"refuse": True})
    lore.distill("Add rate limiting to the API.")

    (problem,) = lore.call("status")["problems"]
    assert problem.startswith("Rules distilled 1 recent window in place of the model.")
