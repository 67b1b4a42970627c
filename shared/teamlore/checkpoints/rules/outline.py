"""Give each line of a message the headings and list items that it stands under.

Quoted without them, "Already tested" could be about any of three options.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints.rules import prose
from teamlore.checkpoints.rules.prose import Line
from teamlore.common.text import one_line

_TITLE_CHARS = 60
# Markdown's headings have the depths 1 to 6.
_BOLD_HEADING_DEPTH = 7
_TEXT_DEPTH = 8
_ITEM_DEPTH = 10

# A title that says nothing. Examples: "Context", "Here's a summary of the changes"
_GENERIC_TITLE = prose.phrase(
    r"(?:context|summary|overview|goals?|background|objective|details|implementation(?: steps)?"
    r"|steps|(?:summary of |key )?changes(?: made)?|what (?:was |i )?(?:changed|done|did)"
    r"|here(?:'s| is| are) (?:a |the |what ).{0,50}|(?:all )?done)\W*"
)
# A title without which all that is under it could be misread: one of several choices, or a file.
NARROWS = prose.phrase(
    r"\b(?:options?|approach|alternative)s? \w\b|^(?:before|after|old|new|not)\b|\w\.\w+`"
)


class Leaf(NamedTuple):
    """A line's own words, and what it stands under, as in "Option 2: Pros: "."""

    text: str
    lead: str
    is_item: bool


class _Title(NamedTuple):
    depth: int
    text: str


def leaves_of(lines: Sequence[Line]) -> Iterator[Leaf]:
    """Yield the lines that say something. A short one with lines under it is only their lead."""
    depths = [_depth_of(line) for line in lines]
    titles: list[_Title] = []
    for line, depth, next_depth in zip(lines, depths, [*depths[1:], 0], strict=False):
        titles = [title for title in titles if title.depth < depth]
        own_text = "" if line.kind == "heading" else line.text
        title = ""
        if next_depth > depth:
            own_text, title = _split_off_title(line)
        if own_text:
            if line.marker[:1].isdigit():
                # Its number shows if the items before it are left out.
                own_text = f"({line.marker.rstrip('.)*')}) {own_text}"
            yield Leaf(own_text, _lead_of(titles), is_item=line.kind == "item")
        if title:
            titles.append(_Title(depth, title))


def _depth_of(line: Line) -> int:
    if line.kind == "heading":
        return len(line.marker) if line.marker.startswith("#") else _BOLD_HEADING_DEPTH
    if line.kind == "text" and line.indent == 0:
        return _TEXT_DEPTH
    # Bullets often stand under a numbered item with no indent.
    is_bullet = not line.marker[:1].isdigit()
    return _ITEM_DEPTH + 2 * line.indent + is_bullet


def _split_off_title(line: Line) -> tuple[str, str]:
    """Split a line that has others under it into its own words, and the title for those."""
    *sentences, last = prose.sentences(line.text)
    if line.kind != "text":
        sentences = []
        last = line.text
    title = one_line(last.rstrip(":."), _TITLE_CHARS)
    if title.endswith("…") and line.kind != "heading":
        sentences.append(last)
        if line.kind == "text":
            title = ""
    return " ".join(sentences), title


def _lead_of(titles: Sequence[_Title]) -> str:
    texts = [title.text for title in titles if not _GENERIC_TITLE.fullmatch(title.text)]
    if not texts:
        return ""
    *outer_texts, innermost = texts
    for outer in reversed(outer_texts):
        if NARROWS.search(outer):
            return f"{outer}: {innermost}: "
    return f"{innermost}: "
