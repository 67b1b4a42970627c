"""A task as Markdown, which is how it is stored and how people edit it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from teamlore.common import sections
from teamlore.errors import InvalidRequest

# A task's lines, by the heading that they stand under.
Parts = dict[str, list[str]]

HEADINGS = {
    "objective": "Objective",
    "acceptance_criteria": "Acceptance Criteria",
    "constraints": "Constraints / Non-Goals",
    "key_paths": "Key Paths",
    "verification_commands": "Commands / Verification",
    "status": "Current Status",
    "plan": "Plan",
    "capsule": "Capsule",
}
# The standard headings, by each lower-case spelling that is accepted for them.
_HEADINGS_BY_SPELLING = {
    **{heading.casefold(): heading for heading in HEADINGS.values()},
    "constraints": HEADINGS["constraints"],
    "verification commands": HEADINGS["verification_commands"],
    "status": HEADINGS["status"],
}
_NOTES_HEADING = "Notes"
_TITLE = "Active Task"

_LIST_MARKER = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_EMPTY_ITEM = re.compile(r"^- *\r?$", re.MULTILINE)
# A backslash at the end of a line, with the next line indented.
_CONTINUATION = re.compile(r"(?:(?<! ) ++)?\\\n +")
# A line with no content: a code fence, a comment, a bare bullet or a blank.
_MARKUP_ONLY = re.compile(r"(?:```|~~~)\w*|<!--.*-->|[-*+]?")
# Context Continuity's link to a capsule, as in "- Capsule: `task-capsules/login.md`".
_CAPSULE_LINK = re.compile(
    r"(?:[-*] +)?capsule: *`?(?:\S*task-capsules/)?(?P<name>\S+)\.md`?", re.IGNORECASE
)


def parse(text: str, title: str = _TITLE) -> Parts:
    """Read a task's page. Unknown headings are kept, and text under no heading goes in Notes."""
    if "\0" in text:
        raise InvalidRequest("The page must be text in UTF-8, and this one holds a NUL.")
    # Markdown would take an empty item for the underline of a heading.
    text = _EMPTY_ITEM.sub("", text)
    parts: Parts = {}
    for heading, body in _bodies(text, title):
        for line in _lines(body):
            if link := _CAPSULE_LINK.fullmatch(line):
                parts.setdefault(HEADINGS["capsule"], []).append(link["name"])
            elif not _MARKUP_ONLY.fullmatch(line):
                parts.setdefault(heading, []).append(without_marker(line))
    return parts


def _bodies(text: str, title: str) -> Iterator[tuple[str, str]]:
    """Yield each heading, in its standard spelling, with the text directly under it."""
    page_sections = sections.parse(text)
    opening = text[: page_sections[0].start] if page_sections else text
    yield _NOTES_HEADING, opening.removeprefix(sections.BOM)

    for position, section in enumerate(page_sections):
        body = text[section.heading_end : section.own_end]
        standard_heading = _HEADINGS_BY_SPELLING.get(section.heading.casefold())
        is_the_title = position == 0 and section.level == 1
        if standard_heading:
            yield standard_heading, body
        elif is_the_title and section.heading == title:
            yield _NOTES_HEADING, body
        elif is_the_title:
            # A custom title may carry information, so it is kept as a note.
            yield _NOTES_HEADING, f"{section.heading}\n{body}"
        else:
            yield section.heading or _NOTES_HEADING, body


def _lines(body: str) -> list[str]:
    body = sections.LINE_END.sub("\n", body)
    body = _CONTINUATION.sub(" ", body)
    return [line.strip() for line in body.split("\n")]


def without_marker(line: str) -> str:
    """Take a list's bullet or number off a line."""
    marker = _LIST_MARKER.match(line)
    return line[marker.end() :] if marker else line


def render(parts: Mapping[str, Sequence[str]], *, with_blanks: bool = False) -> str:
    """Write a task's page, standard headings first. `with_blanks` keeps the empty ones too."""
    other_headings = [heading for heading in parts if heading not in HEADINGS.values()]
    blocks = [f"# {_TITLE}"]
    for heading in [*HEADINGS.values(), *other_headings]:
        items = [f"- {line.strip()}" for line in parts.get(heading, []) if line.strip()]
        if any(sections.LINE_END.search(item) for item in items):
            raise InvalidRequest(f"Each item of {heading} must be one line. Put more in a capsule.")
        if items or with_blanks:
            blocks.append("\n".join([f"## {heading}", *items]))
    return "\n\n".join(blocks) + "\n"
