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


def test_first_meta_is_the_identity_of_a_fork(path):
    log = Codex("fork", forked_from_id="parent")
    log.add(type="session_meta", payload={"id": "parent", "git": {"branch": "old"}}).user("New.")
    (turn,), transcript = read(log.write(path))
    assert (turn.session_id, turn.branch) == ("codex:fork", "main")
    assert transcript.reader.state.remote == "github.com/acme/api"


@pytest.mark.parametrize("source", [{"subagent": "review"}, {"internal": "memory_consolidation"}])
def test_rollout_that_no_person_started_has_no_turns(path, source):
    Codex(source=source).user("Explore this.").write(path)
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


def test_inline_program_is_not_taken_for_a_shell_script(path):
    log = Codex().item("CommandExecution", id="1", command=["python", "-c", "f()"], exit_code=0)
    powershell = ["C:\\bin\\pwsh.exe", "-NoProfile", "-Command", "npm test"]
    log.item("CommandExecution", id="2", command=powershell, exit_code=0)
    assert [content for _, content in spoken(log.write(path))] == [
        "Ran `python -c 'f()'`: passed",
        "Ran `npm test`: passed",
    ]


@pytest.mark.parametrize("has_events", [False, True])
def test_typed_command_is_stored_once_with_its_outcome(path, has_events):
    log = Codex()
    for exit_code in (2, 0):
        if has_events:
            command = ["/bin/zsh", "-lc", "go vet"]
            fields = {"command": command, "source": "user_shell", "exit_code": exit_code}
            log.item("CommandExecution", id=f"run-{exit_code}", **fields)
        result = f"<result>\nExit code: {exit_code}\nDuration: 1 seconds\nOutput:\n\n</result>"
        report = f"<command>\ngo vet\n</command>\n{result}"
        log.message("user", f"<user_shell_command>\n{report}\n</user_shell_command>")

    turns, _ = read(log.write(path))
    assert [turn.content for turn in turns] == ["Ran `go vet`: failed", "Ran `go vet`: passed"]
    assert all(turn.metadata["typed"] for turn in turns)


def test_earliest_format(path):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    header = {"id": "e1", "timestamp": "2025-08-09T08:00:00Z", "git": {"branch": "dev"}}
    context = "<environment_context>\nCurrent working directory: /srv/api\n</environment_context>"
    arguments = json.dumps({"command": ["bash", "-lc", "tox"]})
    output = json.dumps({"output": "", "metadata": {"exit_code": 1}})
    records = [
        header | {"instructions": None},
        {"record_type": "state"},
        message("user", context),
        message("user", "Warning: the build is slow. Why?"),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "name": "shell", "arguments": arguments, "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1", "output": output},
        message("assistant", "It downloads everything."),
        message("user", "Again."),
        message("user", "Again."),
    ]
    path.write_text("\n".join(map(json.dumps, records)))

    turns, transcript = read(path)
    assert [turn.content for turn in turns] == [
        "Warning: the build is slow. Why?",
        "Ran `tox`: failed",
        "It downloads everything.",
        "Again.",
        "Again.",
    ]
    assert len({turn.id for turn in turns}) == 5
    assert {(turn.session_id, turn.branch, turn.folder) for turn in turns} == {
        ("codex:e1", "dev", "/srv/api")
    }
    assert not +transcript.skipped


def test_prompts_of_codex_exec_are_scripted_until_a_person_resumes(path):
    log = Codex(source="exec").user("Write the changelog.")
    log.event("task_started", turn_attribution={"turn_trigger": "user"}).user("Make it shorter.")
    turns, _ = read(log.write(path))
    assert [turn.metadata.get("scripted") for turn in turns] == [True, None]


def test_folder_follows_the_agent_and_paths_stay_true(path):
    patch = {"input": "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"}
    log = Codex().user("One.")
    log.add(type="turn_context", payload={"cwd": "/srv/api/web"}).call("apply_patch", patch, "")
    log.message("user", "<environment_context><cwd>/srv/blog</cwd></environment_context>")
    log.user("Two.").call("apply_patch", patch, "")
    log.event("thread_settings_applied", thread_settings={"cwd": "/srv/api"}).user("Three.")

    turns, transcript = read(log.write(path))
    assert [(turn.content, turn.folder) for turn in turns] == [
        ("One.", "/srv/api"),
        ("Created web/a.py", "/srv/api/web"),
        ("Two.", "/srv/blog"),
        ("Created /srv/blog/a.py", "/srv/blog"),
        ("Three.", "/srv/api"),
    ]
    assert [turn.branch for turn in turns[:3]] == ["main", "main", None]
    assert transcript.reader.state.cwd == "/srv/api"


def test_bookkeeping_is_not_counted_as_unknown(path):
    log = Codex(paginated=True).user("Hello there.").event("a_new_kind_of_event")
    for record_type in ("inter_agent_communication_metadata", "retained_context", "world_state"):
        log.add(type=record_type, payload={})
    log.response("additional_tools", role="developer", tools=[])
    log.response("agent_message", content=[{"type": "input_text", "text": "A subagent's report."}])
    log.item("UserMessage", content=[{"type": "local_image", "path": "a.png"}])
    turns, transcript = read(log.write(path))
    assert [turn.content for turn in turns] == ["Hello there."]
    assert not +transcript.skipped


@pytest.mark.parametrize(
    ("record_type", "payload"),
    [
        ("chat", {"speaker": "user", "words": "Hi."}),
        ("response_item", {"type": "utterance", "role": "user", "content": "Hi."}),
        ("response_item", {"type": "message", "role": "human", "content": "Hi."}),
        ("response_item", {"type": "message", "role": "user", "parts": ["Hi."]}),
        ("event_msg", {"type": "user_message_v2", "message": "Hi."}),
        ("event_msg", {"type": "user_message", "message": {"text": "Hi."}}),
        ("event_msg", {"type": "agent_message", "content": [{"type": "prose", "text": "Hi."}]}),
        ("event_msg", {"type": "agent_message", "content": [{"type": "text", "body": "Hi."}]}),
    ],
)
def test_message_in_an_unknown_shape_is_counted(path, record_type, payload):
    turns, transcript = read(Codex().add(type=record_type, payload=payload).write(path))
    assert turns == []
    assert +transcript.skipped == {"unknown_records": 1}
