"""Between the Markdown layer and the store: the mirror one way, `notes pull` the other."""

import pytest

from teamlore import Conflict
from teamlore.local.connection import Connection
from teamlore_cli.notes import mirror, reviewing
from tests.support.machine import commit, git


def test_mirror_keeps_all_words_and_no_part_of_a_superseded_decision(shared_laptop, folder):
    pitfall = "## A\n<!-- a -->Tabs.\n<!-- b -->\n```\n<!-- c -->\n```\nStatus: deprecated"
    decision = "## Old\nStatus: superseded\n### Why\n<!-- @id: why -->\nSpeed.\n"
    files = {".agent-memory/pitfalls.md": pitfall, ".agent-memory/decisions.md": decision}
    commit(folder.root, files)

    shared_laptop.run("notes", "mirror", cwd=folder.root)

    (memory,) = shared_laptop.client().call("list_memories", cwd=str(folder.root))
    assert memory["content"] == "Tabs.\n\n```\n<!-- c -->\n```\nStatus: deprecated"


def test_mirror_remembers_a_commit_that_changed_no_section(lore):
    def send(depth, content):
        section = {
            "path": "pitfalls.md",
            "id": "a",
            "category": "pitfall",
            "title": "A",
            "content": content,
        }
        lore.call(
            "mirror_notes",
            commit=str(depth) * 7,
            committedAt=f"2026-0{depth}-01T00:00:00Z",
            depth=depth,
            sections=[section],
        )

    send(depth=1, content="New.")
    send(depth=9, content="New.")
    send(depth=5, content="Old.")
    assert lore.call("get_memory", key="pitfalls.md#a")["content"] == "New."


def test_mirror_follows_the_default_branch_and_is_read_only(shared_laptop, folder):
    lore = shared_laptop.client()
    here = {"cwd": str(folder.root)}

    def mirrored_keys():
        return sorted(memory["key"] for memory in lore.call("list_memories", here))

    first_commit = commit(folder.root, {})
    git(folder.root, "checkout", "-qb", "feature")
    commit(folder.root, {".agent-memory/pitfalls.md": "## Cron\nIt drifts.\n"})
    shared_laptop.hook("Stop", folder.root)
    shared_laptop.uploaded()
    assert mirrored_keys() == ["pitfalls.md#auth-pitfalls", "pitfalls.md#last"]
    with pytest.raises(Conflict, match="Change the file"):
        lore.call("remember", here, key="pitfalls.md#last", content="Else.")

    git(folder.root, "branch", "-f", "main")
    assert shared_laptop.json("notes", "mirror", cwd=folder.root)["removed"] == 2

    # A clone that is behind changes nothing.
    address = shared_laptop.address()
    mirror.send(str(folder.root), first_commit, Connection(address["url"], address["token"]))
    assert mirrored_keys() == ["pitfalls.md#cron"]


def test_pull_stages_each_reviewed_version_once(shared_laptop, folder):
    lore = shared_laptop.client()
    here = {"cwd": str(folder.root)}

    def pull():
        return [result["key"] for result in shared_laptop.json("notes", "pull", cwd=folder.root)]

    lore.call("promote_memory", here, key="ids", category="decision", content="We use UUIDv7.")
    lore.call(
        "promote_memory", here, key="dst", category="failure-mode", content="# DST\nCron skips."
    )
    lore.call("remember", here, key="loose", category="decision", content="Not reviewed.")
    assert pull() == ["dst", "ids"]
    reviewing.apply(folder, None)
    reviewing.reject(folder, None)

    lore.call("correct_memory", here, key="ids", content="We use ULIDs.")
    assert pull() == ["ids"]
    reviewing.apply(folder, None)
    assert "ULIDs" in folder.read("decisions.md")
    assert "UUIDv7" not in folder.read("decisions.md")

    # The pulled copy is not mirrored back.
    commit(folder.root, {})
    shared_laptop.run("notes", "mirror", cwd=folder.root)
    assert len(lore.call("search", here, query="ULIDs")) == 1
