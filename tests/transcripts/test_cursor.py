"""Cursor's transcripts. Cursor was not run: these follow other projects' accounts of its format."""

import json
import os
import re

import pytest

from tests.support.transcripts import read, spoken


def user(text):
    return {"role": "user", "message": {"content": [{"type": "text", "text": text}]}}


def assistant(text, *calls):
    blocks = [{"type": "tool_use", "name": name, "input": value} for name, value in calls]
    return {"role": "assistant", "message": {"content": [{"type": "text", "text": text}, *blocks]}}


def write(project, *records):
    path = project / "agent-transcripts" / "c1" / "c1.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_conversation(tmp_path):
    (tmp_path / ".workspace-trusted").write_text('{"workspacePath": "/srv/api"}')
    todos = [{"id": "a", "content": "Retry"}, {"id": "b", "content": "Test"}]
    done = {"id": "a", "status": "completed"}
    path = write(
        tmp_path,
        user("<attached_files>a.py</attached_files>\n<user_query>\nAdd retries.\n</user_query>"),
        assistant("Editing.\n\n[REDACTED]", ("StrReplace", {"path": "/srv/api/a.py"})),
        assistant("[REDACTED]", ("Read", {"path": "b.py"}), ("Delete", {"path": "b.py"})),
        assistant("", ("ApplyPatch", "*** Add File: c.py\n+x"), ("Shell", {"command": "make"})),
        assistant("", ("TodoWrite", {"todos": todos})),
        assistant("", ("TodoWrite", {"merge": True, "todos": [done]})),
        assistant("", ("CreatePlan", {"plan": "Back off."})),
        {"type": "turn_ended", "status": "success"},
        user("<system_notification>A task ended.</system_notification>"),
        user("<user_query>Briefly inform the user about the task result.</user_query>"),
        user("Go on."),
        {"type": "turn_ended", "status": "error", "error": "User aborted request"},
    )
    turns, transcript = read(path)
    assert [(turn.role, turn.content) for turn in turns] == [
        ("user", "Add retries."),
        ("assistant", "Editing."),
        ("tool", "Edited a.py"),
        ("tool", "Deleted b.py"),
        ("tool", "Created c.py"),
        ("tool", "Ran `make`"),
        ("tool", "Plan: Retry (to do); Test (to do)"),
        ("tool", "Plan: Retry (done); Test (to do)"),
        ("assistant", "Back off."),
        ("user", "Go on."),
        ("tool", "The user stopped the agent"),
    ]
    assert {turn.session_id for turn in turns} == {"cursor:c1"}
    assert transcript.skipped.total() == 0


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("Monday, Mar 2, 2026, 3:07 PM (UTC-4)", "2026-03-02T15:07:00-04:00"),
        ("Monday, Mar 2, 2026, 9:00 AM (UTC+5:30)", "2026-03-02T09:00:00+05:30"),
        ("Monday, Mar 2, 2026, 12:00 AM (UTC)", "2026-03-02T00:00:00+00:00"),
        ("Montag, 2. März 2026, 15:07 (UTC+1)", "2026-01-01T00:00:00+00:00"),
    ],
)
def test_time_is_the_prompts_or_else_the_files(tmp_path, stamp, time):
    prompt = user(f"<timestamp>{stamp}</timestamp>\n<user_query>Hi.</user_query>")
    path = write(tmp_path, prompt, assistant("Hello."))
    new_year = 1_767_225_600
    os.utime(path, (new_year, new_year))
    turns, _ = read(path)
    assert [turn.created_at for turn in turns] == [time, time]


def test_ids_outlast_a_rewrite_and_tell_equal_turns_apart(tmp_path):
    start = [user("yes"), assistant("Done."), user("yes")]
    path = write(tmp_path, *start, assistant("One way."))
    os.utime(path, (1_767_225_600, 1_767_225_600))
    before, _ = read(path)
    after, _ = read(write(tmp_path, *start, assistant("Another way.")))
    assert [turn.id for turn in before[:3]] == [turn.id for turn in after[:3]]
    assert len({turn.id for turn in before + after}) == 5


def test_folder_is_found_from_the_projects_name(tmp_path):
    (tmp_path / "my" / "other").mkdir(parents=True)
    app = tmp_path / "my_app.v2" / "web-ui"
    app.mkdir(parents=True)
    name = re.sub("[^A-Za-z0-9]+", "-", str(app)).strip("-")
    _, transcript = read(write(tmp_path / "projects" / name, user("Hi.")))
    assert transcript.reader.state.cwd == str(app)


def test_subagents_file_is_no_conversation(tmp_path):
    path = write(tmp_path, user("A task."))
    (path.parent / "subagents").mkdir()
    assert spoken(path.rename(path.parent / "subagents" / "s1.jsonl")) == []


def test_changed_format_is_counted(tmp_path):
    _, transcript = read(write(tmp_path, user("Hi."), {"role": "assistant", "text": "Hello."}))
    assert +transcript.skipped == {"unknown_records": 1}
