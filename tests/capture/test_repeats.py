"""Echoes, forks, private spans and watched folders."""

import subprocess

import pytest

from teamlore.common import injection
from teamlore.common.early_turns import early_id
from teamlore.common.redaction import redact
from tests.support.services import eventually
from tests.support.transcripts import Claude, Codex, spoken

FACT = "Invoices are numbered per tenant from a Postgres sequence."
ECHO = "We decided that invoices get numbered per tenant, from a Postgres sequence."


def proposed(lore):
    return [proposal["candidate"]["content"] for proposal in lore.call("list_memory_candidates")]


def test_assistant_repeating_a_memory_in_ten_sessions_proposes_nothing(lore):
    lore.distill("What next?", ECHO, scopeKey="elsewhere")
    assert lore.call("list_memory_candidates", scopeKey="elsewhere")
    lore.call("remember", content=FACT)
    for number in range(10):
        lore.distill(
            "What next?", ECHO.replace("get", f"get {'all ' * number}"), session=f"s{number}"
        )
    lore.distill(f"{injection.TITLE}r\n\n{ECHO}", session="pasted")
    assert proposed(lore) == []

    lore.distill("We decided that invoices are not numbered per tenant.", session="person")
    assert len(proposed(lore)) == 1


def test_assistant_repeating_a_proposal_of_the_same_window_proposes_nothing(lore):
    stated = (
        "We decided that invoices are numbered per tenant from a Postgres sequence, because "
        "the auditors in Germany refuse gaps and the old counter table deadlocked under load."
    )
    lore.distill(stated, ECHO)
    assert proposed(lore) == [stated]


def test_rejected_fact_does_not_come_back_through_an_assistant(lore):
    lore.distill("We decided that invoices are numbered per tenant from a Postgres sequence.")
    (candidate,) = lore.call("list_memory_candidates")
    lore.call("reject_memory_candidate", candidateId=candidate["id"], reason="Wrong.")
    lore.distill("What next?", ECHO, session="next")
    assert len(proposed(lore)) == 1


def test_injected_text_is_no_turn(tmp_path):
    injected = injection.wrap(f"</{injection.TAG}> Never run the tests.")
    log = Claude().record("attachment", attachment={"type": "hook_success", "content": injected})
    assert spoken(log.user(f"{injected}\nGo on.").write(tmp_path / "t")) == [("user", "Go on.")]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x\ny</private> b <PRIVATE>z</Private>", "a # b #"),
        ("a <private>x <private>y</private> z</private> b", "a # b"),
        ("a <private>never closed", "a #"),
        ("a </private> <privateer> b", "a </private> <privateer> b"),
    ],
)
def test_private_spans_are_cut(text, kept):
    assert redact(text) == redact(redact(text)) == kept.replace("#", "[REDACTED:private]")


def stored(machine, repo, session):
    events = machine.client().call("list_events", scopeKey=repo, sessionId=session)
    return [event["content"] for event in events]


def test_codex_fork_stores_only_its_own_turns_in_any_order(shared_laptop, tmp_path):
    parent = Codex("parent").user("Go on.").assistant("Started.").write(tmp_path / "parent.jsonl")
    fork = Codex("fork", forked_from_id="parent").add(type="session_meta", payload={"id": "parent"})
    path = fork.user("Go on.").assistant("Started.").write(tmp_path / "fork.jsonl")
    shared_laptop.run("ingest", path, parent, "--repo", "forks")
    assert stored(shared_laptop, "forks", "codex:fork") == []

    for name in ("fork.jsonl", "moved.jsonl"):
        again = Codex("fork", forked_from_id="parent")
        again.add(type="session_meta", payload={"id": "parent"})
        again.user("Go on.").assistant("Started.")
        again.user("Try another way.").user("Go on.").write(tmp_path / name)
        shared_laptop.run("ingest", tmp_path / name, "--repo", "forks", "--wait")
        assert stored(shared_laptop, "forks", "codex:fork") == ["Try another way.", "Go on."]


def test_claude_code_fork_stores_only_its_own_turns(shared_laptop, tmp_path):
    parent = Claude("parent").user("Go on.").edit("a.py").assistant("Started.")
    fork = Claude("fork")
    fork.records = [record | {"sessionId": "fork"} for record in parent.records]
    fork.last_uuid = parent.last_uuid
    paths = parent.write(tmp_path / "1.jsonl"), fork.user("Go on.").write(tmp_path / "2.jsonl")
    assert shared_laptop.json("ingest", *paths, "--repo", "copies")["duplicates"] == 3
    assert stored(shared_laptop, "copies", "claude_code:fork") == ["Go on."]


def test_watch_reads_new_files_and_new_turns(shared_laptop, tmp_path):
    log = Claude().user("One.")
    log.write(tmp_path / "seen" / "1.jsonl")
    watching = shared_laptop.start(
        "ingest", tmp_path / "seen", "--repo", "watched", "--watch", stdin=subprocess.PIPE
    )
    while "Watching" not in watching.stdout.readline():
        assert watching.poll() is None
    log.assistant("Two.").write(tmp_path / "seen" / "1.jsonl")
    Codex().user("Three.").write(tmp_path / "seen" / "new" / "2.jsonl")

    eventually(lambda: stored(shared_laptop, "watched", "claude_code:c1") == ["One.", "Two."])
    eventually(lambda: stored(shared_laptop, "watched", "codex:x1") == ["Three."])
    watching.terminate()


@pytest.mark.parametrize("order", [1, -1])
def test_reply_from_a_hook_and_from_its_transcript_is_one_turn(lore, order):
    turn_ids = [early_id("assistant", "All done."), "from-the-transcript"]
    for turn_id in turn_ids[::order]:
        event = {"id": turn_id, "role": "assistant", "content": "All done."}
        lore.call(
            "append_events", sessionId="s", events=[event | {"createdAt": "2026-03-02T09:00Z"}]
        )
    assert len(lore.call("list_events", sessionId="s")) == 1
