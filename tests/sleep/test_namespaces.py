"""MemForge's namespaces keep one agent's memories apart."""

from dataclasses import replace

import pytest

from teamlore import Forbidden, InvalidRequest, NotFound
from teamlore.scopes import tree
from teamlore.scopes.models import ScopeAlias, ScopeType
from teamlore.scopes.tree import ScopeName
from tests.support.harness import AGENT, REPO

RENAMED = "github.com/zoo/core"


def memforge(lore, operation, namespace=None, agent_id=REPO, **arguments):
    return lore.call(f"memforge_{operation}", agent_id=agent_id, namespace=namespace, **arguments)


def found(lore, query, namespace=None, **arguments):
    return [hit["content"] for hit in memforge(lore, "query", namespace, q=query, **arguments)]


def counts(lore, namespace):
    stats = memforge(lore, "stats", namespace)
    return stats["hot_count"], stats["warm_count"], stats["cold_count"]


def test_rows_stay_apart_through_consolidation_and_sleep(lore):
    texts = {
        None: "The timeout is 10 s.",
        "kiwi": "The timeout is 30 s.",
        "mango": "The timeout is 60 s.",
    }
    for namespace, text in texts.items():
        memforge(lore, "add", namespace, content=text)
    lore.waited("memforge_consolidate", agent_id=REPO, namespace="kiwi")
    assert [counts(lore, namespace) for namespace in texts] == [(1, 0, 0), (0, 1, 0), (1, 0, 0)]

    with lore.working():
        for namespace in texts:
            assert memforge(lore, "sleep", namespace)["phase3_revised"] == 0
    for namespace, text in texts.items():
        assert found(lore, "timeout", namespace) == [text]
        recalled = memforge(lore, "active_recall", namespace, context="timeout")
        assert [memory["content"] for memory in recalled["memories"]] == [text]
    assert found(lore, "timeout", "default") == [texts[None]]
    assert found(lore, "timeout", "plum") == []
    assert memforge(lore, "hints", "plum", keywords=["timeout"])["memories_matched"] == 0
    assert not memforge(lore, "add", "plum", content=texts["kiwi"])["deduplicated"]


def test_feedback_clear_and_restore_need_no_namespace(lore):
    for namespace in (None, "kiwi", "mango"):
        memforge(lore, "add", namespace, content="Zebras eat hay.")
    (hit,) = memforge(lore, "query", "kiwi", q="hay")
    outcome = {"retrieval_ids": [hit["retrieval_id"]], "outcome": "positive"}
    assert memforge(lore, "feedback", agent_id="stranger", **outcome)["updated"] == 0
    assert memforge(lore, "feedback", **outcome)["updated"] == 1

    assert memforge(lore, "clear", "mango")["hot_archived"] == 1
    assert memforge(lore, "clear")["hot_archived"] == 2
    (row,) = memforge(lore, "cold", "kiwi")
    with pytest.raises(NotFound):
        memforge(lore, "restore", agent_id="stranger", cold_id=row["id"])
    restored = memforge(lore, "restore", cold_id=str(row["id"]))
    assert (restored["warm_tier_id"], restored["namespace"]) == (row["id"], "kiwi")
    assert [counts(lore, None), counts(lore, "kiwi")] == [(0, 0, 1), (0, 1, 0)]


def test_grant_for_the_agent_covers_its_namespaces_and_no_others(lore):
    holder = replace(AGENT, scopes=frozenset({"repo:bot"}))
    memforge(lore, "add", "kiwi", agent_id="bot", by=holder, content="Zebras eat hay.")
    for other in ("Bot", "bot2"):
        memforge(lore, "add", "kiwi", agent_id=other, content="Lions do not.")
        with pytest.raises(Forbidden):
            found(lore, "lions", "kiwi", agent_id=other, by=holder)

    assert [scope["scopeKey"] for scope in lore.call("list_scopes", by=holder)] == ["bot~~kiwi"]
    (hit,) = lore.call("search", by=holder, scopeKey="bot~~kiwi", query="hay", types=["evidence"])
    assert hit["evidence"]["content"] == "Zebras eat hay."


def test_namespaces_follow_a_rename(lore):
    memforge(lore, "add", "kiwi", content="Zebras eat hay.")
    lore.call("migrate_scope", fromScopeKey=REPO, toScopeKey=RENAMED, forward=True, dryRun=False)
    memforge(lore, "add", "mango", content="Lions lie in hay.")

    for agent_id in (REPO, RENAMED):
        assert found(lore, "hay", "kiwi", agent_id=agent_id) == ["Zebras eat hay."]
        assert found(lore, "hay", "mango", agent_id=agent_id) == ["Lions lie in hay."]
        assert found(lore, "hay", agent_id=agent_id) == []


def test_namespace_spends_under_the_agents_cap(open_lore, provider):
    lore = open_lore(**provider.settings)
    lore.call("set_budgets", usdPerDay=1)
    lore.distill("We chose hay.", scopeKey=f"{REPO}~~kiwi")
    (budget,) = lore.call("get_budgets")["scopes"]
    assert budget["scopeKey"] == REPO
    assert budget["day"]["spentUsd"] == provider.bill > 0
    with pytest.raises(InvalidRequest, match=f"Set those of {REPO}"):
        lore.call("set_budgets", scopeKey=f"{REPO}~~kiwi", usdPerDay=1)


def test_usage_of_a_repo_is_what_its_cap_counts(open_lore, provider):
    lore = open_lore(**provider.settings)
    lore.call("set_budgets", usdPerDay=1)
    lore.distill("We chose hay.")
    lore.distill("We chose oats.", scopeKey=f"{REPO}~~kiwi")
    lore.distill("We chose rye.", scopeKey=f"{REPO}~~kiwi", scope="private", session="s2")
    lore.distill("We chose meat.", scopeKey=f"{REPO}2~~kiwi")
    (budget,) = lore.call("get_budgets")["scopes"]

    named = lore.call("llm_usage_rollup")["totals"]
    assert named["costUsd"] == budget["day"]["spentUsd"] < provider.bill
    groups = lore.call("llm_usage_rollup", scopeKey=None, groupBy="repo")["groups"]
    costs = {group["key"]: group["costUsd"] for group in groups}
    assert costs.keys() == {REPO, f"{REPO}2"}
    assert costs[REPO] == named["costUsd"]


def test_longest_names_work_and_a_malformed_namespace_is_refused(lore):
    longest = {"namespace": "n" * 128, "agent_id": "a" * 256}
    memforge(lore, "add", content="Zebras eat hay.", **longest)
    assert found(lore, "hay", **longest) == ["Zebras eat hay."]
    with pytest.raises(InvalidRequest, match="namespace"):
        memforge(lore, "add", "a/b", content="Lions do not.")


def test_purge_of_a_repo_names_the_namespaces_that_stay(lore):
    for namespace in (None, "kiwi"):
        memforge(lore, "add", namespace, content="Zebras eat hay.")
    for dry_run in (True, False):
        (warning,) = lore.call("purge_scope", dryRun=dry_run)["warnings"]
        assert f"{REPO}~~kiwi" in warning
    assert found(lore, "hay", "kiwi") == ["Zebras eat hay."]

    assert lore.call("purge_scope", scopeKey=f"{REPO}~~kiwi", dryRun=False)["warnings"] == []
    assert found(lore, "hay", "kiwi") == []


def test_namespace_keeps_its_case_where_the_repos_key_does_not(lore):
    for namespace in ("Kiwi", "kiwi"):
        memforge(lore, "add", namespace, agent_id="GitHub.com/Zoo/Core", content=f"{namespace} hay")
    for namespace in ("Kiwi", "kiwi"):
        assert found(lore, "hay", namespace, agent_id=RENAMED) == [f"{namespace} hay"]


def test_older_repo_with_the_separator_in_its_key_outlives_an_older_rename(lore):
    lore.call("remember", scopeKey="bot", content="Lions do not.")
    lore.call("migrate_scope", fromScopeKey="bot", toScopeKey="new", forward=True, dryRun=False)
    lore.call("remember", scopeKey="other", key="hay", content="Zebras eat hay.")
    # Releases without namespaces took such a key as any other.
    with lore.database.write() as tx:
        scope = tree.find(tx, ScopeName(ScopeType.REPO, "other"))
        scope.key = "bot~~old"
        tx.add(ScopeAlias(alias="repo:bot~~old", scope_id=scope.id))

    assert [memory["key"] for memory in lore.call("list_memories", scopeKey="bot~~old")] == ["hay"]
