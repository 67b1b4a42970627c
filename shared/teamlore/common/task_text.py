"""A task as Markdown, which is how it is stored and how people edit it."""

import re
from collections.abc import Mapping, Sequence

from teamlore.common import sections
from teamlore.errors import InvalidRequest

# By heading: a part's lines.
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
_ALSO_KNOWN_AS = {
    **{heading.casefold(): heading for heading in HEADINGS.values()},
    "constraints": HEADINGS["constraints"],
    "verification commands": HEADINGS["verification_commands"],
    "status": HEADINGS["status"],
}
_OTHER = "Notes"
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+")
_TITLE = "Active Task"
_FRAMING = re.compile(r"(?:```|~~~)\w*|<!--.*-->|[-*+]?")
# How the original links one.
_CAPSULE = re.compile(r"(?i)(?:[-*] +)?capsule: *`?(?:\S*task-capsules/)?(\S+)\.md`?")


def parse(text: str, title: str = _TITLE) -> Parts:
    """A heading that is not ours is kept. Words under none go under Notes."""
    if "\0" in text:
        raise InvalidRequest("The page must be text in UTF-8, and this one holds a NUL.")
    # Markdown would take an empty item for the underline of a heading.
    text = re.sub(r"(?m)^- *\r?$", "", text)
    parts: Parts = {}
    found = sections.parse(text)
    pieces = [(_OTHER, text[: found[0].start if found else None].removeprefix(sections.BOM))]
    for place, each in enumerate(found):
        heading, body = (
            _ALSO_KNOWN_AS.get(each.heading.casefold()),
            text[each.heading_end : each.own_end],
        )
        if not (heading or place) and each.level == 1:
            heading, body = _OTHER, f"{each.heading}\n{body}".removeprefix(f"{title}\n")
        pieces.append((heading or each.heading or _OTHER, body))
    for heading, body in pieces:
        joined = re.sub(r" *\\\n +", " ", sections.LINE_END.sub("\n", body))
        for line in map(str.strip, joined.split("\n")):
            if capsule := _CAPSULE.fullmatch(line):
                parts.setdefault(HEADINGS["capsule"], []).append(capsule[1])
            elif not _FRAMING.fullmatch(line):
                parts.setdefault(heading, []).append(without_marker(line))
    return parts


def without_marker(line: str) -> str:
    return line[marker.end() :] if (marker := _ITEM.match(line)) else line


def render(parts: Mapping[str, Sequence[str]], *, with_blanks: bool = False) -> str:
    blocks = [f"# {_TITLE}"]
    for heading in dict.fromkeys([*HEADINGS.values(), *parts]):
        lines = [f"- {line.strip()}" for line in parts.get(heading, []) if line.strip()]
        if any(map(sections.LINE_END.search, lines)):
            raise InvalidRequest(f"Each item of {heading} must be one line. Put more in a capsule.")
        blocks += ["\n".join([f"## {heading}", *lines])] if lines or with_blanks else []
    return "\n\n".join(blocks) + "\n"
