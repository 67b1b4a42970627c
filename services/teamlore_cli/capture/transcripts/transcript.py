"""One transcript file, of any agent, read from the start or from a saved position."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.lines import Line, LineStream, open_lines, wrap_reader_errors
from teamlore_cli.capture.transcripts.locations import size_of
from teamlore_cli.capture.transcripts.reader import LineReader, Reader, WholeFileReader
from teamlore_cli.capture.transcripts.records import Record, as_id, decode_line
from teamlore_cli.capture.transcripts.rooting import with_path_from_root
from teamlore_cli.capture.transcripts.state import Position
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_SomeReader = TypeVar("_SomeReader", bound=Reader)

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Transcript:
    """One reading of a file. Its attributes fill in as `turns` is consumed."""

    def __init__(self, path: Path, resume_from: Position | None = None) -> None:
        self.path = path
        # None until the file is recognised.
        self.reader: Reader | None = None
        self.skipped: Counter[str] = Counter()
        # Where the next reading can resume. Set once `turns` is exhausted.
        self.position: Position | None = None
        self.resumed = False
        self.bytes_read = 0
        # Where the line ends that is being read. It stays 0 for a file that is read whole.
        self.line_end = 0
        # Advice for the user, if this is a kind of file that is often mistaken for a transcript.
        self.lookalike_explanation: str | None = None
        self._resume_from = resume_from

    @property
    def parents(self) -> list[str]:
        """The sessions that this one was forked from."""
        return self.reader.state.parents if self.reader else []

    def turns(self) -> Iterator[Turn]:
        """Yield the turns after `resume_from`, or all turns if the lines before it have changed.

        Raises one of `lines.READ_ERRORS` if the file cannot be read or its reader fails.
        """
        with wrap_reader_errors():
            yield from self._read_turns()

    def _read_turns(self) -> Iterator[Turn]:
        if reader_type := known_readers.reader_of_whole_file(self.path):
            turns = self._read_whole_file(reader_type)
        else:
            turns = self._read_json_lines()
        for turn in turns:
            assert self.reader, "only a reader makes turns"
            yield with_path_from_root(turn, self.reader.state.cwd)

    def _read_whole_file(self, reader_type: type[WholeFileReader]) -> Iterator[Turn]:
        start = self._resume_from
        if start and known_readers.reader_of_position(start) is reader_type:
            reader = self._resume_reader(reader_type, start)
        else:
            reader = self._start_reader(reader_type)
        self.bytes_read = size_of(self.path)
        yield from reader.read()
        self.position = Position(state=reader.state.as_json())

    def _read_json_lines(self) -> Iterator[Turn]:
        start = self._resume_from
        reader_type = known_readers.reader_of_position(start) if start else None
        if start and reader_type:
            with open_lines(self.path) as lines:
                lines.skip_to(start.offset)
                if lines.digest == start.digest:
                    # The file still starts as it did, so resume from the saved position.
                    self._resume_reader(reader_type, start)
                    yield from self._read_lines(lines)
                    return
        # There is no saved position, or the file was rewritten: read it from the start.
        with open_lines(self.path) as lines:
            yield from self._read_lines(lines)

    def _read_lines(self, lines: LineStream) -> Iterator[Turn]:
        # These two describe the end of the last finished line, where the next reading resumes.
        offset = lines.offset
        digest = lines.digest
        for line in lines:
            self.bytes_read = lines.file_offset
            self.line_end = lines.offset
            records, is_finished = self._decode(line)
            if not is_finished:
                # Save the position before this line, so that it is read again once it is finished.
                # Any whole records on it are also read now.
                yield from self._read_end()
                self._set_position(offset, digest)
                yield from self._read_records(records)
                yield from self._read_end()
                return
            yield from self._read_records(records)
            offset = lines.offset
            digest = lines.digest
        yield from self._read_end()
        self._set_position(offset, digest)

    def _decode(self, line: Line) -> tuple[list[Record], bool]:
        """Return a line's records, and whether its writer has finished it. Count any damage."""
        if line.data is None:
            records: list[Record] = []
            damage = Skip.OVERSIZED_LINE
        else:
            records, is_damaged = decode_line(line.data)
            if not is_damaged:
                return records, True
            damage = Skip.DAMAGED_LINE
        if not line.has_newline:
            # The agent may still be writing the line, so it does not count as damaged.
            self.skipped[Skip.UNFINISHED_LINE] += 1
            return records, False
        self.skipped[damage] += 1
        return records, True

    def _read_records(self, records: list[Record]) -> Iterator[Turn]:
        for record in records:
            if self.reader is None:
                self._recognise(record)
            if isinstance(self.reader, LineReader):
                yield from self.reader.read(record)

    def _read_end(self) -> Iterator[Turn]:
        if isinstance(self.reader, LineReader):
            yield from self.reader.read_end()

    def _recognise(self, record: Record) -> None:
        """Start the reader that knows this record, or else count the record as skipped."""
        if reader_type := known_readers.reader_of_record(record):
            self._start_reader(reader_type)
            return
        readers = known_readers.line_readers()
        if not any(reader.is_bookkeeping(record) for reader in readers):
            self.skipped[Skip.UNKNOWN_RECORD] += 1
        for reader in readers:
            if explanation := reader.explain_lookalike(record):
                self.lookalike_explanation = explanation

    def _start_reader(self, reader_type: type[_SomeReader]) -> _SomeReader:
        state = reader_type.state_type(
            agent=known_readers.agent_ids_by_reader()[reader_type],
            # The file's name stands in until a record names the session.
            session_id=_session_id_in(self.path.name),
        )
        reader = reader_type(self.path, state, self.skipped)
        if self._resume_from:
            reader.earlier_state = self._resume_from.state
        self.reader = reader
        return reader

    def _resume_reader(self, reader_type: type[_SomeReader], start: Position) -> _SomeReader:
        state = reader_type.state_type.model_validate(start.state)
        reader = reader_type(self.path, state, self.skipped)
        self.reader = reader
        self.resumed = True
        return reader

    def _set_position(self, offset: int, digest: str) -> None:
        if self.reader:
            self.position = Position(
                offset=offset, digest=digest, state=self.reader.state.as_json()
            )


def _session_id_in(file_name: str) -> str:
    if uuid := _UUID.search(file_name):
        return uuid[0]
    stem, _, _ = file_name.partition(".")
    return as_id(stem) or "unnamed"
