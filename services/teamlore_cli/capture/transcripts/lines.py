"""Stream a file's lines, whatever it is compressed or encoded with."""

import codecs
import contextlib
import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard

from teamlore.common import limits

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK_BYTES = 1024 * 1024

READ_ERRORS = (OSError, zstandard.ZstdError)


class Line(NamedTuple):
    # None if the line is over the limit.
    data: bytes | None
    # False for a last line without a newline, which may still be being written.
    ended: bool


class LineStream:
    """Keeps a digest of what it has read, by which a rewritten file is told from a grown one."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._stream = _as_utf8(_decompressed(file))
        self._digest = hashlib.sha256()
        self.offset = 0

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def file_offset(self) -> int:
        return self._file.tell() if self._file.seekable() else 0

    def skip(self, offset: int) -> None:
        while block := self._stream.read(min(_BLOCK_BYTES, offset - self.offset)):
            self._consume(block)

    def blocks(self) -> Iterator[bytes]:
        """The rest, in pieces of any length."""
        return iter(lambda: self._stream.read(_BLOCK_BYTES), b"")

    def __iter__(self) -> Iterator[Line]:
        while data := self._stream.readline(limits.TRANSCRIPT_LINE_BYTES + 1):
            self._consume(data)
            if len(data) <= limits.TRANSCRIPT_LINE_BYTES or data.endswith(b"\n"):
                ended = data.endswith(b"\n")
                yield Line(data, ended)
            else:
                del data
                ended = self._discard_rest_of_line()
                yield Line(None, ended)
            # What is appended from now on would arrive as a line without its start.
            if not ended:
                return

    def _discard_rest_of_line(self) -> bool:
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


def _decompressed(file: io.BufferedReader) -> io.BufferedReader:
    if not file.peek(4).startswith(_ZSTD_MAGIC):
        return file
    frames: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return io.BufferedReader(frames)


def _as_utf8(stream: io.BufferedReader) -> IO[bytes]:
    """PowerShell's `>` writes UTF-16."""
    if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.BufferedReader(_FromUtf16(stream))
    return stream


class _FromUtf16(io.RawIOBase):
    def __init__(self, stream: IO[bytes]) -> None:
        self._text = io.TextIOWrapper(stream, "utf-16", errors="replace", newline="")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._text.read(len(buffer) // 4).encode()
        buffer[: len(data)] = data
        return len(data)
