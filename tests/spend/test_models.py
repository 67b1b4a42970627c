"""Which models are taken, at what price, and what `doctor` is told about them."""

import sys
from decimal import Decimal

import pytest
from sqlalchemy import select, update

from teamlore.admin.estimate import estimate
from teamlore.db.clock import db_now
from teamlore.errors import InvalidRequest
from teamlore.providers import checks
from teamlore.providers.failures import classify
from teamlore.providers.models import ProviderState
from teamlore.settings import load_settings
from teamlore.spend import catalog
from teamlore.spend.models import ProviderCall

ASK = "Add rate limiting to the API."


def distiller(name, **settings):
    return catalog.chat_model(load_settings(model=name, **settings), "distill")


def problems(lore):
    with lore.database.read() as tx:
        return [f"{found.detail} {found.fix}" for found in checks.problems(tx, lore.settings)]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("xai/grok-4.7", "reasoning is billed on top"),
        ("azure_ai/grok-4", "reasoning is billed on top"),
        ("dashscope/qwen3.7-max", "reasoning is billed on top"),
        ("perplexity/sonar", "web searches"),
        ("perplexity/pplx-70b-online", "fee for each request"),
        ("volcengine/kimi-k2-thinking-251104", "No price is known"),
    ],
)
def test_model_with_no_worst_case_is_refused_at_start(name, reason):
    with pytest.raises(InvalidRequest, match=reason):
        catalog.check_models(load_settings(model=name))


@pytest.mark.parametrize(
    "name", ["xai/grok-4.20-non-reasoning", "dashscope/qwen4-max", "ollama/llama3"]
)
def test_bounded_model_of_such_a_vendor_is_taken(name):
    assert distiller(name).name == name


def test_missing_package_is_named_at_start_and_is_never_charged(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(InvalidRequest, match="package google-auth"):
        catalog.check_models(load_settings(model="vertex_ai/gemini-3.5-flash"))

    error = RuntimeError("It failed.")
    error.__context__ = ModuleNotFoundError("No module named 'google.auth'")
    failure = classify(error)
    assert (failure.code, failure.may_have_run) == ("provider_refused", False)


def test_embedding_model_never_takes_the_price_of_another_vendor_or_server():
    local = {"model": "openai/mine", "model_api_base": "http://127.0.0.1/v1", "model_price": "0,0"}

    def price(name, **more):
        return catalog.embedding_model(load_settings(**local, embedding_model=name, **more)).price

    assert price("mistral/mistral-embed") == (Decimal("0.1"), 0)
    assert price("openai/my-embedder") == (0, 0)
    with pytest.raises(InvalidRequest, match="EMBEDDING_MODEL_PRICE"):
        price("mistral/unlisted")
    with pytest.raises(InvalidRequest, match="EMBEDDING_MODEL_PRICE"):
        price("openai/my-embedder", embedding_model_api_base="http://127.0.0.1:81/v1")


def test_worst_case_has_the_surcharges_for_cache_writes_and_long_prompts():
    model = distiller("openai/gpt-6.1-terra")
    assert model.worst_cost(1_000, 100) == 1_000 * 1_250 + 100 * 5_000
    assert model.worst_cost(300_000, 100) == 300_000 * 2_500 + 100 * 7_500


def test_reasoning_is_never_turned_on():
    for name in ("anthropic/claude-haiku-4-5", "gpt-4o", "gpt-5.1"):
        model = distiller(name, model_reasoning_effort="high")
        assert (model.reasoning_effort, model.reasoning_tokens) == (None, 0)


def test_dry_run_expects_reasoning():
    def expected_usd(name):
        return estimate(load_settings(model=name, model_price="1,1"), 10, 100, 50_000).expected_usd

    assert expected_usd("claude-sonnet-5-5") > expected_usd("claude-haiku-4-5")


def test_overrun_is_reported_and_every_worker_reserves_for_it(open_paid, provider):
    lore = open_paid()
    provider.script = lambda body: {"extra_reasoning": 12_000}
    assert problems(lore) == []
    lore.distill(ASK)
    (problem,) = problems(lore)
    assert f"1 call to {provider.settings['model']} cost $0.1" in problem
    assert any(line in problem for line in lore.call("status")["problems"])
    assert any(found["fix"] and found["fix"] in problem for found in lore.call("diagnose"))

    cap = round(4.5 * provider.bill, 6)
    lore.call("set_budgets", scopeKey=None, usdPerDay=cap)
    other_worker = open_paid()
    for number in range(5):
        other_worker.distill(ASK, session=f"later{number}")
    assert len(provider.requests) == 3
    assert sum(lore.rows(select(ProviderCall.cost))) / 1e9 == provider.bill <= cap

    lore.execute(update(ProviderCall).values(created_at=db_now(-8 * 86_400)))
    assert problems(lore) == []


def test_end_date_and_successor_are_reported(open_lore):
    (problem,) = problems(open_lore(model="gpt-5-mini"))
    assert "2026-12-11. Change to gpt-6.1-terra." in problem


def test_proxy_is_named_when_a_provider_behind_it_fails(open_lore, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:secret@127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "example.com")
    lore = open_lore(model="anthropic/claude-sonnet-5-5")
    assert problems(lore) == []
    with lore.database.write() as tx:
        tx.add(ProviderState(name="anthropic", failures_in_a_row=3))
    (problem,) = problems(lore)
    assert "the proxy 127.0.0.1:3128," in problem
