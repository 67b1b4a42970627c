"""Find and read the files in which Claude Code logs what its subagents do."""

import re
from collections.abc import Iterator
from pathlib import Path

from teamlore_cli.agents.claude_code.state import ClaudeCodeState
from teamlore_cli.capture.transcripts.lines import open_lines
from teamlore_cli.capture.transcripts.records import Record, decode_line

_AGENT_ID = re.compile(r"[\w-]{1,100}")


def files_of(transcript: Path) -> list[Path]:
    """List the files of all of a conversation's subagents."""
    return sorted(_folder(transcript).rglob("agent-*.jsonl*"))


def file_of(transcript: Path, agent_id: str) -> Path | None:
    if not _AGENT_ID.fullmatch(agent_id):
        return None
    # Older versions keep the file beside the transcript.
    for folder in (_folder(transcript), transcript.parent):
        file = folder / f"agent-{agent_id}.jsonl"
        if file.is_file():
            return file
    return None


def new_records(state: ClaudeCodeState, file: Path) -> Iterator[Record]:
    """Yield the records that were added to a subagent's file since it was last read."""
    offset = state.subagent_offsets.get(file.name, 0)
    if file.name in state.ignored_subagents or file.stat().st_size == offset:
        return
    with open_lines(file) as lines:
        lines.skip_to(offset)
        for line in lines:
            if line.data:
                yield from decode_line(line.data).records
            if line.has_newline:
                state.subagent_offsets[file.name] = lines.offset


def _folder(transcript: Path) -> Path:
    session_id, _, _ = transcript.name.partition(".")
    return transcript.parent / session_id / "subagents"
