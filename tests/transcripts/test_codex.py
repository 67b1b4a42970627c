import json

import pytest
import zstandard

from tests.support.transcripts import Codex, read, spoken

PATCH = "*** Begin Patch\n*** Add File: new.py\n+x\n*** Update File: /srv/api/old.py\n*** End Patch"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rollout.jsonl"


@pytest.mark.parametrize("paginated", [False, True])
def test_each_message_is_read_once_and_injected_text_never(path, paginated):
    log = Codex(paginated=paginated).message("developer", "Sandbox rules")
    for injected in ("<environment_context>x</environment_context>", "# AGENTS.md instructions\nx"):
        log.message("user", injected)
    log.message("user", "Some injected text of a new kind").user("Add a flag.").assistant("Done.")
    log.add(type="compacted", payload={"replacement_history": [{"role": "user"}]})
    log.user("Add a flag.").assistant("Done.").write(path)

    assert spoken(path) == [("user", "Add a flag."), ("assistant", "Done.")] * 2
    assert len({turn.id for turn in read(path)[0]}) == 4


def test_rollout_with_only_events_or_only_response_items(path):
    Codex().item("UserMessage", content=[{"type": "text", "text": "Hello there."}]).write(path)
    assert spoken(path) == [("user", "Hello there.")]

    log = Codex().message("user", "<environment_context/>").message("user", "Hello there.")
    assert spoken(log.message("assistant", "Hi.").write(path)) == [
        ("user", "Hello there."),
        ("assistant", "Hi."),
    ]


def test_ide_wrapper_is_removed(path):
    wrapped = "# Context from my IDE setup:\n- a.py\n## My request for Codex:\nFix a.py"
    assert spoken(Codex().user(wrapped).write(path)) == [("user", "Fix a.py")]


def test_first_meta_is_the_identity_of_a_fork(path):
    log = Codex("fork", forked_from_id="parent")
    log.add(type="session_meta", payload={"id": "parent", "git": {"branch": "old"}}).user("New.")
    (turn,), transcript = read(log.write(path))
    assert (turn.session_id, turn.branch) == ("codex:fork", "main")
    assert transcript.reader.state.remote == "github.com/acme/api"


def test_subagent_rollout_has_no_turns(path):
    Codex(source={"subagent": {"thread_spawn": {}}}).user("Explore this.").write(path)
    assert spoken(path) == []


def test_compressed_rollout(path):
    data = b"".join(Codex().user("From an archive.").lines())
    path.write_bytes(zstandard.compress(data))
    assert spoken(path) == [("user", "From an archive.")]


def test_commands_in_every_form(path):
    old_output = json.dumps({"output": "boom", "metadata": {"exit_code": 2}})
    log = Codex().call("shell", {"command": ["bash", "-lc", "make lint"]}, old_output)
    log.call("shell_command", {"command": "make test"}, "Exit code: 0\nOutput:\nExit code: 9")
    log.call("exec_command", {"cmd": "cargo test"}, "Process running with session ID 7\nOutput:\n")
    log.call("write_stdin", {"session_id": 7}, "Process exited with code 101\nOutput:\nx")
    log.item("CommandExecution", id="e1", command=["ls", "a b"], exit_code=0)

    assert [content for _, content in spoken(log.write(path))] == [
        "Ran `make lint`: failed",
        "Ran `make test`: passed",
        "Ran `cargo test`: failed",
        "Ran `ls 'a b'`: passed",
    ]


def test_patch_logged_as_both_call_and_event_is_reported_once(path):
    log = Codex().response("custom_tool_call", name="apply_patch", input=PATCH, call_id="p1")
    changes = {"/srv/api/new.py": {"type": "add"}, "/srv/api/old.py": {"type": "update"}}
    log.event("patch_apply_end", call_id="p1", success=True, changes=changes)
    log.response("custom_tool_call_output", call_id="p1", output="Success.")
    log.call("apply_patch", {"input": PATCH}, "apply_patch verification failed: no such line")
    log.call("shell", {"command": ["apply_patch", PATCH]}, "Exit code: 0")

    assert [content for _, content in spoken(log.write(path))] == [
        "Created new.py",
        "Edited old.py",
    ] * 2


def test_branch_follows_a_checkout(path):
    output = "Exit code: 0\nOutput:\nSwitched to a new branch 'fix'"
    log = Codex().user("Branch off.")
    log.call("shell_command", {"command": "git switch -c fix"}, output)
    turns, _ = read(log.write(path))
    assert [turn.branch for turn in turns] == ["main", "fix"]
