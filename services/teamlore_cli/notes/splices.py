"""Change one span of a Markdown text, and nothing else."""

import re
from typing import NamedTuple

from teamlore.common import sections
from teamlore.common.sections import BOM, LINE_END, Section
from teamlore_cli.notes.rejection import Rejection

_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_BLANK_LINES = re.compile(r"(?:[ \t]*[\r\n])+")
_PROBE = "\n\n\n# probe"


class Splice(NamedTuple):
    start: int
    end: int
    # With plain newlines.
    new: str

    def applied_to(self, text: str) -> str:
        new = self.new.replace("\n", _line_end_at(text, self.start))
        result = text[: self.start] + new + text[self.end :]
        self._check(text, result, len(new))
        return result

    def _check(self, before: str, after: str, length: int) -> None:
        """An unclosed fence or comment would swallow the headings that follow, and later ones."""
        shift = length - (self.end - self.start)
        kept = {
            each.start + shift * (each.start >= self.end)
            for each in sections.parse(before + _PROBE)
            if not self.start <= each.start < self.end
        }
        own = {each.start for each in sections.parse(after + _PROBE)}
        added = sum(self.start <= start < self.start + length for start in own)
        if not kept <= own or added < len(sections.parse(self.new)):
            raise Rejection(
                "invalid_markdown",
                "A heading would stop being one. Close every code fence and HTML comment, in the "
                "content and before it in the file.",
            )


def block(content: str) -> str:
    """With no blank lines around it."""
    return re.sub(r"\A(?:[ \t]*\n)+", "", LINE_END.sub("\n", content.removeprefix(BOM))).rstrip()


def replacing(text: str, start: int, end: int, content: str, *, is_a_body: bool = False) -> Splice:
    """The blank lines that close the span stay, and so does a missing final newline."""
    stop, new = _end_of_words(text, start, end), block(content)
    if is_a_body and (blank := _BLANK_LINES.match(text, start, stop)):
        start = blank.end()
    if stop == start or not new:
        return inserting(text, start, end, content) if new else _emptying(text, start, stop, end)
    # A heading that is underlined must not join the paragraph before it, nor take one in.
    lead = _gap_before(text, start) if _is_underlined(new) else ""
    return Splice(start, stop, lead + new + "\n" * _needs_a_gap(text, stop, end))


def inserting(text: str, start: int, end: int, content: str) -> Splice:
    """After the last words between `start` and `end`."""
    stop, new = _end_of_words(text, start, end), block(content)
    line_end = LINE_END.match(text, stop) if stop > start else None
    at = line_end.end() if line_end else stop
    last_line = LINE_END.split(text[start:stop])[-1]
    goes_on_a_list = _LIST_ITEM.match(last_line) and _LIST_ITEM.match(new)
    lead = "\n" * (not line_end) if goes_on_a_list else _gap_before(text, at)
    return Splice(at, at, f"{lead}{new}\n" + "\n" * (at == end < len(text)))


def appending(text: str, content: str) -> Splice:
    """At the very end, after any blank lines."""
    splice = inserting(text, len(BOM) * text.startswith(BOM), len(text), content)
    if splice.start == len(text):
        return splice
    return Splice(len(text), len(text), f"{_gap_before(text, len(text))}{block(content)}\n")


def renaming(text: str, section: Section, heading: str, level: int) -> Splice:
    stop = _end_of_words(text, section.start, section.heading_end)
    underline = [*LINE_END.finditer(text, section.start, stop)][-1:]
    if underline and level == section.level and _is_underlined(f"{heading}\n="):
        return Splice(section.start, underline[0].start(), heading)
    return Splice(section.start, stop, f"{'#' * level} {heading}")


def _emptying(text: str, start: int, stop: int, end: int) -> Splice:
    return Splice(
        start, end if stop > start else start, _gap_before(text, start) * (end < len(text))
    )


def _end_of_words(text: str, start: int, end: int) -> int:
    """Where the last line that is not blank ends, before its line end."""
    last = start + len(text[start:end].rstrip(" \t\r\n"))
    line_end = LINE_END.search(text, last, end)
    return start if last == start else line_end.start() if line_end else end


def _needs_a_gap(text: str, stop: int, end: int) -> bool:
    return end < len(text) and len(LINE_END.findall(text, stop, end)) < 2


def _gap_before(text: str, at: int) -> str:
    """What it takes to have a blank line there."""
    words = text[:at].removeprefix(BOM).rstrip(" \t\r\n")
    blank = text[:at].removeprefix(BOM)[len(words) :]
    is_mid_line = blank[-1:] in (" ", "\t")
    return "\n" * max(2 - len(LINE_END.findall(blank)) if words else 0, is_mid_line)


def _is_underlined(content: str) -> bool:
    first = next(iter(sections.parse(content)), None)
    return bool(first and first.start == 0 and "\n" in content[: first.heading_end].strip())


def _line_end_at(text: str, at: int) -> str:
    """That of the line before, else of the first."""
    before = max(text.rfind("\n", 0, at), text.rfind("\r", 0, at))
    if before >= 0:
        return "\r\n" if text[max(before - 1, 0) : before + 1] == "\r\n" else text[before]
    return found[0] if (found := LINE_END.search(text)) else "\n"
