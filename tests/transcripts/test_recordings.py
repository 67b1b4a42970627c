"""What the agents' own programs wrote, as `tests/agents/record.py` recorded it."""

from collections import Counter

import pytest

from teamlore_cli.capture.transcripts.transcript import Transcript
from tests.agents import programs, scenario
from tests.agents.record import RECORDINGS


@pytest.mark.parametrize("agent_id", programs.ALL_IDS)
def test_real_transcript_gives_the_right_turns_and_no_warning(agent_id):
    [path] = RECORDINGS.glob(f"{agent_id}.*")
    transcript = Transcript(path)

    turns = list(transcript.turns())

    assert [(turn.role, turn.content) for turn in turns] == scenario.TURNS
    [session_id] = {turn.session_id for turn in turns}
    assert session_id.startswith(f"{agent_id}:")
    assert transcript.skipped == Counter()


@pytest.mark.parametrize("agent_id", programs.ALL_IDS)
def test_failed_command_keeps_its_error(agent_id, tmp_path):
    [recording] = RECORDINGS.glob(f"{agent_id}.*")
    path = tmp_path / recording.name
    said = b"make: *** [Makefile:2: test] Error 1"
    path.write_bytes(recording.read_bytes().replace(said, b"error: port 80 is taken"))

    facts = [turn.metadata.get("fact", {}) for turn in Transcript(path).turns()]

    assert [fact["errors"] for fact in facts if "errors" in fact] == [
        [{"signature": "port N is taken", "text": "port 80 is taken"}]
    ]
