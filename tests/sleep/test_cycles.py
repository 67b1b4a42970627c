"""Sleep cycles: what each phase changes, what it leaves, and how a cycle survives a crash."""

import json
import threading
from typing import NamedTuple

import pytest
from sqlalchemy import select, update

from teamlore.db.clock import db_now
from teamlore.jobs.leases import LeaseLost
from teamlore.jobs.ledger import JobOptions
from teamlore.jobs.payloads import Sleep
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.search.models import IndexTotals
from teamlore.sleep import phases, scheduling
from teamlore_cli.commands import sleep as sleep_command
from teamlore_workers.handlers.sleep import sleep
from teamlore_workers.pruning import prune
from teamlore_workers.run import Run
from tests.support.harness import REPO, Harness, moving_clock
from tests.support.services import eventually

OLD = "The API timeout is 30 seconds."
NEW = "The API timeout is 60 seconds."
AGENT = {"agent_id": REPO}
HOUR = 3_600
DAY = 24 * HOUR


def add_warm(lore, content, hints=None):
    lore.call("memforge_add", **AGENT, content=content, hints=hints)
    lore.waited("memforge_consolidate", **AGENT)


def give_feedback(lore, query, outcome, times):
    """Retrieve the best hit so many times, and report the same outcome for each retrieval."""
    for _ in range(times):
        (hit,) = lore.call("memforge_query", **AGENT, q=query, limit=1)
        # An id that is sent twice must count once.
        retrieval_ids = [hit["retrieval_id"], hit["retrieval_id"]]
        lore.call("memforge_feedback", **AGENT, retrieval_ids=retrieval_ids, outcome=outcome)


def contents(lore):
    return sorted(memory["content"] for memory in lore.call("list_memories"))


def test_changed_fact_replaces_every_wording_of_the_old_one(lore):
    for content in (
        "The billing port is 80.",
        "Billing port is 80",
        "The billing port is 81.",
    ):
        lore.call("remember", content=content)
        lore.waited("sleep")
    assert contents(lore) == ["The billing port is 81."]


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
    def is_repeat(hints):
        return lore.call("memforge_add", **AGENT, content=OLD, hints=hints)["deduplicated"]

    assert is_repeat(hints=None) is False
    assert is_repeat(hints=None) is True
    assert is_repeat(hints={"retention": "permanent"}) is False


def test_rules_merge_and_supersede_and_it_can_be_undone(lore):
    statements = [OLD, NEW, "Use pnpm for installs.", "Always use pnpm for installs."]
    for key, content in enumerate(statements):
        lore.call("remember", key=str(key), content=content)
    before = contents(lore)
    stored = lore.dump()

    rehearsed = lore.call("sleep", dryRun=True)
    assert lore.dump() == stored
    cycle = lore.waited("sleep")

    changes = [
        (change["action"], change["subject"], change["other"]) for change in cycle["changes"]
    ]
    assert changes == [("superseded", "0", "1"), ("merged", "2", "3")]
    assert rehearsed["counts"] == cycle["counts"]
    assert contents(lore) == ["Always use pnpm for installs.", NEW]
    assert all(phase.endswith("no model is set.") for phase in cycle["skipped"])
    assert lore.call("list_memory_events", key="0")[0]["validUntil"]

    assert lore.call("undo_sleep", cycleId=cycle["id"]) == {"undone": 2, "changedSince": 0}
    assert lore.waited("sleep")["changes"] == []
    assert contents(lore) == before


def test_command_prints_the_text_that_takes_a_memorys_place(lore):
    lore.call("remember", key="old", content=OLD)
    lore.call("remember", key="new", content=NEW)

    report = sleep_command._describe_cycle(lore.call("sleep", dryRun=True))

    headline, removed, successor, *_ = report.splitlines()
    assert headline.startswith("Superseded old by new.")
    assert removed.endswith(OLD)
    assert successor == f"    In its place: {NEW}"


def test_reviewed_memory_only_gets_proposals(lore):
    lore.reviewed("timeout", OLD)
    lore.reviewed("disliked", "Deploy on Fridays.")
    add_warm(lore, NEW)
    give_feedback(lore, "Fridays", "negative", 6)
    for _ in range(2):
        lore.waited("sleep")
    assert {memory["version"] for memory in lore.call("list_memories")} == {1}
    queue = lore.call("list_review_queue")
    assert [(proposal["action"], proposal["content"]) for proposal in queue] == [
        ("deactivate_memory", "Deploy on Fridays."),
        ("correct_memory", NEW),
    ]
    resumed = lore.call("memforge_resume", **AGENT)
    assert resumed["open_contradictions"] == [f'"{OLD}" against "{NEW}"']


def test_use_decides_what_goes_cold(open_lore):
    lore = open_lore(cold_retention_days=1)
    with moving_clock() as move:
        for content in ("Unused trivia.", "Proven advice.", "Harmful guess.", "Hinted topic."):
            add_warm(lore, content)
        add_warm(lore, "Permanent law.", hints={"retention": "permanent"})
        lore.call("remember", content="Written by hand.")
        give_feedback(lore, "proven", "positive", 4)
        give_feedback(lore, "harmful", "negative", 2)
        move(30)
        early = lore.waited("sleep")
        lore.call("memforge_hints", **AGENT, keywords=["topic"])
        move(40)
        late = lore.waited("sleep")
    assert early["counts"]["graduated"] == 1
    assert [change["diff"] for change in early["changes"]] == ["-Harmful guess."]
    assert [change["diff"] for change in late["changes"]] == ["-Unused trivia."]

    cold_id = lore.call("memforge_cold", **AGENT, q="TRIVIA")[0]["id"]
    lore.call("memforge_restore", **AGENT, id=cold_id)
    lore.execute(update(Memory).values(updated_at=db_now(-2 * DAY)))
    prune(lore.database)
    assert "Unused trivia." in contents(lore)
    assert lore.call("memforge_stats", **AGENT)["cold_count"] == 0


def test_weights_adapt_to_enough_feedback(lore):
    add_warm(lore, "Proven advice.")
    usual = lore.waited("sleep")["weights"]
    give_feedback(lore, "proven", "positive", 100)
    adapted = lore.waited("sleep")["weights"]
    assert adapted["recency"] > usual["recency"]
    assert sum(adapted.values()) == pytest.approx(1, abs=0.001)
    assert lore.waited("sleep")["weights"] == adapted


def test_changed_scope_sleeps_once_when_idle(lore):
    def cycles_after_two_sweeps():
        for _ in range(2):
            scheduling.submit_for_idle_scopes(lore.database)
        lore.drain()
        return len(lore.call("list_sleep_cycles"))

    def go_idle():
        lore.execute(update(IndexTotals).values(changed_at=db_now(-HOUR)))

    lore.call("remember", content=OLD)
    assert cycles_after_two_sweeps() == 0

    go_idle()
    assert cycles_after_two_sweeps() == 1

    # Nothing has changed since.
    go_idle()
    assert cycles_after_two_sweeps() == 1

    lore.call("memforge_add", **AGENT, content=NEW)
    go_idle()
    assert cycles_after_two_sweeps() == 2
    assert contents(lore) == [NEW]


def scripted(body):
    """Answer each of sleep's prompts as a model might."""
    instructions = body["messages"][0]["content"]
    graph = {
        "entities": [{"name": name, "type": "system"} for name in ("Atlas", "ledger", "Invented")],
        "relationships": [{"source": "Atlas", "target": "ledger", "relation": "writes to"}],
    }
    rule = {"condition": "When deploying", "action": "check the ledger", "confidence": 0.8}
    reply_by_cue = {
        "in doubt": {"action": "correct", "content": "Atlas fills the ledger.", "confidence": 0.7},
        "condense": {"summary": "About Atlas.", "key_facts": ["Atlas fills the ledger."], **graph},
        "reflect": {"reflection": "Limits move.", "key_insights": ["Check."], "procedures": [rule]},
    }
    for cue, reply in reply_by_cue.items():
        if cue in instructions:
            return {"text": json.dumps(reply)}
    return {"text": json.dumps(graph)}


def fill_for_every_phase(lore):
    lore.call("remember", key="doubted", content="Atlas perhaps reads the ledger.")
    give_feedback(lore, "Atlas", "negative", 2)
    for limit in range(3):
        lore.call("remember", key=f"limit{limit}", content=f"The ledger limit is {limit}.")
    lore.call("remember", key="names", content="We run Payment Gateway. It calls Payment Gateways.")
    lore.call("memforge_add", **AGENT, content="A hot row.")


class Outcome(NamedTuple):
    status: str
    counts: dict
    actions: list
    versions: list


def last_outcome(lore):
    cycle = lore.call("list_sleep_cycles")[0]
    versions = lore.rows(select(MemoryVersion.content).order_by("memory_id", "version"))
    actions = [change["action"] for change in cycle["changes"]]
    return Outcome(cycle["status"], cycle["counts"], actions, versions)


def test_cycle_killed_in_every_phase_applies_each_change_once(
    open_lore, provider, tmp_path, monkeypatch
):
    provider.script = scripted
    lore = open_lore(**provider.settings)
    undisturbed = Harness(home=tmp_path / "other", **provider.settings)
    fill_for_every_phase(lore)
    fill_for_every_phase(undisturbed)
    cost = undisturbed.waited("sleep")["costUsd"]
    assert cost == pytest.approx(provider.bill)

    scope_id = lore.rows(select(Memory.scope_id))[0]
    with lore.database.write() as tx:
        job = scheduling.submit(tx, scope_id, Sleep(), JobOptions(max_attempts=99))
    take = phases.take_step
    died_in = []

    def take_and_die_once_in_each_phase(step, work):
        phase = step.cycle.phase
        take(step, work)
        if phase not in died_in:
            died_in.append(phase)
            raise KeyboardInterrupt

    monkeypatch.setattr(phases, "take_step", take_and_die_once_in_each_phase)
    for _ in phases.PLANS["sleep"]:
        dead = lore.runner.claim(job.id)
        with pytest.raises(KeyboardInterrupt):
            lore.runner.run(dead)
        lore.expire_lease(job.id)
    current = lore.runner.claim(job.id)
    with pytest.raises(LeaseLost):
        sleep(Run(lore.runner._services, dead), Sleep())
    lore.runner.run(current)

    assert died_in == phases.PLANS["sleep"]
    outcome = last_outcome(lore)
    assert outcome == last_outcome(undisturbed)
    assert set(outcome.actions) == {"superseded", "revised", "merged_entity", "reflected"}
    assert provider.bill == pytest.approx(2 * cost)
    edges = lore.call("memforge_graph", **AGENT, entity="atlas")["edges"]
    assert [(edge["source"], edge["relation_type"], edge["target"]) for edge in edges] == [
        ("Atlas", "writes_to", "ledger")
    ]
    assert lore.call("memforge_entities", **AGENT, q="invented") == []
    undisturbed.close()


@pytest.mark.slow
def test_real_worker_killed_mid_cycle(team, provider):
    hold = threading.Event()
    provider.script = lambda body: scripted(body) | {"hold": hold}
    team.settings |= provider.settings | {"lease_seconds": 2, "sleep_idle_seconds": 0}
    first_worker = team.start_worker()
    team.start_gateway()
    client = team.client()
    for limit in range(3):
        client.call("remember", scopeKey="r", content=f"The ledger limit is {limit}.")
    command = team.start("sleep", "--repo", "r")
    eventually(lambda: provider.requests, what="the graph phase")
    first_worker.kill()
    hold.set()
    team.start_worker()
    printed = command.communicate(timeout=120)[0]
    assert printed.count("A newer memory says otherwise.\n    -The ledger limit is") == 2
    assert "Cost: $0." in printed
    remaining = client.call("list_memories", scopeKey="r")
    assert [memory["content"] for memory in remaining] == ["The ledger limit is 2."]


@pytest.mark.parametrize(("budget", "cap", "why"), [(100, 5, "token budget"), (100_000, 0, "cap")])
def test_model_phases_give_way_to_either_budget(open_lore, provider, budget, cap, why):
    lore = open_lore(**provider.settings, budget_usd_per_day=cap)
    fill_for_every_phase(lore)
    cycle = lore.waited("sleep", tokenBudget=budget)
    assert cycle["status"] == "complete"
    assert cycle["counts"]["superseded"] == 2
    assert provider.requests == []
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
    consolidated = lore.waited("memforge_consolidate", **AGENT, mode="summarize")
    assert consolidated["consolidation_mode"] == "summarize"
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


def test_sleep_leaves_an_expired_memory_alone(lore):
    entry = {"title": "Pool", "kind": "fact", "scope": "global/project:acme/repo:api"}
    lore.call("remember", content=OLD)
    lore.call("cx_store", **entry, body="Atlas uses Redis.", expires_at="2020-01-01T00:00Z")

    assert lore.waited("sleep")["counts"]["scored"] == 1
    assert lore.call("memforge_entities", **AGENT, q="atlas") == []
