"""Whatever the Markdown, an operation changes its own span and no other byte."""

from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from teamlore.common import sections
from teamlore_cli.notes.edits import Draft
from teamlore_cli.notes.requests import OPERATIONS, Operation

TITLES = st.sampled_from(["Notes", "Notes", "Café ☕", "设计", "A b"])
BLOCKS = st.sampled_from(
    [
        ["Plain é\u2028text \x0c  "],
        ["- one", "- two"],
        ["```", "# not a heading", "```"],
        ["~~~~md", "## Notes", "---", "~~~~"],
        ["> # quoted"],
        ["    # indented"],
        ["<!--", "# hidden", "-->"],
        ["bad byte \udcff"],
    ]
)
UNDERLINES = {1: "===", 2: "---"}
NEW = "NEW ü"


class Heading(NamedTuple):
    start: int
    level: int
    title: str


@st.composite
def documents(draw):
    """Draw a text and its headings, which are known without a parser."""
    text = draw(st.sampled_from(["", "\ufeff"]))
    headings = []

    def add(*lines):
        nonlocal text
        for line in lines:
            line_ends = ["\n", "\r\n", "\r"]
            if text.endswith("\r") and not line:
                # The two would read as one line end.
                line_ends.remove("\n")
            text += line + draw(st.sampled_from(line_ends))

    for number in range(draw(st.integers(1, 5))):
        title = draw(TITLES)
        level = draw(st.integers(1, 4))
        headings.append(Heading(len(text), level, title))
        if level in UNDERLINES and draw(st.booleans()):
            add(title, UNDERLINES[level])
        else:
            add(f"{'#' * level} {title}")

        anchor = f"<!-- @id: s{number} -->"
        anchor_lines = draw(st.sampled_from([[], [anchor], ["", anchor]]))
        add(*anchor_lines)
        for block in draw(st.lists(BLOCKS, max_size=2, unique_by=str)):
            add("", "Text.", "", *block)
        for _ in range(draw(st.integers(1, 2))):
            add("")

    if draw(st.booleans()):
        text = text.rstrip("\r\n")
    return text, headings


def section_end(text, headings, position):
    for later in headings[position + 1 :]:
        if later.level <= headings[position].level:
            return later.start
    return len(text)


def operation_on(headings, position, kind):
    """Return an operation of this kind that names its section by the heading."""
    heading = headings[position]
    namesakes_so_far = [
        earlier
        for earlier in headings[: position + 1]
        if (earlier.level, earlier.title) == (heading.level, heading.title)
    ]
    new_section = f"{'#' * heading.level} Fresh\n\n{NEW}\n"
    return Operation(
        operation=kind,
        path="a.md",
        heading=heading.title,
        heading_level=heading.level,
        occurrence=len(namesakes_so_far),
        content=new_section if kind in ("append_section", "replace_section") else NEW,
        replacement=new_section,
        new_heading=NEW,
        if_exists="append",
        archive_path="old.md",
    )


def has_in_order(text, headings):
    # `in` uses up an iterator as far as the match, so the next heading must come after it.
    remaining = ((section.level, section.heading) for section in sections.parse(text))
    return all((heading.level, heading.title) in remaining for heading in headings)


def first_difference(text, longer_text):
    for position, character in enumerate(text):
        if character != longer_text[position]:
            return position
    return len(text)


@given(documents())
def test_sections_start_where_the_headings_are(document):
    text, headings = document
    parsed = sections.parse(text)
    assert [(section.start, section.level, section.heading) for section in parsed] == headings


@given(documents(), st.data())
def test_each_operation_keeps_every_other_byte(document, data):
    text, headings = document
    position = data.draw(st.integers(0, len(headings) - 1))
    start = headings[position].start
    end = section_end(text, headings, position)
    outside = [heading for heading in headings if not start <= heading.start < end]

    for kind in OPERATIONS:
        draft = Draft({"a.md": text}.get)
        draft.play(operation_on(headings, position, kind))
        result = draft.files["a.md"]

        if kind in ("create_file", "append_section"):
            assert result.startswith(text), kind
        else:
            assert result.startswith(text[:start]), kind
            assert result.endswith(text[end:]), kind
        expected_copies = 0 if kind == "remove_section" else 1
        assert result.count(NEW) == expected_copies, kind
        assert has_in_order(result, outside), kind

        if kind in ("archive_section", "remove_section"):
            assert draft.files["old.md"] == text[start:end]
        if kind == "append_to_section":
            assert result.endswith(text[first_difference(text, result) :])
        if kind == "rename_heading":
            heading_end = sections.parse(text)[position].heading_end
            assert result.endswith(text[heading_end:])
            renamed = sections.parse(result)[position]
            assert renamed.heading == NEW
            assert renamed.level == headings[position].level
