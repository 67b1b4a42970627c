import json
import threading
from pathlib import Path

import pytest
from sqlalchemy import select, update

from benchmarks.sleep import ninety_days
from teamlore.db.clock import db_now
from teamlore.jobs.kinds import Sleep
from teamlore.jobs.leases import LeaseLost
from teamlore.jobs.ledger import JobOptions
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.search.models import IndexTotals
from teamlore.sleep import phases, scheduling
from teamlore_workers.pruning import prune
from teamlore_workers.run import Run
from teamlore_workers.sleep import sleep
from tests.support.harness import REPO, Harness, moving_clock
from tests.support.services import eventually

OLD, NEW = "The API timeout is 30 seconds.", "The API timeout is 60 seconds."
AGENT = {"agent_id": REPO}


def warm(lore, content, **more):
    lore.call("memforge_add", **AGENT, content=content, **more)
    lore.waited("memforge_consolidate", **AGENT)


def judge(lore, query, outcome, times):
    for _ in range(times):
        found = lore.call("memforge_query", **AGENT, q=query, limit=1)[0]["retrieval_id"]
        lore.call("memforge_feedback", **AGENT, retrieval_ids=[found, found], outcome=outcome)


def contents(lore):
    return sorted(each["content"] for each in lore.call("list_memories"))


def test_changed_fact_replaces_every_wording_of_the_old_one(lore):
    for content in (
        "Billing runs on port 80.",
        "Billing listens on port 80.",
        "Billing runs on port 81.",
    ):
        lore.call("remember", content=content)
        lore.waited("sleep")
    assert contents(lore) == ["Billing runs on port 81."]


def test_weaker_expiring_or_parallel_memory_displaces_nothing(lore):
    entry = {"title": "Pool", "scope": "global/project:acme/repo:api"}
    lore.call("remember", key="staging-ttl", content="The TTL is 60 seconds.")
    lore.call("remember", key="prod-ttl", content="The TTL is 3600 seconds.")
    lore.call("cx_store", **entry, kind="decision", body="The size is 20.")
    lore.call("cx_store", **entry, kind="observation", body="The size is 5.")
    lore.call(
        "cx_store", **entry, kind="fact", body="The size is 6.", expires_at="2020-01-01T00:00Z"
    )
    before = contents(lore)
    assert lore.waited("sleep")["counts"]["found_contradiction"] == 1
    assert contents(lore) == before


def test_repeat_with_new_hints_keeps_them(lore):
    hints = [None, None, {"retention": "permanent"}]
    added = [lore.call("memforge_add", **AGENT, content=OLD, hints=each) for each in hints]
    assert [each["deduplicated"] for each in added] == [False, True, False]


def test_rules_merge_and_supersede_and_it_can_be_undone(lore):
    for key, content in enumerate(
        (OLD, NEW, "Use pnpm for installs.", "Always use pnpm for installs.")
    ):
        lore.call("remember", key=str(key), content=content)
    before, stored = contents(lore), lore.dump()

    rehearsed = lore.call("sleep", dryRun=True)
    assert lore.dump() == stored
    cycle = lore.waited("sleep")

    assert [(each["action"], each["subject"], each["other"]) for each in cycle["changes"]] == [
        ("superseded", "0", "1"),
        ("merged", "2", "3"),
    ]
    assert rehearsed["counts"] == cycle["counts"]
    assert contents(lore) == ["Always use pnpm for installs.", NEW]
    assert all(each.endswith("no model is set.") for each in cycle["skipped"])
    assert lore.call("list_memory_events", key="0")[0]["validUntil"]

    assert lore.call("undo_sleep", cycleId=cycle["id"]) == {"undone": 2, "changedSince": 0}
    assert lore.waited("sleep")["changes"] == []
    assert contents(lore) == before


def test_reviewed_memory_only_gets_proposals(lore):
    lore.reviewed("timeout", OLD)
    lore.reviewed("disliked", "Deploy on Fridays.")
    warm(lore, NEW)
    judge(lore, "Fridays", "negative", 6)
    for _ in range(2):
        lore.waited("sleep")
    assert {each["version"] for each in lore.call("list_memories")} == {1}
    queue = lore.call("list_review_queue")
    assert [(each["action"], each["content"]) for each in queue] == [
        ("deactivate_memory", "Deploy on Fridays."),
        ("correct_memory", NEW),
    ]
    assert lore.call("memforge_resume", **AGENT)["open_contradictions"] == [
        f'"{OLD}" against "{NEW}"'
    ]


def test_use_decides_what_goes_cold(open_lore):
    lore = open_lore(cold_retention_days=1)
    with moving_clock() as move:
        for content in ("Unused trivia.", "Proven advice.", "Harmful guess.", "Hinted topic."):
            warm(lore, content)
        warm(lore, "Permanent law.", hints={"retention": "permanent"})
        lore.call("remember", content="Written by hand.")
        judge(lore, "proven", "positive", 4)
        judge(lore, "harmful", "negative", 2)
        move(30)
        early = lore.waited("sleep")
        lore.call("memforge_hints", **AGENT, keywords=["topic"])
        move(40)
        late = lore.waited("sleep")
    assert early["counts"]["graduated"] == 1
    assert [[each["diff"] for each in cycle["changes"]] for cycle in (early, late)] == [
        ["-Harmful guess."],
        ["-Unused trivia."],
    ]

    cold = lore.call("memforge_cold", **AGENT, q="TRIVIA")[0]["id"]
    lore.call("memforge_restore", **AGENT, id=cold)
    lore.execute(update(Memory).values(updated_at=db_now(-2 * 86_400)))
    prune(lore.database)
    assert "Unused trivia." in contents(lore)
    assert lore.call("memforge_stats", **AGENT)["cold_count"] == 0


def test_weights_adapt_to_enough_feedback(lore):
    warm(lore, "Proven advice.")
    usual = lore.waited("sleep")["weights"]
    judge(lore, "proven", "positive", 100)
    adapted = lore.waited("sleep")["weights"]
    assert adapted["recency"] > usual["recency"]
    assert sum(adapted.values()) == pytest.approx(1, abs=0.001)
    assert lore.waited("sleep")["weights"] == adapted


def test_changed_scope_sleeps_once_when_idle(lore):
    def cycles():
        for _ in range(2):
            scheduling.submit_for_idle_scopes(lore.database)
        lore.drain()
        return len(lore.call("list_sleep_cycles"))

    def go_idle():
        lore.execute(update(IndexTotals).values(changed_at=db_now(-3_600)))

    lore.call("remember", content=OLD)
    assert cycles() == 0
    for expected in (1, 1):
        go_idle()
        assert cycles() == expected
    lore.call("memforge_add", **AGENT, content=NEW)
    go_idle()
    assert (cycles(), contents(lore)) == (2, [NEW])


def scripted(body):
    asked = body["messages"][0]["content"]
    graph = {
        "entities": [{"name": name, "type": "system"} for name in ("Atlas", "ledger", "Invented")],
        "relationships": [{"source": "Atlas", "target": "ledger", "relation": "writes to"}],
    }
    rule = {"condition": "When deploying", "action": "check the ledger", "confidence": 0.8}
    replies = {
        "in doubt": {"action": "correct", "content": "Atlas fills the ledger.", "confidence": 0.7},
        "condense": {"summary": "About Atlas.", "key_facts": ["Atlas fills the ledger."], **graph},
        "reflect": {"reflection": "Limits move.", "key_insights": ["Check."], "procedures": [rule]},
        "": graph,
    }
    return {"text": json.dumps(next(replies[cue] for cue in replies if cue in asked))}


def fill_for_every_phase(lore):
    lore.call("remember", key="doubted", content="Atlas perhaps reads the ledger.")
    judge(lore, "Atlas", "negative", 2)
    for limit in range(3):
        lore.call("remember", key=f"limit{limit}", content=f"The ledger limit is {limit}.")
    lore.call("remember", key="names", content="We run Payment Gateway. It calls Payment Gateways.")
    lore.call("memforge_add", **AGENT, content="A hot row.")


def outcome(lore):
    cycle = lore.call("list_sleep_cycles")[0]
    versions = lore.rows(select(MemoryVersion.content).order_by("memory_id", "version"))
    return cycle["status"], cycle["counts"], [each["action"] for each in cycle["changes"]], versions


def test_cycle_killed_in_every_phase_applies_each_change_once(
    open_lore, provider, tmp_path, monkeypatch
):
    provider.script = scripted
    lore, undisturbed = (
        open_lore(**provider.settings),
        Harness(home=tmp_path / "other", **provider.settings),
    )
    for each in (lore, undisturbed):
        fill_for_every_phase(each)
    cost = undisturbed.waited("sleep")["costUsd"]
    assert cost == pytest.approx(provider.bill)
    with lore.database.write() as tx:
        job = scheduling.submit(
            tx, lore.rows(select(Memory.scope_id))[0], Sleep(), JobOptions(max_attempts=99)
        )
    take, died_in = phases.take, []

    def take_and_die_once_in_each_phase(step, work):
        phase = step.cycle.phase
        take(step, work)
        if phase not in died_in:
            died_in.append(phase)
            raise KeyboardInterrupt

    monkeypatch.setattr(phases, "take", take_and_die_once_in_each_phase)
    for _ in phases.PLANS["sleep"]:
        with pytest.raises(KeyboardInterrupt):
            lore.runner.run(dead := lore.runner.claim(job.id))
        lore.expire_lease(job.id)
    current = lore.runner.claim(job.id)
    with pytest.raises(LeaseLost):
        sleep(Run(lore.runner._services, dead), Sleep())
    lore.runner.run(current)

    assert died_in == phases.PLANS["sleep"]
    assert outcome(lore) == outcome(undisturbed)
    assert set(outcome(lore)[2]) == {"superseded", "revised", "merged_entity", "reflected"}
    assert provider.bill == pytest.approx(2 * cost)
    edges = lore.call("memforge_graph", **AGENT, entity="atlas")["edges"]
    assert [(each["source"], each["relation_type"], each["target"]) for each in edges] == [
        ("Atlas", "writes_to", "ledger")
    ]
    assert lore.call("memforge_entities", **AGENT, q="invented") == []
    undisturbed.close()


@pytest.mark.slow
def test_real_worker_killed_mid_cycle(team, provider):
    hold = threading.Event()
    provider.script = lambda body: scripted(body) | {"hold": hold}
    team.settings |= provider.settings | {"lease_seconds": 2, "sleep_idle_seconds": 0}
    first = team.start_worker()
    team.start_gateway()
    client = team.client()
    for limit in range(3):
        client.call("remember", scopeKey="r", content=f"The ledger limit is {limit}.")
    command = team.start("sleep", "--repo", "r")
    eventually(lambda: provider.requests, what="the graph phase")
    first.kill()
    hold.set()
    team.start_worker()
    printed = command.communicate(timeout=120)[0]
    assert printed.count("A newer memory says otherwise.\n    -The ledger limit is") == 2
    assert "Cost: $0." in printed
    assert [each["content"] for each in client.call("list_memories", scopeKey="r")] == [
        "The ledger limit is 2."
    ]


@pytest.mark.parametrize(("budget", "cap", "why"), [(100, 5, "token budget"), (100_000, 0, "cap")])
def test_model_phases_give_way_to_either_budget(open_lore, provider, budget, cap, why):
    lore = open_lore(**provider.settings, budget_usd_per_day=cap)
    fill_for_every_phase(lore)
    cycle = lore.waited("sleep", tokenBudget=budget)
    assert (cycle["status"], cycle["counts"]["superseded"], provider.requests) == (
        "complete",
        2,
        [],
    )
    assert why in cycle["skipped"][0]


def test_purge_follows_what_sleep_made(open_lore, provider):
    lore = open_lore(**provider.settings)
    provider.script = lambda body: {"text": scripted(body)["text"].replace("Limits move", "Atlas")}
    lore.call(
        "memforge_add",
        **AGENT,
        content="Atlas uses Redis, and fills the ledger.",
        metadata={"a": "Atlas"},
    )
    assert (
        lore.waited("memforge_consolidate", **AGENT, mode="summarize")["consolidation_mode"]
        == "summarize"
    )
    lore.waited("memforge_reflect", **AGENT)
    lore.waited("sleep")
    assert lore.call("memforge_query", **AGENT, q="Atlas")[0]["summary"] == "About Atlas."

    assert lore.call("purge_session", sessionId="memforge:hot")["memories"] == 3
    assert "atlas" not in lore.dump().lower()
    assert lore.call("memforge_add", **AGENT, content="It goes on.")["id"]
    assert lore.call("memforge_verify", **AGENT)["chains_broken"] == 0


def test_verify_finds_an_edited_version(lore):
    for content in (OLD, NEW):
        lore.call("remember", key="k", content=content)
    lore.execute(update(MemoryVersion).filter_by(version=1).values(content="Forged."))
    (broken,) = lore.call("memforge_verify", **AGENT)["broken_details"]
    assert broken["reason"] == "Version 1 does not match its link."


def test_sleep_improves_three_weeks_of_work(tmp_path):
    awake, rested = (
        ninety_days.play(Path(tmp_path, str(sleeps)), sleeps, days=21, embedding_model="none")
        for sleeps in (False, True)
    )
    assert rested["outdated"] <= awake["outdated"] / 2
    assert rested["recall"] >= awake["recall"]
    assert rested["entries"] < awake["entries"]
