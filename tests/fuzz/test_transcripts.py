"""Each agent's reader, on its real transcripts with parts of them changed."""

import json
from collections import Counter

import pytest
from hypothesis import given

from teamlore.common.sanitize import sanitize
from teamlore.common.sizes import check_sizes
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_gateway.loading import load_operations
from teamlore_gateway.parsing import parse_request
from teamlore_gateway.registry import OPERATIONS
from tests.agents.record import RECORDINGS
from tests.fuzz.mutations import CHANCES, damaged_value, fuzzed
from tests.support.harness import REPO
from tests.support.transcripts import SAMPLES, read
from tests.transcripts import test_cursor as cursor

CURSOR = [
    cursor.user("<attached_files>a.py</attached_files>\n<user_query>\nAdd retries.\n</user_query>"),
    cursor.assistant("Editing.", ("StrReplace", {"path": "/srv/a.py", "new_string": "x = 1"})),
    cursor.assistant("", ("ApplyPatch", "*** Add File: c.py\n+x"), ("Shell", {"command": "make"})),
    cursor.assistant("", ("TodoWrite", {"todos": [{"id": "a", "content": "Retry"}]})),
    {"type": "turn_ended", "status": "error", "error": "User aborted request"},
]
FILES = {path.name: path for path in sorted(RECORDINGS.iterdir())}
FILES |= {f"demo-{path.name}": path for path in sorted(SAMPLES.iterdir())}


def records_of(name):
    if name == "cursor.jsonl":
        return CURSOR
    text = FILES[name].read_text()
    if name.endswith(".json"):
        return json.loads(text)
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("name", [*FILES, "cursor.jsonl"])
@fuzzed(examples=15)
@given(chance=CHANCES)
def test_any_records_give_stable_turns_that_the_gateway_takes(tmp_path, name, chance):
    records = damaged_value(chance, records_of(name), changes=25)
    path = tmp_path / "agent-transcripts" / "c1" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.endswith(".json"):
        path.write_text(json.dumps(records, indent=2))
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))

    turns, transcript = read(path)

    assert read(path)[0] == turns
    if transcript.position:
        transcript.position.model_dump_json()
        # Reading on from the end may repeat a turn, but only under an id that it already had.
        later_turns, _ = read(path, transcript.position)
        assert {turn.id for turn in later_turns} <= {turn.id for turn in turns}
    load_operations()
    for batch in batches(turns, Counter()):
        arguments = {"scopeKey": REPO, "sessionId": batch.session_id, "branch": batch.branch}
        arguments["events"] = batch.events
        check_sizes(arguments)
        parse_request(OPERATIONS["append_events"], sanitize(arguments))
