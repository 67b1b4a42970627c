"""Real transcripts, which are not part of this repository."""

import json
from pathlib import Path

import pytest

from tests.support.transcripts import ROOT

FOLDER = ROOT.parent / "shared" / "data" / "transcripts"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the real transcripts are not here")

# What each briefing must mention: the first next step, and something that was done.
BRIEFINGS = {
    "claude-inline-sidechains.jsonl": ("npm run build", "CLAUDE.md (created)"),
    "claude-compact-queue.jsonl": (
        "commit this fix",
        "`mise run lint`, `mise run test:integration`",
    ),
    "claude-bash-skill.jsonl": ("Carry out the plan", "explain-remote-fallback.md (created)"),
    "codex-paginated-excerpt.jsonl": ("no closing reply", "hello.py (created)"),
}


def test_real_transcripts_match_their_labels(either_mode):
    expected = json.loads((FOLDER / "expected.json").read_text())
    result = either_mode.json("ingest", FOLDER, "--wait")
    client = either_mode.client()
    assert result["warnings"] == []
    assert result["jobs"]["failed"] == 0
    assert result["jobs"]["parked"] == 0
    assert len(result["files"]) == len(expected)

    for report in result["files"]:
        name = Path(report["path"]).name
        labels = expected[name]
        repo = report["repo"]
        session = f"{labels['agent'].replace('-', '_')}:{labels['session_id']}"
        events = client.call("list_events", scopeKey=repo, sessionId=session, limit=500)
        prompts = [event["content"] for event in events if event["role"] == "user"]
        briefing = client.call("get_briefing", scopeKey=repo)["text"]

        assert len(prompts) == labels["human_turns"]
        assert sum(labels["human_phrase"] in prompt for prompt in prompts) == 1
        assert events[0]["branch"] == labels["branch"]
        assert repo.endswith(Path(labels["cwd"]).name)
        assert labels["must_not_store_phrase"] not in json.dumps(events)
        assert labels["tool_output_phrase"] not in json.dumps(events)

        next_step, done = BRIEFINGS[name]
        assert next_step in briefing.partition("## Next steps\n")[2].splitlines()[0]
        assert labels["human_phrase"] in briefing
        assert done in briefing
        proposals = client.call("list_memory_candidates", scopeKey=repo)
        assert {proposal["candidate"]["candidateType"] for proposal in proposals} <= {"lesson"}
        assert client.call("search", scopeKey=repo, query=prompts[-1], mode="semantic")
