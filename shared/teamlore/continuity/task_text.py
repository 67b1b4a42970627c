"""A task as Markdown, which is how it is stored and how people edit it."""

import re
from collections.abc import Mapping, Sequence

from teamlore import sections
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
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])(?: +|$)")
_FRAMING = re.compile(r"(?:```|~~~)\w*|<!--.*-->|")
_SAID = re.compile(r"(?i)capsule: *`?(?:task-capsules/)?(.+?)(?:\.md)?`?")


def parse(text: str) -> Parts:
    """A heading that is not ours is kept. Words under none go under Notes."""
    if "\0" in text:
        raise InvalidRequest("A task must be text in UTF-8.")
    parts: Parts = {}
    found = sections.parse(text)
    pieces = [(_OTHER, text[: found[0].start if found else None].removeprefix(sections.BOM))]
    for place, each in enumerate(found):
        name = _ALSO_KNOWN_AS.get(each.heading.casefold())
        is_title = not place and each.level == 1
        pieces.append(
            (
                name or (_OTHER if is_title else each.heading or _OTHER),
                text[each.heading_end : each.own_end],
            )
        )
    for heading, body in pieces:
        for line in map(str.strip, sections.LINE_END.split(body)):
            item = line[marker.end() :] if (marker := _ITEM.match(line)) else line
            capsule = _SAID.fullmatch(item)
            if not _FRAMING.fullmatch(item):
                parts.setdefault(HEADINGS["capsule"] if capsule else heading, []).append(
                    capsule[1] if capsule else item
                )
    return parts


def render(parts: Mapping[str, Sequence[str]], *, with_blanks: bool = False) -> str:
    blocks = ["# Active Task"]
    for heading in dict.fromkeys([*HEADINGS.values(), *parts]):
        lines = [f"- {' '.join(line.split())}" for line in parts.get(heading, []) if line.strip()]
        blocks += ["\n".join([f"## {heading}", *lines])] if lines or with_blanks else []
    return "\n\n".join(blocks) + "\n"
