"""One transcript file, of whichever agent, read from the start or from where it was left."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from teamlore_cli.capture.transcripts.claude_code import ClaudeCodeReader
from teamlore_cli.capture.transcripts.codex import CodexReader
from teamlore_cli.capture.transcripts.lines import Line, LineStream, open_lines
from teamlore_cli.capture.transcripts.reader import Reader, Turn, name_for
from teamlore_cli.capture.transcripts.records import Record, decode
from teamlore_cli.capture.transcripts.rooting import rooted

READERS: dict[str, type[Reader]] = {
    reader.agent: reader for reader in (ClaudeCodeReader, CodexReader)
}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Position:
    """The end of the last whole line."""

    offset: int
    digest: str
    state: dict[str, Any]


class Transcript:
    def __init__(self, path: Path, resume_from: Position | None = None) -> None:
        self.path = path
        self.reader: Reader | None = None
        self.skipped: Counter[str] = Counter()
        # Set once `turns` is exhausted.
        self.position: Position | None = None
        self.resumed = False
        self.bytes_read = 0
        self.is_exec_output = False
        self._resume_from = resume_from

    def turns(self) -> Iterator[Turn]:
        if start := self._resume_from:
            with open_lines(self.path) as lines:
                lines.skip(start.offset)
                self.resumed = lines.digest == start.digest
                if self.resumed:
                    kind = READERS[start.state["agent"]]
                    self.reader = kind(kind.state_type.model_validate(start.state), self.skipped)
                    yield from self._read(lines)
                    return
        with open_lines(self.path) as lines:
            yield from self._read(lines)

    @property
    def parents(self) -> list[str]:
        return self.reader.state.parents if self.reader else []

    def _read(self, lines: LineStream) -> Iterator[Turn]:
        before = lines.offset, lines.digest
        for line in lines:
            self.bytes_read = lines.file_offset
            records, whole = self._records(line)
            if not whole:
                # The records that it already holds are read now, and again once it is finished.
                self._mark(*before)
            for record in records:
                yield from self._turns_of(record)
            if not whole:
                return
            before = lines.offset, lines.digest
        self._mark(*before)

    def _records(self, line: Line) -> tuple[list[Record], bool]:
        records, damaged = ([], True) if line.data is None else decode(line.data)
        if damaged and not line.ended:
            self.skipped["unfinished_lines"] += 1
        elif damaged:
            self.skipped["oversized_lines" if line.data is None else "damaged_lines"] += 1
        return records, line.ended or not damaged

    def _turns_of(self, record: Record) -> Iterator[Turn]:
        if self.reader is None:
            kind = next((kind for kind in READERS.values() if kind.recognises(record)), None)
            if kind is None:
                self.is_exec_output |= record.get("type") == "thread.started"
                self.skipped["unknown_records"] += not ClaudeCodeReader.is_bookkeeping(record)
                return
            # The file's name stands in until a record names the session.
            named = _UUID.search(self.path.name)
            session_id = (
                named[0] if named else name_for(self.path.name.partition(".")[0]) or "unnamed"
            )
            self.reader = kind(
                kind.state_type(agent=kind.agent, session_id=session_id), self.skipped
            )
        for turn in self.reader.read(record):
            yield rooted(turn, self.reader.state.cwd)

    def _mark(self, offset: int, digest: str) -> None:
        if self.reader:
            self.position = Position(offset, digest, self.reader.state.as_json())
