import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from teamlore import Forbidden, InvalidRequest
from teamlore.common.money import Price
from teamlore.db.database import Tx
from teamlore.jobs import backlog
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Job
from teamlore.settings import load_settings
from teamlore.spend import budgets, catalog, meter
from teamlore.spend.meter import Usage
from teamlore.spend.models import Counter, ProviderCall
from tests.support.harness import AGENT

ASK = "Add rate limiting to the API."
# A token costs a millionth of a dollar.
MODEL = catalog.Model("test", Price(Decimal(1), Decimal(1)))
NANOS_PER_TOKEN = 1_000
REPOS = (f"repo-{number}" for number in itertools.count())


def capped_payer(lore, tokens):
    key = next(REPOS)
    lore.call("set_budgets", scopeKey=key, usdPerDay=tokens / 1e6)
    with lore.database.read() as tx:
        return budgets.Payer("distill", max(budgets.capped_scopes(budgets.limits(tx))))


def try_reserve(lore, payer, worst):
    with contextlib.suppress(Park, Snooze), lore.database.write() as tx:
        return meter.reserve(tx, payer, MODEL, worst)
    return None


def spent_and_reserved(lore, payer):
    """Read the daily counter of the payer's scope, in tokens of `MODEL`."""
    rows = lore.rows(select(Counter).where(Counter.name.startswith(f"scope:{payer.scope_id}:day")))
    if not rows:
        return 0, 0
    return rows[0].spent // NANOS_PER_TOKEN, rows[0].reserved // NANOS_PER_TOKEN


@dataclass
class ExpectedCall:
    """What the meter should have booked for one call."""

    call: ProviderCall
    state: str
    tokens: int


def close_call(lore, expected, action, share):
    """End a call in one of three ways. `share` is how much of its worst case it used."""
    call = expected.call
    with lore.database.write() as tx:
        if action == "settle":
            usage = Usage(int(call.input_tokens * share), int(call.output_tokens * share))
            meter.settle(tx, call.id, MODEL, usage)
            tokens = usage.total_tokens
        elif action == "release":
            meter.release(tx, call.id, "x")
            tokens = 0
        else:
            meter.charge_in_full(tx, call.id, "x")
            tokens = expected.tokens
    # A call that is settled or released stays so.
    if expected.state in ("in_flight", "unknown"):
        expected.state = action
        expected.tokens = tokens


STEP = st.tuples(
    st.sampled_from(["reserve", "reserve", "settle", "release", "unknown"]),
    st.integers(1, 900),
    st.floats(0, 1),
)


@settings(max_examples=25)
@given(cap=st.integers(0, 4_000), steps=st.lists(STEP, min_size=8, max_size=25))
def test_no_sequence_of_reserve_settle_and_release_passes_the_cap(lore, cap, steps):
    payer = capped_payer(lore, cap)
    calls = []
    for action, size, share in steps:
        if action == "reserve":
            if call := try_reserve(lore, payer, Usage(size, 300)):
                tokens = call.input_tokens + call.output_tokens
                calls.append(ExpectedCall(call, "in_flight", tokens))
        elif calls:
            close_call(lore, calls[size % len(calls)], action, share)

        spent, reserved = spent_and_reserved(lore, payer)
        assert spent + reserved == sum(call.tokens for call in calls)
        assert spent + reserved <= cap
        assert reserved == sum(call.tokens for call in calls if call.state == "in_flight")


def test_sixteen_writers_reserve_no_more_than_the_cap(lore):
    payer = capped_payer(lore, 1_000)
    with ThreadPoolExecutor(16) as pool:
        calls = list(pool.map(lambda _: try_reserve(lore, payer, Usage(300, 0)), range(16)))
    assert len([call for call in calls if call]) == 3
    assert spent_and_reserved(lore, payer) == (0, 900)


@pytest.mark.parametrize(
    ("cap", "raised", "named"),
    [
        ({"scopeKey": None, "usdPerDay": 0}, {"usdPerDay": 1}, "daily cap"),
        ({"scopeKey": None, "usdPerMonth": 0.001}, {"usdPerMonth": 1}, "monthly cap"),
        ({"usdPerDay": 0}, {"usdPerDay": None, "unset": ["usdPerDay"]}, "repo's daily cap"),
        ({"scopeKey": None, "jobTokens": 100}, {"jobTokens": 9_000}, "100 tokens"),
    ],
)
def test_job_parks_at_a_cap_and_resumes_when_it_rises(lore, provider, cap, raised, named):
    lore.call("set_budgets", **cap)
    lore.distill(ASK)
    assert provider.requests == []
    assert named in lore.call("status")["problems"][-1]
    assert "Rule-based and computed on read" in lore.briefing()
    assert lore.call("search", query="limiting", types=["evidence"])

    lore.call("set_budgets", **(cap | raised))
    lore.drain()
    (job,) = lore.call("list_jobs", operation="distill")
    assert (job["status"], job["failures"]) == ("succeeded", 0)


def test_job_parks_until_midnight_and_then_has_a_new_day(lore, provider, monkeypatch):
    lore.call("set_budgets", scopeKey=None, usdPerDay=0.012)
    for number in range(3):
        lore.distill(ASK, session=f"s{number}")
    parked = lore.rows(select(Job).where(Job.status == "parked"))[0]
    assert (parked.run_at + timedelta(seconds=30)).strftime("%H:%M") == "00:00"

    with lore.database.read() as tx:
        assert backlog.has_work(tx)

    now = Tx.now
    monkeypatch.setattr(Tx, "now", lambda tx: now(tx) + timedelta(days=1))
    lore.make_due(parked.id)
    lore.recover()
    lore.drain()
    assert lore.job(parked.id)["status"] == "succeeded"


def test_cap_raised_while_a_job_is_being_parked_still_frees_it(lore, monkeypatch):
    lore.call("set_budgets", scopeKey=None, usdPerDay=0)
    park = lore.runner._park

    def raise_the_cap_and_park(lease, reason):
        lore.call("set_budgets", scopeKey=None, usdPerDay=1)
        park(lease, reason)

    monkeypatch.setattr(lore.runner, "_park", raise_the_cap_and_park)
    lore.distill(ASK)
    lore.recover()
    lore.drain()
    assert len(lore.checkpoints()) == 1


def test_backfill_leaves_budget_for_live_work(lore, provider):
    lore.call("set_budgets", scopeKey=None, usdPerDay=0.1)
    for number in range(40):
        lore.distill(ASK, session=f"old{number}", bulk=True)
    assert lore.call("status")["jobs"]["parked"] > 0
    lore.distill(ASK, session="live")
    assert lore.call("list_checkpoints", sessionId="live")


def test_setting_and_command_hold_in_the_order_they_were_given(open_paid):
    def day_cap(lore):
        return lore.call("get_budgets")["day"]["capUsd"]

    assert day_cap(open_paid()) == 5
    lore = open_paid(budget_usd_per_day=2)
    assert day_cap(lore) == 2
    lore.call("set_budgets", scopeKey=None, usdPerDay=3)
    assert day_cap(open_paid(budget_usd_per_day=2)) == 3
    assert day_cap(open_paid(budget_usd_per_day=1)) == 1
    assert day_cap(open_paid()) == 5
    with pytest.raises(Forbidden):
        lore.call("set_budgets", by=AGENT, usdPerDay=100)


def test_prices_are_known_given_or_refused():
    def model(**values):
        return catalog.chat_model(load_settings(**values), "audit")

    assert model(model="openai/gpt-4o-mini").price == (Decimal("0.15"), Decimal("0.6"))
    assert model(model="ollama/mine", model_price="0,0").price.cost(10**6, 10**6) == 0
    assert model(model="gpt-4o", model_api_key="k", audit_model="claude-sonnet-4-5").api_key is None
    for wrong in ({"model": "openai/mine"}, {"model": "gpt-4o", "model_price": "cheap"}):
        with pytest.raises(InvalidRequest, match="TEAMLORE_MODEL_PRICE"):
            model(**wrong)


def test_usage_is_reported_by_every_grouping(lore, provider):
    provider.play({"usage": False})
    lore.distill(ASK)
    lore.distill("Never deploy on a Friday.", scopeKey="other", by=AGENT)

    def calls_by(grouping):
        rollup = lore.call("llm_usage_rollup", scopeKey=None, groupBy=grouping)
        assert rollup["totals"]["costUsd"] == lore.call("status")["spend"]["todayUsd"]
        assert rollup["totals"]["costUsd"] > provider.bill
        return {group["key"]: group["calls"] for group in rollup["groups"]}

    assert calls_by("repo") == {"github.com/acme/api": 1, "other": 3}
    assert calls_by("person") == {"reviewer": 1, "agent": 2, "teamlore": 1}
    assert calls_by("kind") == {"distill": 2, "audit": 1, "judge": 1}
    assert list(calls_by("day").values()) == list(calls_by("model").values()) == [4]
    (event,) = lore.call("list_llm_usage_events")
    assert (event["outcome"], event["errorCode"]) == ("unknown", "usage_missing")
    totals = lore.call("distill_usage", sessionId="s1")["totals"]
    assert (totals["succeeded"], totals["actualUsage"]["assumedUsd"]) == (1, event["costUsd"])


@pytest.mark.parametrize(
    ("name", "reply_tokens", "input_tokens"),
    [("gpt-4o", 16_000, 128_000), ("gpt-4-turbo", 4_096, 128_000), ("openai/own", 16_000, None)],
)
def test_judge_gets_a_longer_reply_and_more_time(name, reply_tokens, input_tokens):
    settings = load_settings(model=name, model_price="1,1")
    judge = catalog.chat_model(settings, "lesson")
    assert (judge.max_reply_tokens, judge.timeout_seconds) == (reply_tokens, 380)
    assert judge.max_input_tokens == input_tokens
    distiller = catalog.chat_model(settings, "distill")
    assert (distiller.max_reply_tokens, distiller.timeout_seconds) == (2_048, 120)
