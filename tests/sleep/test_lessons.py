"""What sleep does with lessons: weighs them by use, and retires only those that no longer hold."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import select

from teamlore.common.lessons import LessonKind, Moment
from teamlore.db.base import utc_now
from teamlore.evidence.models import Event, Session
from teamlore.ids import new_id
from teamlore.jobs.ledger import JobOptions
from teamlore.lessons import store as lessons
from teamlore.lessons.models import Use
from teamlore.local.removed_files import removal_times
from teamlore.memories.details import LessonDetails
from teamlore.memories.models import Memory, Trust
from teamlore.memories.store import wording_of
from teamlore.review import decisions
from tests.support.harness import REPO, Harness, moving_clock
from tests.support.machine import commit, git, new_checkout

LONG_AGO = "2020-01-01T00:00:00Z"
RULE = "Mock the clock in scheduler tests."
DENIAL = "Do not mock the clock in scheduler tests."


def learn(lore, text, *, files=(), trust=Trust.DERIVED, at=LONG_AGO):
    """Put a lesson in use, and return its key."""
    lore.say(text, session=new_id(), at=at)
    with lore.database.write() as tx:
        turn = tx.scalar(select(Event).order_by(Event.id.desc()).limit(1))
        details = LessonDetails(found_by="judge", files=list(files))
        lesson = lessons.Lesson(text, LessonKind.PITFALL, details, [turn], 0.9, "It lasts.")
        scope_id = tx.get(Session, turn.session_id).scope_id
        proposal = lessons.propose(tx, scope_id, lesson, JobOptions())
        wording = wording_of(proposal)
        return decisions.accept(tx, proposal, wording, lessons.AUTOMATIC, None, trust=trust).key


def log_uses(lore, key, moment, times):
    with lore.database.write() as tx:
        memory = tx.scalar(select(Memory).filter_by(key=key))
        about = {"scope_id": memory.scope_id, "memory_id": memory.id, "moment": moment}
        for _ in range(times):
            tx.add(Use(uuid=new_id(), conversation=new_id(), at=tx.now(), **about))


def memory_of(lore, key):
    return lore.rows(select(Memory).filter_by(key=key))[0]


def test_use_weighs_as_a_retrieval_does_and_a_listing_little(lore):
    with moving_clock() as move:
        told, retrieved, listed, unused = [
            learn(lore, f"{topic} needs care.") for topic in ("paging", "locking", "dates", "money")
        ]
        move(90)
        log_uses(lore, told, Moment.EDIT, 3)
        log_uses(lore, listed, Moment.START, 10)
        for _ in range(3):
            lore.call("memforge_query", agent_id=REPO, q="locking", limit=1)
        lore.waited("sleep")

    weight = {memory.key: memory.weight for memory in lore.rows(select(Memory))}
    assert weight[told] == pytest.approx(weight[retrieved], abs=0.001)
    assert weight[unused] < weight[listed] < weight[told] / 10
    assert lore.rows(select(Memory.status)) == ["active"] * 4


def test_contradicted_derived_lesson_is_retired_and_can_be_brought_back(lore):
    key = learn(lore, RULE, files=["scheduler.py"])
    lore.call("remember", content=DENIAL)
    cycle = lore.waited("sleep")
    assert memory_of(lore, key).status == "cold"

    lore.call("undo_sleep", cycleId=cycle["id"])
    restored = memory_of(lore, key)
    assert (restored.status, restored.details.lesson.files) == ("active", ["scheduler.py"])


@pytest.mark.parametrize("trust", [Trust.ASSERTED, Trust.REVIEWED])
def test_contradicted_lesson_that_someone_vouched_for_gets_a_proposal(lore, trust):
    key = learn(lore, RULE, files=["scheduler.py"], trust=trust)
    lore.call("remember", content=DENIAL)
    lore.waited("sleep")
    assert memory_of(lore, key).version == 1

    (item,) = lore.call("list_review_queue")
    lore.call("apply_memory_update_candidate", candidateId=item["proposal"]["id"])
    changed = memory_of(lore, key)
    assert (changed.content, changed.details.lesson.files) == (DENIAL, ["scheduler.py"])


def test_derived_lesson_does_not_retire_what_a_person_wrote(lore):
    lore.call("remember", key="own", content=RULE)
    learn(lore, DENIAL, at=None)
    lore.waited("sleep")
    assert memory_of(lore, "own").status == "active"
    assert [item["content"] for item in lore.call("list_review_queue")] == [DENIAL]


def test_lesson_from_an_old_transcript_is_the_one_retired(lore):
    newer = learn(lore, DENIAL, at="2024-05-01T00:00:00Z")
    lore.waited("sleep")
    older = learn(lore, RULE)
    lore.waited("sleep")
    assert (memory_of(lore, older).status, memory_of(lore, newer).status) == ("cold", "active")


def test_merging_loses_nothing_that_a_lesson_is_about(lore):
    learn(lore, RULE, files=["scheduler.py"])
    lore.call("remember", key="copy", content=f"Please {RULE}")
    learn(lore, "The chunk size is 5.", files=["upload.py"])
    learn(lore, "The chunk size is 64.", files=["backup.py"])
    assert lore.waited("sleep")["changes"] == []


def remove(root, *paths):
    git(root, "rm", "-q", "--", *paths)
    git(root, "commit", "-q", "-m", "Remove")


def test_only_a_removal_from_the_default_branch_counts(tmp_path):
    root = new_checkout(tmp_path / "app")
    names = ["src/[größe].py", "old/a.py", "back.py", "branch.py", "moved.py", "a/x.py", "b/x.py"]
    commit(root, {name: f"# {name}\n" * 9 for name in [*names, "merged.py", "revived.py"]})
    git(root, "mv", "moved.py", "renamed.py")
    remove(root, "src/[größe].py", "old/a.py", "back.py", "a/x.py", "revived.py")
    commit(root, {"back.py": "again\n"})
    git(root, "switch", "-q", "-c", "cleanup")
    remove(root, "merged.py")
    git(root, "switch", "-q", "main")
    git(root, "merge", "-q", "--no-ff", "-m", "Merge", "cleanup")
    git(root, "switch", "-q", "-c", "work")
    remove(root, "branch.py")
    (root / "revived.py").write_text("not added yet\n")

    asked = ["[größe].py", "old/", "./merged.py", "x.py", "a/x.py", "back.py", "branch.py"]
    asked += ["moved.py", "revived.py", "never.py", "*", "", "../app", "--all"]
    assert set(removal_times(str(root), asked)) == {"[größe].py", "old/", "./merged.py", "a/x.py"}


def test_stale_retires_a_derived_lesson_whose_files_are_gone(shared_laptop, tmp_path, request):
    lore = Harness(home=shared_laptop.home)
    request.addfinalizer(lore.close)
    root = new_checkout(tmp_path / "app", remote=f"https://{REPO}")
    commit(root, {"src/soap.py": "a\n", "src/rest.py": "b\n"})
    remove(root, "src/soap.py")
    gone = learn(lore, "Envelopes need a namespace.", files=["soap.py"])
    learn(lore, "Both clients share one pool.", files=["soap.py", "rest.py"])
    reviewed = learn(lore, "Faults come with status 200.", files=["soap.py"], trust=Trust.REVIEWED)
    tomorrow = (utc_now() + timedelta(days=1)).isoformat()
    with moving_clock() as move:
        move(2)
        later = learn(lore, "Do not bring the old client back.", files=["soap.py"], at=tomorrow)

    records = {record["key"]: record for record in shared_laptop.json("stale", cwd=root)}
    assert lore.rows(select(Memory.status)) == ["active"] * 4
    printed = shared_laptop.run("stale", "--propose", cwd=root).stdout
    assert set(records) == {gone, reviewed, later}
    assert lore.rows(select(Memory.key).filter_by(status="cold")) == [gone]
    assert lore.call("list_memory_events", key=gone)[-1]["reason"] == (
        "All of its files are gone: soap.py."
    )
    assert {item["target"]["key"] for item in lore.call("list_review_queue")} == {reviewed, later}

    (undo_command,) = re.findall("`teamlore (.+)` takes that back", printed)
    shared_laptop.run(*undo_command.split(), cwd=root)
    assert "Retired" not in shared_laptop.run("stale", "--propose", cwd=root).stdout
    assert memory_of(lore, gone).status == "active"
