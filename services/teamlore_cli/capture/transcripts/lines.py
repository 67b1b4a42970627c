"""Stream a file's lines, whatever its compression or encoding, and define how a read can fail."""

import codecs
import contextlib
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard

from teamlore.common import limits
from teamlore.common.redaction import redact
from teamlore.common.text import one_line, storable

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_MAX_UTF8_BYTES_PER_CHAR = 4
_BLOCK_BYTES = 1024 * 1024
_MAX_CAUSE_CHARS = 200


class ReaderFailed(Exception):
    """An agent's reader raised an exception, most likely because the file is damaged."""


# The exceptions that mean one file cannot be read. Other files may still be good.
READ_ERRORS = (OSError, zstandard.ZstdError, ReaderFailed)


@contextlib.contextmanager
def wrap_reader_errors() -> Iterator[None]:
    """Raise `ReaderFailed` in place of any exception that is not one of `READ_ERRORS`."""
    try:
        yield
    except READ_ERRORS:
        raise
    except Exception as error:
        # The exception's message may quote the conversation, so it is redacted and shortened.
        message = redact(storable(f"{type(error).__name__}: {error}"))
        cause = one_line(message, _MAX_CAUSE_CHARS)
        raise ReaderFailed(f"it is damaged or in an unknown format ({cause})") from error


class Line(NamedTuple):
    # None if the line is over the limit.
    data: bytes | None
    # A last line without a newline may still be being written.
    has_newline: bool


class LineStream:
    """A file's lines, decompressed and in UTF-8.

    It keeps a digest of what it has read, to tell a rewritten file from one that only grew.
    """

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._stream = _as_utf8(_decompressed(file))
        self._digest = hashlib.sha256()
        # How many bytes of decompressed UTF-8 have been read. Positions store this.
        self.offset = 0

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def file_offset(self) -> int:
        """How many bytes of the file on disk have been read, or 0 for a pipe. It shows progress."""
        return self._file.tell() if self._file.seekable() else 0

    def skip_to(self, offset: int) -> None:
        while block := self._stream.read(min(_BLOCK_BYTES, offset - self.offset)):
            self._consume(block)

    def blocks(self) -> Iterator[bytes]:
        """Yield the rest of the text, in pieces of any length."""
        while block := self._stream.read(_BLOCK_BYTES):
            yield block

    def __iter__(self) -> Iterator[Line]:
        # One extra byte shows whether the line is over the limit.
        while data := self._stream.readline(limits.TRANSCRIPT_LINE_BYTES + 1):
            self._consume(data)
            has_newline = data.endswith(b"\n")
            if has_newline or len(data) <= limits.TRANSCRIPT_LINE_BYTES:
                yield Line(data, has_newline)
            else:
                # Free it before more is read.
                del data
                has_newline = self._discard_rest_of_line()
                yield Line(None, has_newline)
            # Stop at an unfinished line. If the file grew now, its rest would look like a new line.
            if not has_newline:
                return

    def _discard_rest_of_line(self) -> bool:
        """Read on to the end of the line, and say whether it has a newline."""
        while block := self._stream.readline(_BLOCK_BYTES):
            self._consume(block)
            if block.endswith(b"\n"):
                return True
        return False

    def _consume(self, data: bytes) -> None:
        self._digest.update(data)
        self.offset += len(data)


@contextlib.contextmanager
def open_lines(path: Path) -> Iterator[LineStream]:
    with path.open("rb") as file:
        yield LineStream(file)


def read_start(path: Path, size: int) -> bytes:
    """Return at most the first `size` bytes of a file, decompressed and in UTF-8."""
    with path.open("rb") as file:
        return _as_utf8(_decompressed(file)).read(size)


def read_end(path: Path, size: int) -> bytes:
    """Return at most the last `size` bytes of a file, decompressed and in UTF-8."""
    with path.open("rb") as file:
        stream = _as_utf8(_decompressed(file))
        if stream is file:
            file.seek(max(path.stat().st_size - size, 0))
        end = b""
        while block := stream.read(_BLOCK_BYTES):
            end = (end + block)[-size:]
        return end


def _decompressed(file: io.BufferedReader) -> io.BufferedReader:
    if not file.peek(len(_ZSTD_MAGIC)).startswith(_ZSTD_MAGIC):
        return file
    frames: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return io.BufferedReader(frames)


def _as_utf8(stream: io.BufferedReader) -> IO[bytes]:
    # PowerShell's `>` writes UTF-16.
    if stream.peek(len(codecs.BOM_UTF16)).startswith(_UTF16_MARKS):
        return io.BufferedReader(_Utf16AsUtf8(stream))
    return stream


class _Utf16AsUtf8(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._text = io.TextIOWrapper(stream, "utf-16", errors="replace", newline="")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // _MAX_UTF8_BYTES_PER_CHAR).encode()
        buffer[: len(data)] = data
        return len(data)
