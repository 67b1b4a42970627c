"""Every report gives the same figures for what was spent today."""

import re
import threading

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from teamlore import Client
from teamlore.access.principal import EVERY_CAPABILITY, Principal
from teamlore.common.money import dollars
from tests.support.harness import REPO
from tests.support.services import eventually

ASK = "Add rate limiting to the API."


def distill(client, repo, session, **arguments):
    where = {"scopeKey": repo, "sessionId": session, **arguments}
    client.call("append_events", events=[{"role": "user", "content": f"{ASK} {session}"}], **where)
    client.call("submit_distill_job", **where)


def console_text(url, token):
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        browser.post(f"{url}/console/enter", data={"token": token})
        page = browser.get(f"{url}/console/operations")
    return " ".join(re.sub("<[^>]*>", " ", page.text).split())


def metrics_of_the_day(text):
    return {
        sample.name: sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("period") == "day"
    }


@pytest.mark.slow
def test_status_budget_usage_metrics_and_console_agree(laptop, provider):
    laptop.settings |= provider.settings
    admin = laptop.start_embedded_gateway().client()
    url = laptop.address()["url"]

    def token_for(name, grant):
        rights = {"capabilities": ["read", "write"], "scopes": [grant]}
        return admin.call("create_token", name=name, **rights)["token"]

    def cost_of(client, repo, session, **arguments):
        before = provider.bill
        distill(client, repo, session, **arguments)
        eventually(lambda: not any(job_counts()[state] for state in ("queued", "running")))
        return provider.bill - before

    def job_counts():
        # The colleague's jobs are private, so only the colleague sees them.
        return colleague.call("status")["jobs"]

    colleague = Client(url, token_for("colleague", "*:*"))
    batch_id = admin.call("create_batch", budgetUsd=1)["id"]
    in_batch = cost_of(admin, "api", "old", batchId=batch_id)
    in_api = in_batch + cost_of(admin, "api", "live")
    in_api += cost_of(colleague, "api", "secret", scope="private")
    cost_of(admin, "web", "elsewhere")
    cost_of(colleague, "notes", "own", scope="local")
    total = provider.bill
    assert 0 < in_batch < in_api < total

    answer = threading.Event()
    provider.script = lambda body: {"hold": answer}
    distill(admin, "api", "in-flight")
    eventually(lambda: provider.active, what="the call")
    reserved = admin.call("list_llm_usage_events", limit=1)[0]["costUsd"]

    admin_token = laptop.address()["token"]
    for token, spent, is_partial in (
        (admin_token, total, False),
        (token_for("lead", "repo:*"), total, False),
        (token_for("guest", "repo:api"), in_api, True),
    ):
        client = Client(url, token)
        expected = pytest.approx((spent, in_batch, reserved, is_partial))
        status = client.call("status")["spend"]
        names = ("todayUsd", "todayBatchUsd", "reservedUsd", "isPartial")
        assert tuple(status[name] for name in names) == expected
        budgets = client.call("get_budgets")
        day = budgets["day"]
        assert (
            day["spentUsd"],
            day["batchUsd"],
            day["reservedUsd"],
            budgets["isPartial"],
        ) == expected
        rollup = client.call("llm_usage_rollup")
        (day,) = rollup["groups"]
        assert (
            day["costUsd"],
            day["batchUsd"],
            day["reservedUsd"],
            rollup["isPartial"],
        ) == expected

        page = console_text(url, token)
        assert f"Spent today {dollars(status['todayUsd'])}" in page
        printed = [laptop.run(name, token=token).stdout for name in ("status", "budget", "usage")]
        for text in (*printed, page):
            assert dollars(status["todayUsd"]) in text
            assert f"{dollars(status['todayBatchUsd'])} of it in batches" in text
            assert f"{dollars(reserved)} more is reserved" in text
            assert ("repos only" in text) == is_partial

    signed_in = {"Authorization": f"Bearer {admin_token}"}
    metrics = httpx.get(f"{url}/metrics", headers=signed_in, trust_env=False).text
    assert metrics_of_the_day(metrics) == pytest.approx(
        {
            "teamlore_spend_usd": total,
            "teamlore_batch_spend_usd": in_batch,
            "teamlore_reserved_usd": reserved,
            "teamlore_cap_usd": 5,
            "teamlore_capped_spend_usd": total - in_batch + reserved,
        }
    )
    answer.set()


def test_cap_that_was_set_counts_batches_too(lore, provider):
    lore.call("set_budgets", scopeKey=None, usdPerDay=2)
    lore.distill(ASK, batchId=lore.call("create_batch", budgetUsd=1)["id"])
    metrics = metrics_of_the_day(lore.backend.metrics.render().decode())
    assert (metrics["teamlore_cap_usd"], metrics["teamlore_capped_spend_usd"]) == (2, provider.bill)


def test_private_cost_counts_for_its_repo_and_names_nobody(lore, provider):
    colleague = Principal("colleague", EVERY_CAPABILITY)
    lore.call("set_budgets", usdPerDay=1)
    lore.say(ASK, session="secret", scope="private", scopeKey=REPO, by=colleague)
    lore.call("submit_distill_job", sessionId="secret", by=colleague)
    lore.drain()
    in_repo = provider.bill
    own_scope = {"scope": "local", "scopeKey": "diary", "by": colleague}
    lore.say("Write the notes.", session="own", **own_scope)
    lore.call("submit_distill_job", sessionId="own", **own_scope)
    lore.drain()

    def cost_by(grouping, **arguments):
        rollup = lore.call("llm_usage_rollup", groupBy=grouping, **{"scopeKey": None} | arguments)
        return {group["key"]: group["costUsd"] for group in rollup["groups"]}

    assert cost_by("person") == {"(private)": provider.bill}
    assert cost_by("repo") == pytest.approx({REPO: in_repo, "(private)": provider.bill - in_repo})
    assert cost_by("repo", scopeKey=REPO) == {REPO: in_repo}
    assert lore.call("get_budgets")["scopes"][0]["day"]["spentUsd"] == in_repo > 0
    assert cost_by("day", sessionId="secret") == {}
    assert lore.call("list_llm_usage_events", scopeKey=None) == []
