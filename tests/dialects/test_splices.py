"""Whatever the Markdown, an operation changes its own span and no other byte."""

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


@st.composite
def documents(draw):
    """The text, and where each heading starts, known without a parser."""
    text, headings = draw(st.sampled_from(["", "\ufeff"])), []

    def add(*lines):
        nonlocal text
        for line in lines:
            ends = ["\r\n", "\r"] if text.endswith("\r") and not line else ["\n", "\r\n", "\r"]
            text += line + draw(st.sampled_from(ends))

    for number in range(draw(st.integers(1, 5))):
        title, level = draw(TITLES), draw(st.integers(1, 4))
        headings.append((len(text), level, title))
        is_setext = level <= 2 and draw(st.booleans())
        add(*[title, "=-"[level - 1] * 3] if is_setext else [f"{'#' * level} {title}"])
        add(
            *draw(
                st.sampled_from(
                    [[], [f"<!-- @id: s{number} -->"], ["", f"<!-- @id: s{number} -->"]]
                )
            )
        )
        for block in draw(st.lists(BLOCKS, max_size=2, unique_by=str)):
            add("", "Text.", "", *block)
        add(*[""] * draw(st.integers(1, 2)))
    return text.rstrip("\r\n") if draw(st.booleans()) else text, headings


@given(documents())
def test_sections_start_where_the_headings_are(document):
    text, headings = document
    assert [(each.start, each.level, each.heading) for each in sections.parse(text)] == headings


@given(documents(), st.data())
def test_each_operation_keeps_every_other_byte(document, data):
    text, headings = document
    place = data.draw(st.integers(0, len(headings) - 1))
    start, level, title = headings[place]
    end = next((at for at, other, _ in headings[place + 1 :] if other <= level), len(text))
    outside = [(depth, name) for at, depth, name in headings if not start <= at < end]
    target = {
        "heading": title,
        "heading_level": level,
        "occurrence": sum(each[1:] == (level, title) for each in headings[: place + 1]),
    }
    whole = f"{'#' * level} Fresh\n\nNEW ü\n"
    for kind in OPERATIONS:
        has_heading = kind in ("append_section", "replace_section")
        fields = {
            "content": whole if has_heading else "NEW ü",
            "replacement": whole,
            "new_heading": "NEW ü",
        }
        draft = Draft({"a.md": text}.get)
        draft.play(
            Operation(
                operation=kind,
                path="a.md",
                if_exists="append",
                archive_path="old.md",
                **target,
                **fields,
            )
        )
        result = draft.files["a.md"]

        kept_before, kept_after = (
            (text, "") if kind in ("create_file", "append_section") else (text[:start], text[end:])
        )
        assert result.startswith(kept_before), kind
        assert result.endswith(kept_after), kind
        assert result.count("NEW ü") == (kind != "remove_section"), kind
        found = iter((each.level, each.heading) for each in sections.parse(result))
        assert all(heading in found for heading in outside), kind
        if kind in ("archive_section", "remove_section"):
            assert draft.files["old.md"] == text[start:end]
        if kind in ("create_file", "append_section"):
            assert result.startswith(text), kind
        if kind == "append_to_section":
            same = next((n for n in range(len(text)) if text[n] != result[n]), len(text))
            assert result.endswith(text[same:])
        if kind == "rename_heading":
            assert result.endswith(text[sections.parse(text)[place].heading_end :])
            assert sections.parse(result)[place][2:4] == ("NEW ü", level)
