"""The active task, and commits of it."""

import pytest
from sqlalchemy import update

from teamlore import Conflict, InvalidRequest
from teamlore.common import task_text
from teamlore.db.clock import db_now
from teamlore.memories.models import Memory
from teamlore_cli.continuity.documents import Decisions, Facts
from tests.support.harness import REPO


def task(lore, **more):
    return lore.call("get_task", **more)


def test_each_branch_has_its_task_and_a_new_one_sees_the_newest(lore):
    lore.call(
        "set_task",
        branch="a",
        objective="Ship it",
        keyPaths=["x.py"],
        capsule="ship",
        capsuleText="# Ship\n- Edge: é\n--force it",
    )
    briefing = lore.briefing(branch="b")
    assert "on branch a)\n- Ship it" in briefing
    assert "- Edge: é\n- --force it" in briefing
    assert "## Memory" not in briefing
    for refused in ({"verificationCommands": ["cd api\npytest"]}, {"capsuleText": "Another's."}):
        with pytest.raises(InvalidRequest):
            lore.call("set_task", branch="b", **refused)
    lore.call(
        "correct_memory", key="task:a", content=task(lore, branch="a")["markdown"] + "By hand."
    )
    exact = ['grep "a  b"', "<!-- keep -->", "Capsule: no link"]
    assert lore.call("set_task", branch="a", constraints=exact)["constraints"] == exact
    lore.call("set_task", branch="b", status="Half\n## Key Paths")
    assert lore.call("list_branches") == ["b", "a"]
    lore.call("set_task", branch="c", objective="Other")
    lore.call("set_task", branch="a", clear=True)
    assert task(lore, branch="a") is None
    assert task(lore, branch="b")["keyPaths"] == ["x.py"]
    assert task(lore, branch="c")["keyPaths"] == []
    with pytest.raises(Conflict, match="changed meanwhile"):
        lore.call("set_task", branch="c", status="Late", baseVersion=0)


def test_expired_task_is_neither_shown_nor_inherited(lore):
    lore.call("set_task", branch="a", objective="Ship it")
    assert task(lore, branch="b")["objective"] == "Ship it"

    lore.execute(update(Memory).values(expires_at=db_now(-1)))
    assert task(lore, branch="a") is None
    assert task(lore, branch="b") is None


def test_the_originals_task_file_is_read_and_nothing_in_it_is_lost():
    text = (
        "\ufeff# Login\r\nLoose.\r\n## Objective\r\nFix it\r\n"
        "Capsule: `task-capsules/fix.md`\r\n"
        "## Commands / Verification\r\n```sh\r\n# first\r\nmake \\\r\n  test\r\n```\r\n"
        "## Mine\r\n1.\xa0One\r\n-\r\n"
    )
    parts = task_text.parse(text)
    assert parts == {
        "Notes": ["Login", "Loose."],
        "Objective": ["Fix it"],
        "Capsule": ["fix"],
        "Commands / Verification": ["# first", "make test"],
        "Mine": ["One"],
    }
    assert task_text.parse(task_text.render(parts, with_blanks=True)) == parts


def test_edited_pages_change_only_what_was_edited(lore):
    class Client:
        def call(self, name, arguments=(), **more):
            return lore.call(name, **dict(arguments), **more)

    lore.call("remember", key="kept", category="repo-fact", content="Two\nlines.")
    lore.call("remember", key="old", category="architecture", content="A monolith.")
    lore.call("remember", key="db", category="decision", content="# Why\n```\nPostgres.")
    facts = Facts(Client(), REPO)
    decisions = Decisions(Client(), REPO)
    assert facts.save(facts.text()) == 0
    assert decisions.save(decisions.text()) == 0
    assert facts.save(facts.text().replace("A monolith.", "Services.")) == 2
    assert (
        decisions.save(decisions.text().replace("Postgres", "SQLite") + "### New\nBecause.\n") == 2
    )
    contents = {memory["content"] for memory in lore.call("list_memories")}
    assert contents == {"Two\nlines.", "Services.", "# Why\n```\nSQLite.", "Because."}
    decisions = Decisions(Client(), REPO)
    decisions.save(decisions.text().replace("### New", "### Renamed"))
    assert {memory["content"] for memory in lore.call("list_memories")} == contents


def test_switch_leaves_a_key_that_became_another_kind_of_memory(lore):
    lore.call("remember", key="d", category="decision", content="Old.")
    lore.call("commit_context", message="old")
    lore.call("branch_context", name="old")
    lore.call("remember", key="d", category="gotcha", content="New.")
    lore.call("commit_context", message="new")
    assert lore.call("switch_context", name="old")["changed"] == []
    assert lore.call("get_memory", key="d")["content"] == "New."


def test_switch_restores_and_merge_reports_conflicts(lore):
    lore.call("set_task", objective="Base", status="Start")
    lore.reviewed("rule", "Reviewed.")
    lore.call("commit_context", message="base")
    lore.call("branch_context", name="try")
    lore.call("switch_context", name="try")
    lore.call("set_task", objective="Tried", keyPaths=["new.py"])
    lore.call("remember", key="why", category="decision", content="We try it.")
    lore.call("commit_context", message="try")
    assert lore.call("switch_context", name="main")["changed"] == ["task:", "why"]
    assert task(lore)["objective"] == "Base"
    assert "We try it" not in lore.briefing()

    lore.call("set_task", objective="Kept", status="Later")
    with pytest.raises(Conflict, match="Commit the context first"):
        lore.call("switch_context", name="try")
    lore.call("commit_context", message="main")
    before = lore.call("list_memories")
    conflicts = lore.call("merge_context", source="try")["conflicts"]
    assert conflicts == [{"key": "task:, Objective", "target": "Kept", "source": "Tried"}]
    assert lore.call("list_memories") == before

    merged = lore.call("merge_context", source="try", prefer="source")
    assert len(merged["commits"][0]["parents"]) == 2
    assert merged["uncommitted"] == []
    merged_task = task(lore)
    assert merged_task["objective"] == "Tried"
    assert merged_task["status"] == "Later"
    assert merged_task["keyPaths"] == ["new.py"]
    assert "We try it" in lore.briefing()
    assert "Reviewed." in lore.briefing()
    assert lore.call("merge_context", source="try")["head"] == merged["head"]
    assert lore.call("list_checkpoints") == []

    lore.call("purge_memory", key="why")
    lore.call("switch_context", name="try")
    assert "We try it" not in lore.dump()
