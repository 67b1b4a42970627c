"""Find what a subagent did. Its calls are only in a file of its own."""

from collections.abc import Iterator
from pathlib import Path

from teamlore_cli.agents.gemini_cli.calls import FILE_TOOLS, SHELL_TOOL
from teamlore_cli.capture.transcripts.lines import open_lines
from teamlore_cli.capture.transcripts.records import Record, as_objects, decode_line


def edits_and_commands(transcript: Path, session_id: str, agent_id: str) -> Iterator[Record]:
    """Yield the subagent's calls that touch the checkout, each time that one is written."""
    for record in _records_in(transcript.parent, f"{session_id}/{agent_id}.jsonl"):
        for call in as_objects(record.get("toolCalls")):
            if call.get("name") in (SHELL_TOOL, *FILE_TOOLS):
                yield call


def _records_in(folder: Path, name: str) -> Iterator[Record]:
    path = folder / name
    # The name comes from the transcript, so it must not lead out of the folder.
    if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
        return
    with open_lines(path) as lines:
        for line in lines:
            yield from decode_line(line.data or b"").records
