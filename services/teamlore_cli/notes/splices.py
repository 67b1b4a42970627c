"""Change one span of a Markdown text, and nothing else.

The public functions work out a `Splice`, with the blank lines that the new content needs around it.
"""

import re
from typing import NamedTuple

from teamlore.common import sections
from teamlore.common.sections import BOM, LINE_END, Section
from teamlore_cli.notes import headings
from teamlore_cli.notes.rejection import Rejection

# Such as "- ", "* " or "12. ".
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_BLANK_LINES = re.compile(r"(?:[ \t]*[\r\n])+")
_LEADING_BLANK_LINES = re.compile(r"\A(?:[ \t]*\n)+")
_WHITESPACE = " \t\r\n"
# Two line ends in a row make a blank line.
_LINE_ENDS_FOR_BLANK_LINE = 2
# Appended to a text to detect an unclosed code fence or comment, which would hide this heading.
_PROBE_HEADING = "\n\n\n# probe"


class Splice(NamedTuple):
    """The replacement of `text[start:end]` by `new`."""

    start: int
    end: int
    # With LF line ends.
    new: str

    def applied_to(self, text: str) -> str:
        """Return the changed text. The new lines get the file's line ends, such as CRLF."""
        inserted = self.new.replace("\n", _line_end_at(text, self.start))
        result = text[: self.start] + inserted + text[self.end :]
        self._require_headings_to_survive(text, result, new_end=self.start + len(inserted))
        return result

    def _require_headings_to_survive(self, before: str, after: str, new_end: int) -> None:
        """Refuse an unclosed fence or comment, which would swallow the headings after it."""
        shift = new_end - self.end
        expected_starts = set()
        for section in sections.parse(before + _PROBE_HEADING):
            if section.start < self.start:
                expected_starts.add(section.start)
            elif section.start >= self.end:
                expected_starts.add(section.start + shift)

        starts = {section.start for section in sections.parse(after + _PROBE_HEADING)}
        added_starts = [start for start in starts if self.start <= start < new_end]
        lost_an_old_heading = not expected_starts.issubset(starts)
        lost_a_new_heading = len(added_starts) < len(sections.parse(self.new))
        if lost_an_old_heading or lost_a_new_heading:
            raise Rejection(
                "invalid_markdown",
                "A heading would stop being one. Close every code fence and HTML comment, in the "
                "content and before it in the file.",
            )


def normalised(content: str) -> str:
    """Return the content with LF line ends, no byte order mark and no blank lines around it."""
    content = LINE_END.sub("\n", content.removeprefix(BOM))
    return _LEADING_BLANK_LINES.sub("", content).rstrip()


def replace(text: str, start: int, end: int, content: str) -> Splice:
    """Replace a span, keeping its trailing blank lines. No final newline is added to the file."""
    content_end = _end_of_content(text, start, end)
    span_is_blank = content_end == start
    new = normalised(content)
    if not new:
        # Delete the span, but keep a blank line before whatever follows it.
        gap = _gap_before(text, start) if end < len(text) else ""
        if span_is_blank:
            return Splice(start, start, gap)
        return Splice(start, end, gap)
    if span_is_blank:
        return insert(text, start, end, content)

    # An underlined heading would absorb a paragraph directly above it, so add a blank line.
    if _opens_with_underlined_heading(new):
        new = _gap_before(text, start) + new
    # Likewise, leave a blank line before the heading that follows the span.
    closing_line_ends = len(LINE_END.findall(text, content_end, end))
    if end < len(text) and closing_line_ends < _LINE_ENDS_FOR_BLANK_LINE:
        new += "\n"
    return Splice(start, content_end, new)


def replace_all(text: str, content: str) -> Splice:
    """Replace everything but the byte order mark."""
    return replace(text, _start_after_bom(text), len(text), content)


def replace_body(text: str, section: Section, content: str) -> Splice:
    """Replace what follows a section's heading and anchor. The blank lines after those stay."""
    start = section.body_start
    content_end = _end_of_content(text, start, section.end)
    if blank_lines := _BLANK_LINES.match(text, start, content_end):
        start = blank_lines.end()
    return replace(text, start, section.end, content)


def insert(text: str, start: int, end: int, content: str) -> Splice:
    """Insert content after the last line between `start` and `end` that is not blank."""
    content_end = _end_of_content(text, start, end)
    span_is_blank = content_end == start
    line_end = None if span_is_blank else LINE_END.match(text, content_end)
    position = line_end.end() if line_end else content_end

    new = normalised(content)
    last_line = LINE_END.split(text[start:content_end])[-1]
    continues_a_list = _LIST_ITEM.match(last_line) and _LIST_ITEM.match(new)
    if not continues_a_list:
        new = _gap_before(text, position) + new
    elif not line_end:
        # The list's last line has no newline yet.
        new = "\n" + new

    new += "\n"
    touches_the_next_heading = position == end and end < len(text)
    if touches_the_next_heading:
        new += "\n"
    return Splice(position, position, new)


def append(text: str, content: str) -> Splice:
    """Add content at the very end, after any blank lines."""
    end = len(text)
    splice = insert(text, _start_after_bom(text), end, content)
    if splice.start == end:
        return splice
    return Splice(end, end, f"{_gap_before(text, end)}{normalised(content)}\n")


def rename(text: str, section: Section, heading: str, level: int) -> Splice:
    """Replace a section's heading. An underlined heading keeps its underline if possible."""
    content_end = _end_of_content(text, section.start, section.heading_end)
    # Only a heading that is underlined has several lines, and the last is the underline.
    line_ends = list(LINE_END.finditer(text, section.start, content_end))
    is_underlined = bool(line_ends)
    # Some text, such as "- item", is not a heading even with an underline.
    can_be_underlined = _opens_with_underlined_heading(f"{heading}\n=")
    if is_underlined and can_be_underlined and level == section.level:
        return Splice(section.start, line_ends[-1].start(), heading)
    hashes = "#" * level
    return Splice(section.start, content_end, f"{hashes} {heading}")


def _start_after_bom(text: str) -> int:
    """Return the position after the byte order mark, if there is one."""
    return len(BOM) if text.startswith(BOM) else 0


def _end_of_content(text: str, start: int, end: int) -> int:
    """Return where the span's last line that is not blank ends, before its line end."""
    non_blank = text[start:end].rstrip(_WHITESPACE)
    if not non_blank:
        return start
    line_end = LINE_END.search(text, start + len(non_blank), end)
    return line_end.start() if line_end else end


def _gap_before(text: str, position: int) -> str:
    """Return the newlines to put at a position so that a blank line comes before what follows."""
    before = text[:position].removeprefix(BOM)
    non_blank = before.rstrip(_WHITESPACE)
    whitespace = before[len(non_blank) :]

    missing = 0
    if non_blank:
        missing = max(_LINE_ENDS_FOR_BLANK_LINE - len(LINE_END.findall(whitespace)), 0)
    is_mid_line = whitespace.endswith((" ", "\t"))
    if is_mid_line:
        missing = max(missing, 1)
    return "\n" * missing


def _opens_with_underlined_heading(content: str) -> bool:
    section = headings.opening_section(content)
    if section is None:
        return False
    return "\n" in content[: section.heading_end].strip()


def _line_end_at(text: str, position: int) -> str:
    """Return the line end (LF, CRLF or CR) last used before a position, or else the first used."""
    last = max(text.rfind("\n", 0, position), text.rfind("\r", 0, position))
    if last < 0:
        first = LINE_END.search(text)
        return first[0] if first else "\n"
    if text.endswith("\r\n", 0, last + 1):
        return "\r\n"
    return text[last]
