"""The calls that Codex's model makes from JavaScript, through its `exec` tool."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore_cli.agents.codex import javascript
from tests.support.transcripts import Codex, read

PATCH = "*** Begin Patch\n*** Update File: app.py\n@@\n-a\n+b\n*** End Patch"
EDIT = f"text(await tools.apply_patch({json.dumps(PATCH)}));"


class Scripted(Codex):
    def start(self, source):
        self.call_id = f"call-{self.count}"
        return self.response("custom_tool_call", name="exec", input=source, call_id=self.call_id)

    def end(self, *printed, status="Script completed"):
        output = blocks(status, *printed)
        return self.response("custom_tool_call_output", call_id=self.call_id, output=output)

    def command_event(self, command, exit_code, **fields):
        fields |= {"command": ["/bin/bash", "-lc", command], "exit_code": exit_code}
        return self.item("CommandExecution", id=f"exec-{self.count}", **fields)

    def patch_event(self):
        changes = {"/srv/api/app.py": {"type": "update"}}
        return self.event("patch_apply_end", call_id="exec-patch", success=True, changes=changes)


def blocks(status, *printed):
    texts = [f"{status}\nWall time 0.1 seconds\nOutput:\n", *printed]
    return [{"type": "input_text", "text": text} for text in texts]


def run(command):
    return f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"


def exited(exit_code, output=""):
    return json.dumps({"chunk_id": "1a", "exit_code": exit_code, "output": output})


def running(process_id):
    return json.dumps({"chunk_id": "1a", "session_id": process_id, "output": ""})


@pytest.fixture
def stored(tmp_path):
    """Return a rollout's texts, which must be the same if it is read after each new line."""

    def stored(log):
        path = tmp_path / "rollout.jsonl"
        turns, _ = read(log.write(path))
        seen = []
        position = None
        for count in range(1, len(log.records) + 1):
            path.write_bytes(b"".join(log.lines()[:count]))
            new_turns, transcript = read(path, position)
            seen += new_turns
            position = transcript.position
        assert seen == turns
        assert len({turn.id for turn in turns}) == len(turns)
        return [turn.content for turn in turns]

    return stored


@pytest.mark.parametrize(
    "source",
    [
        'await tools.run({cmd: "say \\"hi\\""})',
        "await tools.run({ 'cmd': 'say \"hi\"', })",
        'tools.run({cmd: `say "h\\u0069"`})',
        'tools.run({cmd: String.raw`say "hi"`})',
        "const cmd = 'say ' + '\"hi\"'\nconst result = await tools.run({cmd})",
        "const word = 'hi', options = {cmd: `say \"${word}\"`}; tools.run(options)",
        "tools.run({cmd: ['say', '\"hi\"'].join(' ')})",
        "// tools.no(1)\n/* tools.no(2) */ text('tools.no(3)'); tools.run({cmd: 'say \"hi\"'})",
    ],
)
def test_argument_is_read_however_it_is_written(source):
    assert javascript.tool_calls(source) == [("run", {"cmd": 'say "hi"'})]


@pytest.mark.parametrize(
    "source",
    [
        "for (const cmd of list) await tools.run({cmd})",
        "tools.run({cmd: `rm ${files[0]}`})",
        "const cmd = 'a b'.replace('a', 'c'); tools.run({cmd})",
        "const cmd = 'a' && other; tools.run({cmd})",
        "let cmd = 'make'; cmd += target; tools.run({cmd})",
        "let cmd = 'aa';" + "cmd = cmd + cmd;" * 60 + "tools.run({cmd})",
    ],
)
def test_computed_argument_is_not_guessed(source):
    assert javascript.tool_calls(source) == [("run", {"cmd": None})]


@given(st.lists(st.sampled_from([*"\"'`\\([{}]),:;=+ \n", "a", "${", "/*", "tools.run(", ".join"])))
def test_broken_source_spoils_no_call_before_it(pieces):
    assert javascript.tool_calls("tools.first(1);" + "".join(pieces))[0] == ("first", 1)


def test_calls_without_events_give_their_outcomes(stored):
    plan = "await tools.update_plan({plan: [{step: 'Fix it', status: 'in_progress'}]});"
    log = Scripted().start(EDIT + run("ruff check") + run("pytest") + plan)
    assert stored(log.end("{}", exited(0), exited(1))) == [
        "Edited app.py",
        "Ran `ruff check`: passed",
        "Ran `pytest`: failed",
        "Plan: Fix it (doing)",
    ]


@pytest.mark.parametrize(
    ("printed", "outcomes"),
    [
        (["Starting.", exited(0), exited(1)], [": passed", ": failed"]),
        ([f"[{exited(1)}, {exited(0)}]"], [": failed", ": passed"]),
        (["All checks passed!", "2 failed"], [": passed", ": failed"]),
        ([exited(1)], ["", ""]),
        ([], ["", ""]),
    ],
)
def test_outcomes_come_from_whatever_was_printed(stored, printed, outcomes):
    log = Scripted().start(run("ruff check") + run("pytest")).end(*printed)
    assert stored(log) == [f"Ran `ruff check`{outcomes[0]}", f"Ran `pytest`{outcomes[1]}"]


def test_calls_that_failed_or_never_ran_are_left_out(stored):
    error = "apply_patch verification failed: no such line"
    log = Scripted().start(run("ls") + EDIT + run("pytest"))
    log.end(exited(0), f"Script error:\n{error}", status="Script failed")
    log.start(f"try {{ {EDIT} }} catch (error) {{ text(error) }}").end(error)
    log.start("await tools.update_plan({plan: []})").end("Script error:", status="Script failed")
    assert stored(log) == ["Ran `ls`: passed"]


def test_calls_that_events_report_are_stored_once(stored):
    log = Scripted().start(EDIT + run("pytest"))
    log.patch_event().command_event("pytest", 1).end("{}", exited(1))
    log.start(run("pytest")).end(exited(0)).command_event("pytest", 0)
    log.start(run("pytest")).command_event("pytest", 2).end(exited(2))
    assert stored(log) == [
        "Edited app.py",
        "Ran `pytest`: failed",
        "Ran `pytest`: passed",
        "Ran `pytest`: failed",
    ]


def test_legacy_rollout_has_events_for_patches_only(stored):
    log = Scripted().start(EDIT + run("pytest")).patch_event().end("{}", exited(1))
    assert stored(log) == ["Edited app.py", "Ran `pytest`: failed"]


@pytest.mark.parametrize("has_event", [False, True])
def test_command_that_outlives_its_script(stored, has_event):
    poll = "text(await tools.write_stdin({session_id: 41, chars: ''}))"
    log = Scripted().start(run("make test")).end(running(41))
    log.start(poll).end(running(41)).start(poll).end(exited(2))
    if has_event:
        log.command_event("make test", 2, process_id="41")
    assert stored(log) == ["Ran `make test`: failed"]


def test_running_command_whose_status_was_not_printed_waits_for_its_event(stored):
    log = Scripted().start(run("ls")).command_event("ls", 0).end("app.py")
    log.start(run("make test")).end("Compiling").start("text(1)").end("1")
    assert stored(log.command_event("make test", 2)) == [
        "Ran `ls`: passed",
        "Ran `make test`: failed",
    ]


def test_command_that_its_own_script_polls(stored):
    poll = "text(await tools.write_stdin({session_id: started.session_id}))"
    log = Scripted().start(run("make test") + poll).end(running(41), exited(0))
    assert stored(log) == ["Ran `make test`: passed"]


def test_script_that_is_waited_for(stored):
    log = Scripted().start(run("ruff check") + run("pytest"))
    log.end(exited(0), status="Script running with cell ID 3")
    log.call("wait", {"cell_id": "3"}, blocks("Script running with cell ID 3"))
    log.call("wait", {"cell_id": "3"}, blocks("Script completed", exited(1)))
    assert stored(log) == ["Ran `ruff check`: passed", "Ran `pytest`: failed"]


def test_cursor_holds_no_secret_of_a_running_script(tmp_path):
    log = Scripted().start(run("API_KEY=made-up-4f7c9a1b22 ./deploy"))
    _, transcript = read(log.write(tmp_path / "rollout.jsonl"))
    saved = json.dumps(transcript.position.state)
    assert "./deploy" in saved
    assert "4f7c9a1b22" not in saved
