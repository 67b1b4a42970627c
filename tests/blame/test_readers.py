"""Which lines each agent's edits are read to have added."""

import json

import pytest

from teamlore.common.line_digests import lines_in
from tests.support.transcripts import ROOT, Builder, Claude, Codex, read

RECORDINGS = ROOT / "tests" / "agents" / "recordings"
EDIT = {"file_path": "/srv/api/a.py", "old_string": "kept\nold", "new_string": "  kept\nnew"}
PATCH = (
    "*** Begin Patch\n*** Update File: a.py\n@@ def f():\n kept\n-old\n+new\n"
    "*** Add File: b.py\n+one\n+++two\n*** Delete File: c.py\n*** End Patch\n"
)


def hashes(*lines):
    return [line.hash for line in lines_in("\n".join(lines))]


def added(path):
    turns, _ = read(path)
    hunks = [turn.written.hunks for turn in turns if turn.written]
    return [[value for hunk in edit for value in hunk.added] for edit in hunks]


@pytest.fixture
def added_by(tmp_path):
    return lambda log: added(log.write(tmp_path / "log.jsonl"))


@pytest.mark.parametrize("recording", sorted(RECORDINGS.iterdir()), ids=lambda path: path.stem)
def test_real_agents_edit_is_read(recording):
    (edit,) = added(recording)
    assert edit == hashes("DISCOUNT = 0.10")


def test_claude_code_adds_only_what_changed(added_by):
    steps = [EDIT, {"old_string": "a", "new_string": "a\nb"}]
    log = Claude().tool("Edit", EDIT).tool("MultiEdit", {"file_path": "a.py", "edits": steps})
    assert added_by(log) == [hashes("new"), hashes("new", "b")]


def test_claude_codes_result_gives_whole_lines_and_the_old_file(added_by):
    patch = [{"lines": [" def f():", "-    return old", "+    return new"]}]
    log = Claude().tool("Edit", EDIT, details={"structuredPatch": patch})
    unchanged = {"type": "update", "structuredPatch": [], "originalFile": "a", "content": "a"}
    log.tool("Write", {"file_path": "a.py", "content": "a"}, details=unchanged)
    assert added_by(log) == [hashes("return new")]


def test_edit_that_failed_or_never_ended_adds_nothing(added_by):
    log = Claude().tool("Edit", EDIT, "String not found", error=True)
    log.assistant([{"type": "tool_use", "id": "lost", "name": "Edit", "input": EDIT}]).user("Stop.")
    assert added_by(log) == []


def test_file_written_from_a_here_document_is_read(added_by):
    script = "cat > a.py <<'EOF'\none\ntwo\nEOF\npython a.py"
    log = Claude().bash(script).bash(script, "Permission denied", error=True)
    assert added_by(log.bash("cat <<EOF\nshown\nEOF")) == [hashes("one", "two")]


def test_long_text_of_repeated_lines_is_compared(added_by):
    old = "same\n" * 5_000
    edit = {**EDIT, "old_string": old, "new_string": f"{old}new\n{old}"}
    assert added_by(Claude().tool("Edit", edit)) == [hashes("new")]


def test_accent_may_be_one_character_or_two():
    assert hashes("caf\u00e9") == hashes("cafe\u0301")


def test_codex_patch_is_read_file_by_file(added_by):
    log = Codex().call("apply_patch", {"input": PATCH}, "Exit code: 0")
    log.call("apply_patch", {"input": PATCH}, "apply_patch verification failed")
    assert added_by(log) == [hashes("new"), hashes("one", "++two")]


def test_codex_event_is_read(added_by):
    changes = {
        "/srv/api/a.py": {"type": "update", "unified_diff": "@@ -1,2 +1,2 @@\n kept\n-old\n+new\n"},
        "/srv/api/b.py": {"type": "add", "content": "one\n"},
        "/srv/api/c.py": {"type": "delete", "content": "gone\n"},
    }
    log = Codex().event("patch_apply_end", call_id="p", success=True, changes=changes)
    assert added_by(log) == [hashes("new"), hashes("one")]


def test_cursors_edits_are_read(added_by):
    calls = [
        {"type": "tool_use", "name": "StrReplace", "input": {**EDIT, "path": "a.py"}},
        {"type": "tool_use", "name": "Write", "input": {"path": "b.py", "contents": "one"}},
    ]
    log = Builder().add(role="assistant", message={"content": calls})
    assert added_by(log) == [hashes("new"), hashes("one")]


def test_edit_whose_result_comes_in_a_later_reading_is_saved_without_its_code(tmp_path):
    log = Claude().tool("Edit", {**EDIT, "new_string": "launch_the_rocket()"})
    path = tmp_path / "log.jsonl"
    path.write_bytes(log.lines()[0])
    _, first = read(path)
    assert "rocket" not in json.dumps(first.position.as_json())

    (turn,), _ = read(log.write(path), first.position)
    assert turn.written.hunks[0].added == hashes("launch_the_rocket()")
    assert turn.metadata["fact"] == {"type": "file", "path": "a.py", "action": "edited"}


def test_digest_does_not_depend_on_a_secret():
    assert hashes('password = "hunter2-Xk91"') == hashes('password = "tr0ub4dor-Zq7"')
    assert hashes("b")[0] not in hashes("a", "<private>", "b", "</private>", "c")
