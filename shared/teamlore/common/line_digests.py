"""Digests of lines of code, by which `blame` finds a line's edit without seeing the line.

A line is hashed twice. The first hash stays on the laptop, since a transcript is read before its
repo is known. The second mixes in a salt, so the same line has another digest in each repo.
Stored digests cannot be computed again, so neither hash nor `_normalised` may ever change.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from teamlore.common.redaction import redact
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line, storable
from teamlore.errors import InvalidRequest

# How many lines on each side of a line help to tell it from its likes.
NEIGHBOURS = 3
# The most lines of one edit, and of one look-up.
MAX_LINES = 20_000
# A line with this many letters and digits is as telling as any longer one.
MAX_SIZE = 60
# Six bytes, which every JSON reader holds exactly.
_DIGEST_BYTES = 6
_SALT_BYTES = 8
# A formatter wraps or joins no longer statement.
_STATEMENT_CHARS = 160

_LINE_BREAK = re.compile(r"\r?\n")
_SPACE = re.compile(r"[\s\ufeff]+")
_OPTIONAL_PUNCTUATION = re.compile(r",(?=[)\]}])|[,;]$")
_NOT_A_WORD = re.compile(r"\W+")
# Examples: "12", "12-20", "12,20" as git takes it, "L12-L20" as in a link
_RANGE = re.compile(r" *L?(?P<first>[0-9]{1,9})(?: *[-–,] *L?(?P<last>[0-9]{1,9}))? *")
_PAST_EVERY_LINE = 10**9

Digest = Annotated[int, Field(ge=0, lt=2 ** (8 * _DIGEST_BYTES))]
Digests = Annotated[list[Digest], Field(max_length=MAX_LINES)]
Neighbours = Annotated[list[Digest], Field(max_length=NEIGHBOURS)]
Salt = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Hunk(Shape):
    """A run of lines that an edit added, and the lines that stood around it."""

    before: Neighbours = Field(default_factory=list)
    added: Digests
    after: Neighbours = Field(default_factory=list)
    # The statements that span several of the added lines, each as if it were one line.
    statements: Digests = Field(default_factory=list)


class Written(Shape):
    """What one edit wrote."""

    hunks: Annotated[list[Hunk], Field(max_length=MAX_LINES)]
    # True if it replaced a whole file, whose old lines the transcript does not show.
    may_repeat: bool = False

    def with_salt(self, salt: str) -> "Written":
        hunks = [
            Hunk(
                before=salted(hunk.before, salt),
                added=salted(hunk.added, salt),
                after=salted(hunk.after, salt),
                statements=salted(hunk.statements, salt),
            )
            for hunk in self.hunks
        ]
        return Written(hunks=hunks, may_repeat=self.may_repeat)


class Span(Shape):
    """A line of a file that is looked up, or a statement of several lines."""

    first: Annotated[int, Field(ge=1)]
    last: Annotated[int, Field(ge=1)]
    # One for each of the repo's salts.
    digests: Annotated[list[Digest], Field(min_length=1, max_length=100)]
    # Its letters and digits, which say how unlikely it is to be written twice by chance.
    size: Annotated[int, Field(ge=0, le=MAX_SIZE)]
    # How often the file holds it.
    copies: Annotated[int, Field(ge=1, lt=2**31)] = 1


class LineRange(NamedTuple):
    """The numbers of some lines, from 1, with both ends."""

    first: int
    last: int

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Read `12` or `12-20`. No text means the whole file."""
        if not text:
            return cls(1, _PAST_EVERY_LINE)
        if match := _RANGE.fullmatch(text):
            first = int(match["first"])
            last = int(match["last"] or first)
            if 1 <= first <= last:
                return cls(first, last)
        raise InvalidRequest(
            f"{one_line(text, 40)!r} is not a line or a rising range, such as 12 or 12-20. "
            "Lines count from 1."
        )

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


class Code(NamedTuple):
    """Some lines of a text, without what a formatter may change."""

    first: int
    last: int
    text: str

    @property
    def hash(self) -> int:
        return _hash(_normalised(self.text).encode())

    @property
    def size(self) -> int:
        return min(len(_NOT_A_WORD.sub("", self.text)), MAX_SIZE)


def split_lines(text: str) -> list[str]:
    """Split as git and editors do. `str.splitlines` would also split at a form feed."""
    return _LINE_BREAK.split(text)


def lines_in(text: str) -> list[Code]:
    """List the lines that are not blank, without their secrets, which a digest could give away."""
    text = unicodedata.normalize("NFC", storable(text))
    harmless = set(split_lines(redact(text)))
    lines = []
    for number, line in enumerate(split_lines(text), start=1):
        shown = line if line in harmless else _without_secret(line)
        if code := _SPACE.sub("", shown):
            lines.append(Code(number, number, code))
    return lines


def statements_in(lines: Sequence[Code]) -> Iterator[Code]:
    """Join each line that leaves a bracket open with the lines up to where it closes."""
    for position, opening in enumerate(lines):
        text = opening.text
        depth = _depth(text)
        end = position + 1
        while depth > 0 and end < len(lines) and len(text) <= _STATEMENT_CHARS:
            text += lines[end].text
            depth += _depth(lines[end].text)
            if depth <= 0:
                yield Code(opening.first, lines[end].last, text)
            end += 1


def salt_of(repo: str) -> str:
    """Make a repo's salt. It is stored with the digests, which therefore outlive a rename."""
    return blake2b(storable(repo).encode(), digest_size=_SALT_BYTES).hexdigest()


def salted(hashes: Iterable[int], salt: str) -> list[int]:
    key = salt.encode()
    return [_hash(value.to_bytes(_DIGEST_BYTES), key) for value in hashes]


def _without_secret(line: str) -> str:
    redacted = redact(line)
    # If the line alone shows no secret, it lies inside one of several lines.
    return "" if redacted == line else redacted


def _normalised(code: str) -> str:
    """Drop the differences between styles of quotes, of trailing commas and of semicolons."""
    return _OPTIONAL_PUNCTUATION.sub("", code).replace("'", '"')


def _depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _hash(data: bytes, key: bytes = b"") -> int:
    return int.from_bytes(blake2b(data, digest_size=_DIGEST_BYTES, key=key).digest())
