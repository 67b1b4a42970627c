"""A memory that was purged stays away, however it was written and wherever its repo has moved."""

import pytest

from tests.erasure.planting import exported, load
from tests.support.harness import REPO

MEMORY = {"id": "1", "key": "pilot", "content": "The pilot is Zebra Inc."}


def count_added(lore, memory=MEMORY, repo=REPO):
    return lore.call("import_memories", memories=[memory], scopeKey=repo)["added"]


def move(lore, old, new, forward=False):
    lore.call("migrate_scope", fromScopeKey=old, toScopeKey=new, forward=forward, dryRun=False)


@pytest.mark.parametrize("forwards", [(False, False), (False, True), (True, False)], ids=str)
@pytest.mark.parametrize(("writer", "purged_in"), [("import", REPO), ("remember", "third")])
def test_it_stays_away_under_every_name_of_a_moved_repo(lore, writer, purged_in, forwards):
    if writer == "import":
        count_added(lore)
    else:
        lore.call("remember", key="pilot", content=MEMORY["content"])
    if purged_in == REPO:
        lore.call("purge_memory", key="pilot")
    move(lore, REPO, "second", forward=forwards[0])
    move(lore, "second", "third", forward=forwards[1])
    if purged_in == "third":
        lore.call("purge_memory", key="pilot", scopeKey="third")

    assert [count_added(lore, repo=repo) for repo in (REPO, "second", "third")] == [0, 0, 0]
    assert count_added(lore, repo="unrelated") == 1


def test_reworded_record_without_a_key_is_known_by_its_id_after_a_move(lore):
    count_added(lore, {"id": "decision", "content": "Use Zebra Inc."})
    (stored,) = lore.call("list_memories")
    lore.call("purge_memory", key=stored["key"])
    move(lore, REPO, "new")

    assert count_added(lore, {"id": "decision", "content": "Keep Zebra Inc."}, "new") == 0


def test_text_that_was_remembered_without_a_key_stays_away(lore):
    key = lore.call("remember", content=MEMORY["content"])["key"]
    lore.call("purge_memory", key=key)
    assert count_added(lore, MEMORY | {"key": None}) == 0


def test_repo_that_is_used_again_after_a_move_takes_nothing_from_the_new_one(lore):
    lore.call("remember", content="Lions do not eat hay.")
    move(lore, REPO, "new")
    assert [count_added(lore, repo=repo) for repo in (REPO, "new")] == [1, 1]


def test_line_stays_away_from_a_moved_namespace(lore):
    lines = [{"type": "memory", "content": "Kiwis are green.", "namespace": "kiwi"}]
    lore.call("memforge_import", agent_id="bot", lines=lines)
    lore.call("purge_scope", scopeKey="bot~~kiwi", dryRun=False)
    move(lore, "bot", "new")

    assert lore.call("memforge_import", agent_id="new", lines=lines)["imported"] == 0


@pytest.mark.parametrize("is_in_use", [False, True])
def test_store_that_imports_the_export_keeps_it_away_too(lore, other, is_in_use):
    if is_in_use:
        other.call("remember", content="Lions do not eat hay.")
    lore.call("remember", key="pilot", content=MEMORY["content"])
    lore.call("purge_memory", key="pilot")
    move(lore, REPO, "new")
    load(other, exported(lore))
    load(other, exported(lore))

    assert count_added(other, repo="new") == 0
