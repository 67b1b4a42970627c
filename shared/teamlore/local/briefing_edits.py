"""Edit a briefing's text, and keep its sections, its trace and its count of tokens in step."""

import math
from collections.abc import Collection, Mapping

from teamlore.common import limits
from teamlore.common.json_types import JsonObject

_TITLE = "## "
_BLANK_LINE = "\n\n"
# A traced line is cut short, and has its citation after the cut.
_ELLIPSIS = "…"


def edited(
    briefing: JsonObject, labels: Mapping[int, str], dropped: Mapping[str, str]
) -> JsonObject:
    """Insert each label at its offset in the text, and remove lines.

    `dropped` gives the reason for each line that goes. A section's title goes with its last line.
    """
    lines = []
    dropped_by_title: dict[str, list[str]] = {}
    title = ""
    start = 0
    for line in briefing["text"].split("\n"):
        if line.startswith(_TITLE):
            title = line.removeprefix(_TITLE)
        if line in dropped:
            dropped_by_title.setdefault(title, []).append(line)
        else:
            lines.append(_with_labels(line, start, labels))
        start += len(line) + 1

    bare_titles = {_TITLE + title for title in dropped_by_title}
    blocks = "\n".join(lines).split(_BLANK_LINE)
    text = _BLANK_LINE.join(block for block in blocks if block not in bare_titles)
    result = briefing | {"text": text, "tokens": math.ceil(len(text) / limits.CHARS_PER_TOKEN)}
    if dropped and "sections" in briefing:
        result["sections"] = _sections_without(briefing["sections"], dropped)
    if dropped:
        result["trace"] = [
            _trace_without(section, dropped_by_title.get(section["section"], []), dropped)
            for section in briefing["trace"]
        ]
    return result


def _with_labels(line: str, start: int, labels: Mapping[int, str]) -> str:
    places = [at - start for at in labels if start <= at <= start + len(line)]
    # From the end backwards, so that the remaining places stay valid.
    for place in sorted(places, reverse=True):
        line = line[:place] + labels[start + place] + line[place:]
    return line


def _sections_without(sections: list[JsonObject], dropped: Collection[str]) -> list[JsonObject]:
    kept = []
    for section in sections:
        if lines := [line for line in section["lines"] if line not in dropped]:
            kept.append(section | {"lines": lines})
    return kept


def _trace_without(section: JsonObject, lines: list[str], reasons: Mapping[str, str]) -> JsonObject:
    """Stop counting the dropped lines. They are not `omitted`: no budget would bring them back."""
    section = section | {"included": section["included"] - len(lines)}
    if "lines" in section:
        section["lines"] = [_traced(traced, lines, reasons) for traced in section["lines"]]
    return section


def _traced(traced: JsonObject, lines: list[str], reasons: Mapping[str, str]) -> JsonObject:
    beginning, _, _ = traced["text"].partition(_ELLIPSIS)
    for line in lines:
        if traced["included"] and line.startswith(f"- {beginning}"):
            return traced | {"included": False, "why": reasons[line]}
    return traced
