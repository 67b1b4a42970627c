"""A Codex subagent has its own rollout, and its work counts in its parent's conversation."""

import json

import pytest
import zstandard

from tests.support.machine import new_checkout
from tests.support.transcripts import Codex, read, spoken

PARENT = "00000000-0000-7000-8000-000000000001"
CHILD = "00000000-0000-7000-8000-000000000002"
GRANDCHILD = "00000000-0000-7000-8000-000000000003"


def subagent(thread_id, parent_id, second, **meta):
    """Start a subagent's rollout, whose next record comes after this second."""
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent_id}}}
    log = Codex(thread_id, paginated=True, source=source, parent_thread_id=parent_id, **meta)
    log.count = second
    return log


def start(log, thread_id):
    return log.item("SubAgentActivity", agent_thread_id=thread_id)


def create(log, name):
    return log.item("FileChange", id=f"exec-{name}", changes={f"/srv/api/{name}": {"type": "add"}})


def check(log, exit_code):
    return log.item("CommandExecution", id=f"exec-{exit_code}", command="tox", exit_code=exit_code)


def rollout_path(folder, thread_id):
    return folder / f"rollout-2026-03-02T09-00-00-{thread_id}.jsonl"


def texts(path):
    return [content for _, content in spoken(path)]


@pytest.fixture
def day(tmp_path):
    return tmp_path / "sessions" / "2026" / "03" / "02"


@pytest.fixture
def parent():
    return start(Codex(PARENT, paginated=True).user("Document the API."), CHILD)


def test_work_is_placed_by_its_time_and_messages_are_left_out(day, parent):
    child = subagent(CHILD, PARENT, second=10).user("Write the docs.")
    child.call("update_plan", {"plan": [{"step": "Write"}]}, "Plan updated")
    check(create(child, "API.md"), 1).assistant("Written.")
    child.count = 50
    create(child, "FAQ.md")
    parent.count = 30
    check(parent, 0).assistant("Documented.")

    assert spoken(child.write(rollout_path(day, CHILD))) == []
    turns, _ = read(parent.write(rollout_path(day, PARENT)))
    assert [turn.content for turn in turns] == [
        "Document the API.",
        "Created API.md",
        "Ran `tox`: failed",
        "Ran `tox`: passed",
        "Documented.",
        "Created FAQ.md",
    ]
    assert {turn.session_id for turn in turns} == {f"codex:{PARENT}"}


def test_later_readings_give_only_the_new_work(day, parent):
    path = parent.write(rollout_path(day, PARENT))
    child = subagent(CHILD, PARENT, second=10)
    position = read(path)[1].position
    for name in ("API.md", "FAQ.md"):
        create(child, name).write(rollout_path(day, CHILD))
        turns, transcript = read(path, position)
        assert [turn.content for turn in turns] == [f"Created {name}"]
        position = transcript.position
    assert read(path, position)[0] == []


@pytest.mark.parametrize(
    "place",
    [
        f"sessions/2026/03/03/rollout-{CHILD}.jsonl",
        f"archived_sessions/rollout-{CHILD}.jsonl.zst",
        "sessions/2026/03/02/renamed.jsonl",
    ],
)
def test_rollout_is_found_wherever_it_is_kept(tmp_path, day, parent, place):
    file = create(subagent(CHILD, PARENT, second=10), "API.md").write(tmp_path / place)
    if file.suffix == ".zst":
        file.write_bytes(zstandard.compress(file.read_bytes()))
    assert texts(parent.write(rollout_path(day, PARENT))) == ["Document the API.", "Created API.md"]


def test_subagent_of_a_subagent_in_the_legacy_format(day):
    def spawn(log, thread_id):
        return log.call("spawn_agent", {}, json.dumps({"agent_id": thread_id, "nickname": "A"}))

    spawn(subagent(CHILD, PARENT, second=10), GRANDCHILD).write(rollout_path(day, CHILD))
    grandchild = subagent(GRANDCHILD, CHILD, second=20, cwd="/srv/api/docs")
    patch = "*** Begin Patch\n*** Add File: API.md\n+x\n*** End Patch"
    grandchild.call("apply_patch", {"input": patch}, "").write(rollout_path(day, GRANDCHILD))
    path = spawn(Codex(PARENT), CHILD).write(rollout_path(day, PARENT))
    assert texts(path) == ["Created docs/API.md"]


def test_history_that_a_subagent_inherits_is_not_its_work(day, parent):
    child = subagent(CHILD, PARENT, second=10, subagent_history_start_ordinal=2)
    create(create(child, "inherited.md"), "API.md")
    for ordinal, record in enumerate(child.records):
        record["ordinal"] = ordinal
    child.write(rollout_path(day, CHILD))
    assert texts(parent.write(rollout_path(day, PARENT))) == ["Document the API.", "Created API.md"]


def test_fork_does_not_take_the_work_of_its_parents_subagent(day):
    create(subagent(CHILD, PARENT, second=10), "API.md").write(rollout_path(day, CHILD))
    fork = start(Codex("fork", forked_from_id=PARENT), CHILD).user("Try another way.")
    assert texts(fork.write(day / "fork.jsonl")) == ["Try another way."]


def test_damaged_subagent_file_does_not_spoil_the_conversation(day, parent):
    path = parent.assistant("Documented.").write(rollout_path(day, PARENT))
    rollout_path(day, CHILD).write_bytes(zstandard.compress(b"{}")[:4] + b"\xff" * 40)
    assert texts(path) == ["Document the API.", "Documented."]


def test_work_is_stored_once_by_backfill_hooks_and_ingest(laptop, tmp_path, parent):
    def stored():
        events = laptop.client().call("list_events", cwd=str(app), sessionId=f"codex:{PARENT}")
        return [event["content"] for event in events]

    app = new_checkout(tmp_path / "api", "git@github.com:acme/api.git")
    day = laptop.folder / ".codex" / "sessions" / "2026" / "03" / "02"
    path = parent.write(rollout_path(day, PARENT))
    child = create(subagent(CHILD, PARENT, second=10), "API.md")
    child.write(rollout_path(day, CHILD))
    laptop.start_embedded_gateway()

    laptop.run("setup", "--yes", "--agent=codex", cwd=app)
    assert stored() == ["Document the API.", "Created API.md"]

    create(child, "FAQ.md").write(rollout_path(day, CHILD))
    laptop.hook("Stop", app, session_id=PARENT, turn_id="turn-1", transcript_path=path)
    laptop.uploaded()
    assert stored()[2:] == ["Created FAQ.md"]

    create(child, "NEWS.md").write(rollout_path(day, CHILD))
    assert laptop.json("ingest", day)["warnings"] == []
    assert stored()[2:] == ["Created FAQ.md", "Created NEWS.md"]
