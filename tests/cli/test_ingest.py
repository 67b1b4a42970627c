import json
import os
import pty
import subprocess

import pytest

from teamlore.common import limits
from teamlore.local.connection import Connection
from teamlore_cli.capture.ingest.upload import TranscriptUploader
from tests.support.machine import new_checkout
from tests.support.transcripts import SAMPLES, Claude, Codex


def conversation(turns, session="c1"):
    log = Claude(session)
    for number in range(1, turns + 1):
        if number % 2 == 1:
            log.user(f"This is turn {number}.")
        else:
            log.assistant(f"This is turn {number}.")
    return log


def stored(machine, repo, operation, /, **arguments):
    return machine.client().call(operation, scopeKey=repo, limit=500, **arguments)


def distilled(machine, repo):
    """List the sequence numbers that the repo's checkpoints cover, oldest first."""
    covered = []
    for checkpoint in reversed(stored(machine, repo, "list_checkpoints")):
        covered += range(checkpoint["fromSeq"], checkpoint["throughSeq"] + 1)
    return covered


@pytest.fixture
def machine(shared_laptop):
    return shared_laptop


def test_each_turn_is_stored_and_distilled_once(either_mode, tmp_path):
    machine = either_mode
    path = conversation(1_100).write(tmp_path / "t.jsonl")
    both = [machine.start("ingest", path, "--repo", "r", "--wait", "--json") for _ in range(2)]
    assert sum(json.loads(process.communicate()[0])["added"] for process in both) == 1_100

    again = machine.json("ingest", path, "--repo", "r", "--wait")
    assert (again["added"], again["duplicates"]) == (0, 0)
    assert distilled(machine, "r") == list(range(1, 1_101))

    conversation(1_103).write(path)
    grown = machine.json("ingest", path, "--repo", "r", "--wait")
    assert (grown["added"], grown["duplicates"]) == (3, 0)
    assert distilled(machine, "r") == list(range(1, 1_104))
    jobs = stored(machine, "r", "list_jobs", operation="distill")
    assert len(jobs) == len(stored(machine, "r", "list_checkpoints"))


def test_half_written_line_is_read_once_it_is_whole(machine, tmp_path):
    data = b"".join(conversation(3).lines())
    path = tmp_path / "t.jsonl"
    path.write_bytes(data[:-20])
    assert "Skipped 1 unfinished last line." in machine.run("ingest", path, "--repo", "half").stdout
    path.write_bytes(data)
    assert [machine.json("ingest", path, "--repo", "half")["added"] for _ in range(2)] == [1, 0]
    assert len(stored(machine, "half", "list_events", sessionId="claude_code:c1")) == 3


def test_folder_is_filed_by_remote_checkout_or_path(machine, tmp_path):
    checkout = new_checkout(tmp_path / "web", "https://github.com/acme/web")
    logs = tmp_path / "logs"
    Codex().user("One.").write(logs / "2026" / "rollout.txt")
    Claude("here", cwd=str(checkout)).user("Two.").write(logs / "here.jsonl")
    Claude("gone", cwd="/no/such/tool").user("Three.").write(logs / "gone.jsonl")
    (logs / "index.json").write_text('{"entries": []}')
    for name in ("here/subagents/agent-1.jsonl", "here/tool-results/1.txt", "agent-2.jsonl"):
        Claude("here").user("For a subagent.", isSidechain=True).write(logs / name)

    result = machine.json("ingest", logs)
    assert result["repos"][:2] == ["github.com/acme/api", "github.com/acme/web"]
    assert result["repos"][2].endswith(":tool")
    assert result["added"] == 3
    assert result["skipped"] == {"subagent_files": 3}
    assert result["warnings"] == []
    assert "Two." in machine.run("resume", cwd=checkout).stdout


def test_files_without_turns_are_named_and_the_others_go_in(machine, tmp_path):
    bad = {"empty": b"", "binary": bytes(range(256)), "exec": b'{"type":"thread.started"}\n'}
    for name, data in bad.items():
        (tmp_path / name).write_bytes(data)
    good = conversation(2).write(tmp_path / "good")

    done = machine.run("ingest", *(tmp_path / name for name in bad), good, "--repo", "mixed")
    assert all(f"{tmp_path / name} has no turns" in done.stderr for name in bad)
    assert "mixed: 2 new turns in 1 session" in done.stdout

    done = machine.run("ingest", tmp_path / "missing", good, "--repo", "mixed2", exit_code=1)
    assert "missing: No such file or directory" in done.stderr
    assert "2 new turns" in done.stdout


def test_oversized_text_is_shortened_and_counted(machine, tmp_path):
    oversized = "Start " + "é\x01" * limits.TEXT_BYTES + " end"
    path = Claude().user(oversized).user("Next.").write(tmp_path / "t")
    assert machine.json("ingest", path, "--repo", "big")["skipped"] == {"shortened_texts": 1}
    long, short = stored(machine, "big", "list_events", sessionId="claude_code:c1")
    assert long["content"].startswith("Start")
    assert long["content"].endswith("end")
    assert short["content"] == "Next."


def test_secret_reaches_neither_the_wire_nor_the_disk(machine, tmp_path, monkeypatch):
    secret = "made" + "up9key77"
    sent = []
    real_post = Connection.post

    def recording_post(connection, path, body):
        sent.append(body)
        return real_post(connection, path, body)

    call = {
        "type": "tool_use",
        "id": "t",
        "name": "Bash",
        "input": {"command": f"TOKEN={secret} x"},
    }
    path = Claude().user(f"export API_KEY={secret}").assistant([call]).write(tmp_path / "t")
    monkeypatch.setenv("TEAMLORE_HOME", str(machine.home))
    monkeypatch.setattr(Connection, "post", recording_post)

    assert TranscriptUploader("secret").upload(path).added == 1
    assert "API_KEY=[REDACTED" in repr(sent)
    assert secret not in repr(sent)
    files = [file for file in machine.home.rglob("*") if file.is_file()]
    assert not [file for file in files if secret.encode() in file.read_bytes()]


def test_cursor_does_not_hide_turns_from_a_new_database(laptop, tmp_path):
    laptop.start_embedded_gateway()
    path = conversation(2).write(tmp_path / "t")
    assert laptop.json("ingest", path)["added"] == 2
    assert laptop.json("ingest", path, database_url=f"sqlite:///{tmp_path}/new.db")["added"] == 2


def test_terminal_gets_a_progress_bar(machine):
    screen, terminal = pty.openpty()
    command = [*machine.program, "ingest", SAMPLES, "--repo", "tty"]
    subprocess.run(
        command, env=machine.environment() | {"TERM": "xterm"}, stderr=terminal, check=True
    )
    assert b"Reading 2/2" in os.read(screen, 65_536)


def test_search_call_and_wait(machine, tmp_path):
    checkout = new_checkout(tmp_path / "ops", "git@github.com:acme/ops.git")
    event = {"sessionId": "s", "role": "user", "content": "Rotate the \x1b[31mzebra certificates."}
    appended = machine.run("call", "append_raw", json.dumps(event), cwd=checkout)
    assert json.loads(appended.stdout)["seq"] == 1

    assert machine.json("wait")["undistilledSessions"] == 0
    found = machine.run("search", "zebra certificate", "--limit", "10", cwd=checkout).stdout
    assert "checkpoint s #1-1" in found
    assert "  Rotate the zebra certificates." in found
    assert "Nothing in" in machine.run("search", "zebra").stdout
    refused = machine.run("call", "search", "{", exit_code=1)
    assert refused.stdout == ""
    assert refused.stderr.endswith("[invalid_json]\n")
