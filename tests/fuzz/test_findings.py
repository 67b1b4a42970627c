"""Inputs on which a parser once went wrong."""

import json

import pytest

from teamlore.common import sections
from teamlore.common.redaction import redact
from teamlore.schema import tables
from teamlore.transfer.format import column_value
from teamlore_cli.agents.copilot_cli import calls
from teamlore_cli.agents.copilot_cli.state import CopilotState
from teamlore_cli.capture.transcripts import shell_steps, tools
from tests.agents import scenario
from tests.agents.record import RECORDINGS
from tests.domain.test_redaction import RANDOM
from tests.support.transcripts import read


def test_password_that_a_marker_brings_near_its_command_is_redacted_at_once():
    text = f"redis-cli MAPS_KEY={RANDOM * 6} -a opensesame"
    assert redact(text) == "redis-cli MAPS_KEY=[REDACTED:secret] -a [REDACTED:password]"


def test_type_called_private_stays_when_a_stray_tag_follows_a_span():
    once = redact("Vec<Private> is <private>mine</private></private>")
    assert once == "Vec<Private> is [REDACTED:private]</private>"
    assert redact(once) == once


def test_variable_that_doubles_itself_does_not_fill_the_memory():
    line = "a=x;" + "a=$a$a;" * 22 + "cd $a; git commit"
    [step] = shell_steps.steps_in(line, "/srv/api")
    assert (step.words, step.folder) == (["git", "commit"], None)


def test_cut_of_a_long_command_leaves_no_part_of_a_secret():
    opening = "cat > a.txt <<EOF\n"
    closing = "\nEOF\npsql postgres://app:opensesame"
    document = "x" * (tools._EXAMINED_COMMAND_CHARS - len(opening + closing))
    assert "opensesame" not in tools.command_fact(f"{opening}{document}{closing}@db/app").command


def test_headings_of_one_name_are_numbered_around_the_ids_that_are_taken():
    text = "# A\n# A\n# B\n<!-- @id: a-3 -->\n# A\n# A 5\n# A\n"
    ids = [section.id for section in sections.parse(text)]
    assert ids == ["a", "a-2", "a-3", "a-4", "a-5", "a-6"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry.pop("parts"),
        lambda entry: entry.update(info=1.5),
        lambda entry: entry["info"].pop("sessionID"),
        lambda entry: entry["info"]["time"].update(created=2**63),
        lambda entry: [part.pop("id") for part in entry["parts"]],
    ],
)
def test_damaged_opencode_message_loses_no_other(tmp_path, damage):
    document = json.loads((RECORDINGS / "opencode.json").read_text())
    damage(document["messages"][1])
    path = tmp_path / "opencode.json"
    path.write_text(json.dumps(document, indent=2))

    turns, _ = read(path)

    without_its_edit = [scenario.TURNS[0], *scenario.TURNS[2:]]
    assert [(turn.role, turn.content) for turn in turns] == without_its_edit


def test_lone_surrogate_in_copilots_start_time_leaves_a_place_that_can_be_saved(tmp_path):
    recorded = (RECORDINGS / "copilot_cli.jsonl").read_text()
    path = tmp_path / "events.jsonl"
    path.write_text(recorded.replace('"startTime":', '"startTime":"\\ud83d","was":', 1))
    _, transcript = read(path)
    assert '"startedAt":"\ufffd"' in transcript.position.model_dump_json()


def test_nul_in_copilots_sql_is_dropped():
    state = CopilotState(agent="copilot_cli", session_id="s")
    query = "INSERT INTO todos (id, title) VALUES ('a', 'Re\0try')"
    call = {"toolCallId": "c", "toolName": "sql", "arguments": {"query": query}}
    calls.note_todo_changes(state, call)
    assert [todo.title for todo in state.todos_after_call["c"]] == ["Retry"]


@pytest.mark.parametrize(
    "table, name, right, wrong",
    [
        ("events", "details", {"a": 1}, [1]),
        ("jobs", "payload", {"a": 1}, [1]),
        ("memories", "tags", ["a"], {"a": 1}),
    ],
)
def test_import_tells_a_list_from_an_object(table, name, right, wrong):
    column = tables.metadata.tables[table].columns[name]
    assert column_value(column, right) == right
    with pytest.raises(ValueError, match=f"{name} has a value of the wrong type"):
        column_value(column, wrong)
