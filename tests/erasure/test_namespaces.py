"""Erasures and exports reach MemForge's namespaces as they do a repo."""

import pytest

from tests.erasure.planting import AUTHOR, SESSION, WORD, exported, holds, load, upload
from tests.support.harness import REPO, REVIEWER

KIWI = f"{REPO}~~kiwi"


def memforge(lore, operation, agent_id=REPO, **arguments):
    return lore.call(f"memforge_{operation}", agent_id=agent_id, namespace="kiwi", **arguments)


def found(lore, query, **arguments):
    return [hit["content"] for hit in memforge(lore, "query", q=query, **arguments)]


def fill_every_tier(lore):
    for tier in ("cold", "warm", "hot"):
        memforge(lore, "add", by=AUTHOR, content=f"The {tier} zebra is called {WORD}.")
        if tier != "hot":
            lore.waited("memforge_consolidate", agent_id=REPO, namespace="kiwi")
        if tier == "cold":
            memforge(lore, "clear")
    assert found(lore, WORD)
    with lore.working():
        memforge(lore, "sleep")


def test_erased_string_leaves_every_tier(lore):
    fill_every_tier(lore)
    assert lore.call("purge_text", leakedText=WORD, dryRun=False)["scopeKeys"] == [KIWI]
    memforge(lore, "add", content=f"Another is called {WORD}.")
    assert not holds(lore)
    assert "The warm zebra is called [REDACTED:erased]." in found(lore, "zebra")


def test_erased_person_leaves_every_tier(lore):
    fill_every_tier(lore)
    memforge(lore, "add", content="Lions do not eat hay.")
    lore.call("purge_person", name=AUTHOR.name, dryRun=False)
    assert not holds(lore)
    assert found(lore, "lions") == ["Lions do not eat hay."]


def test_forgotten_conversation_leaves_a_namespace_and_is_refused_there(lore):
    for key in (REPO, KIWI):
        upload(lore, scopeKey=key)
    upload(lore, scopeKey=KIWI, scope="private")
    lore.call("forget_session", by=AUTHOR, sessionId=SESSION)
    assert upload(lore, scopeKey=f"{REPO}~~mango")["added"] == 0
    assert not holds(lore)


@pytest.mark.parametrize("is_in_use", [False, True], ids=["restored", "merged"])
def test_export_carries_a_namespace_and_later_its_erasures(lore, other, is_in_use):
    fill_every_tier(lore)
    if is_in_use:
        other.call("remember", content="Lions do not eat hay.")
    load(other, exported(lore))
    stats = memforge(other, "stats")
    assert (stats["hot_count"], stats["warm_count"], stats["cold_count"]) == (0, 2, 1)
    assert sorted(found(other, WORD)) == sorted(found(lore, WORD))

    lore.call("purge_text", leakedText=WORD, dryRun=False)
    load(other, exported(lore))
    assert not holds(other)


@pytest.mark.parametrize("renamed", ["there", "here"])
def test_merged_namespace_and_private_part_follow_a_rename_in_either_store(lore, other, renamed):
    for store in (lore, other):
        store.call("remember", content="Lions do not.")
    memforge(lore, "add", content="Zebras eat hay.")
    lore.say("Only for me.", scope="private", scopeKey=REPO)
    store = lore if renamed == "there" else other
    store.call("migrate_scope", fromScopeKey=REPO, toScopeKey="new", forward=True, dryRun=False)
    load(other, exported(lore, REVIEWER.name))

    for agent_id in (REPO, "new"):
        (turn,) = other.call("list_events", scope="private", scopeKey=agent_id, sessionId="s1")
        assert turn["content"] == "Only for me."
        assert found(other, "hay", agent_id=agent_id) == ["Zebras eat hay."]
    listed = [scope["scopeKey"] for scope in other.call("list_scopes")]
    repo_key = "new" if renamed == "here" else REPO
    assert f"{repo_key}~~kiwi" in listed
