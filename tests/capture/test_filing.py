"""Which repo a conversation's turns go to, and what a second `ingest` corrects."""

import json

import pytest

from teamlore_cli.capture.transcripts.cursors import READING_VERSION
from tests.support.machine import new_checkout
from tests.support.transcripts import Claude


@pytest.fixture
def machine(shared_laptop):
    return shared_laptop


@pytest.fixture
def api(tmp_path):
    return new_checkout(tmp_path / "code" / "api", f"git@example.com:{tmp_path.name}/api.git")


@pytest.fixture
def diary(tmp_path):
    return new_checkout(tmp_path / "code" / "diary", f"git@example.com:{tmp_path.name}/diary.git")


def stored(machine, checkout):
    events = machine.client().call("list_events", cwd=str(checkout), sessionId="claude_code:c1")
    return [event["content"] for event in events]


def moved(api, diary):
    log = Claude(cwd=str(api)).user("Fix the form.").assistant("Fixed.", cwd=str(diary))
    log.common["cwd"] = str(diary)
    return log.user("Tidy my notes.").edit("tax.md")


def test_prompt_typed_in_another_repo_is_filed_there(machine, api, diary, tmp_path):
    log = moved(api, diary)
    path = log.write(tmp_path / "c1.jsonl")
    assert len(machine.json("ingest", path)["repos"]) == 2
    log.assistant("Tidied.").user("Back to the form.", cwd=str(api)).write(path)
    assert machine.json("ingest", path)["added"] == 2

    assert stored(machine, api) == ["Fix the form.", "Fixed.", "Back to the form."]
    assert stored(machine, diary) == ["Tidy my notes.", "Edited tax.md", "Tidied."]


def test_hooks_send_nothing_from_a_repo_that_is_not_set_up(machine, api, diary, tmp_path):
    path = moved(api, diary).write(tmp_path / "c1.jsonl")
    machine.hook("Stop", diary, transcript_path=path, last_assistant_message="Tidied.")
    machine.uploaded()
    assert stored(machine, api) == ["Fix the form.", "Fixed."]
    assert stored(machine, diary) == []


def test_checkout_inside_the_first_is_part_of_it(machine, api, tmp_path):
    inner = new_checkout(api / "vendor", "git@example.com:other/vendor.git")
    machine.json("ingest", moved(api, inner).write(tmp_path / "c1.jsonl"))
    assert stored(machine, api)[2:] == ["Tidy my notes.", "Edited vendor/tax.md"]


def test_conversation_started_above_its_repo_is_filed_there(machine, api, tmp_path):
    log = Claude(cwd=str(api.parent)).user("Fix the form.").edit("api/form.py").user("Thanks.")
    machine.json("ingest", log.write(tmp_path / "c1.jsonl"))
    assert stored(machine, api) == ["Fix the form.", "Edited form.py", "Thanks."]


def test_prompt_that_was_read_while_it_waited_is_stored_once(machine, api, tmp_path):
    log = Claude(cwd=str(api)).user("Fix the form.").queue("enqueue", "And its test.")
    path = log.write(tmp_path / "c1.jsonl")
    machine.json("ingest", path)
    log.count += 600
    machine.json("ingest", log.queue("dequeue").user("And its test.").write(path))
    assert stored(machine, api) == ["Fix the form.", "And its test."]


def misread_conversation(machine, api, path):
    """Store a transcript as an earlier reader did, beside a turn that an agent added itself."""
    log = Claude(cwd=str(api)).user('<pasted_content id="1">Fix the form.</pasted_content id="1">')
    log.queue("enqueue", "Keep its id.").queue("remove").assistant("Fixed.")
    log.user("Operation stopped by hook: locked").write(path)
    events = [
        {
            "id": record["uuid"],
            "role": record["type"],
            "content": "Fixed." if record["type"] == "assistant" else record["message"]["content"],
            "createdAt": record["timestamp"],
        }
        for record in log.records
        if "uuid" in record
    ]
    session = {"cwd": str(api), "sessionId": "claude_code:c1"}
    machine.client().call("append_events", session, events=events)
    machine.client().call("append_raw", session, role="assistant", content="A summary.")


def test_second_ingest_heals_what_was_misread(machine, api, tmp_path):
    path = tmp_path / "c1.jsonl"
    misread_conversation(machine, api, path)
    report = machine.run("ingest", path, "--wait").stdout
    assert "1 new turn in 1 session (2 already stored), and 2 misread turns corrected" in report
    assert stored(machine, api) == ["Fix the form.", "Keep its id.", "Fixed.", "A summary."]
    machine.run("verify", cwd=api)


def test_cursor_of_an_earlier_reader_is_not_resumed_from(machine, api, tmp_path):
    path = Claude(cwd=str(api)).user("Fix the form.").write(tmp_path / "c1.jsonl")
    machine.json("ingest", path)
    for file in (machine.home / "cursors").iterdir():
        cursor = json.loads(file.read_text())
        if tmp_path.name in cursor["repo"]:
            assert cursor.pop("readingVersion") == READING_VERSION
            file.write_text(json.dumps(cursor))
    assert machine.json("ingest", path)["duplicates"] == 1
    assert machine.json("ingest", path)["duplicates"] == 0


def test_damaged_copy_of_a_transcript_removes_nothing(machine, api, tmp_path):
    path = tmp_path / "c1.jsonl"
    misread_conversation(machine, api, path)
    path.write_text(path.read_text().replace('"Fixed."', '"Fixed.'))
    machine.json("ingest", path)
    assert "Fixed." in stored(machine, api)


def test_document_gets_advice_and_no_count_of_damage(machine, tmp_path):
    path = tmp_path / "AGENTS.md"
    path.write_text("# Rules\n\nRun the linter.\n")
    result = machine.run("ingest", path)
    assert "is a document, not a transcript" in result.stderr
    assert "`teamlore ingest --git`" in result.stderr
    assert "damaged" not in result.stdout + result.stderr
