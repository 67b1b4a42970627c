"""`forget`, `purge` and `import` as a person runs them, with hooks and a real gateway."""

import json
import subprocess

import pytest

from tests.erasure.planting import WORD, exported, files_with
from tests.support.harness import REPO
from tests.support.machine import new_checkout
from tests.support.services import free_port
from tests.support.transcripts import Claude

ID = "7b0e5c1a-0000-4000-8000-000000000001"


@pytest.fixture
def app(laptop):
    return new_checkout(laptop.folder / "app", f"https://{REPO}.git")


@pytest.fixture
def conversation(app):
    log = Claude(ID, cwd=str(app)).user(f"Never log {WORD}. We chose {WORD} for logins.")
    log.tool("TaskCreate", {"subject": f"Rotate {WORD}"}, details={"task": {"id": "1"}})
    return log.assistant(f"Noted, {WORD} it is.")


def stop(laptop, app, log, **settings):
    session = log.common["sessionId"]
    path = log.write(laptop.folder / f"{session}.jsonl")
    laptop.hook("Stop", app, session_id=session, transcript_path=path, settings=settings)
    return path


def traces(laptop):
    return files_with(laptop.home, WORD.encode())


def test_forget_previews_and_then_leaves_nothing_on_the_machine(laptop, app, conversation):
    laptop.start_embedded_gateway()
    path = stop(laptop, app, conversation)
    laptop.uploaded()
    laptop.run("ingest", path, "--wait", cwd=app)
    assert {"briefings", "cursors"} <= {trace.parent.name for trace in traces(laptop)}

    preview = laptop.run("forget", "7b0e5c1a", cwd=app).stdout
    assert "This erases 1 session" in preview
    assert "Nothing was erased" in preview
    assert laptop.json("search", WORD, cwd=app)

    assert not laptop.json("forget", "7b0e5c1a", "--yes", cwd=app)["dryRun"]
    assert traces(laptop) == []

    stop(laptop, app, conversation.user(f"More of {WORD}.").assistant("Done."))
    laptop.uploaded()
    laptop.run("ingest", path, "--repo", "elsewhere", "--wait", cwd=app)
    assert traces(laptop) == []


def test_conversation_that_waits_in_the_spool_is_never_uploaded(laptop, app, conversation):
    away = {"url": f"http://127.0.0.1:{free_port()}", "token": "token"}
    stop(laptop, app, conversation, **away)
    laptop.notes_finished()
    laptop.run("wait", "--timeout", "1", exit_code=1, **away)
    assert "outbox" in {trace.parent.name for trace in traces(laptop)}

    refused = laptop.run("forget", "7b0e5c1a", "--yes", cwd=app, exit_code=1, **away)
    assert "This machine is wiped" in refused.stderr
    assert traces(laptop) == []

    laptop.start_embedded_gateway()
    assert "has none of" in laptop.run("forget", "7b0e5c1a", "--yes", cwd=app).stdout
    conversation.common["sessionId"] = "fork"
    conversation.records = [record | {"sessionId": "fork"} for record in conversation.records]
    fork = conversation.user("Start afresh.").write(laptop.folder / "fork.jsonl")
    laptop.run("ingest", fork, "--wait", cwd=app)
    turns = laptop.json("show", "fork", cwd=app)["turns"]
    assert [turn["content"] for turn in turns] == ["Start afresh."]


def test_purge_reads_the_string_from_a_pipe_and_never_prints_it(laptop, app, conversation):
    laptop.start_embedded_gateway()
    laptop.run("ingest", conversation.write(laptop.folder / "log.jsonl"), "--wait", cwd=app)

    def purge(*options):
        process = laptop.start("purge", "--text", *options, stdin=subprocess.PIPE)
        printed = "".join(process.communicate(f"\ufeff{WORD}\r\n", timeout=60))
        assert process.returncode == 0, printed
        assert WORD not in printed
        return printed

    assert "Nothing was erased" in purge()
    assert traces(laptop)
    assert json.loads(purge("--yes", "--json"))["scopeKeys"] == [REPO]
    assert traces(laptop) == []
    assert "Never log [REDACTED:erased]." in laptop.run("show", ID, cwd=app).stdout
    laptop.run("verify", cwd=app)


def test_import_reports_what_it_took_back(laptop, app, other, tmp_path):
    def send():
        (tmp_path / "export.jsonl").write_bytes(b"\n".join(exported(other)))
        return laptop.run("import", tmp_path / "export.jsonl").stdout

    laptop.start_embedded_gateway()
    other.reviewed("retired", "Releases are cut from develop.")
    other.call("remember", key="contact", content=f"The pilot customer is {WORD}.")
    send()
    other.call("deactivate_memory", key="retired")
    other.call("purge_memory", key="contact")

    report = send()

    assert "this purged 1 memory." in report
    assert f"retired, in {REPO}, was deactivated there." in report
    assert traces(laptop) == []
