"""Find one section of a Markdown text."""

from teamlore.common import sections
from teamlore.common.sections import Section
from teamlore_cli.notes.requests import Operation


def section_with_id(text: str, section_id: str) -> Section | None:
    for section in sections.parse(text):
        if section.id == section_id:
            return section
    return None


def section_named_by(text: str, operation: Operation) -> Section | None:
    """Return the section that an operation names, by its id or else by its heading."""
    if operation.section_id:
        return section_with_id(text, operation.section_id)

    heading = " ".join(operation.heading.split())
    matches = [section for section in sections.parse(text) if section.heading == heading]
    if operation.heading_level:
        matches = [section for section in matches if section.level == operation.heading_level]
    # Occurrences count from 1, and 0 also means the first.
    occurrence = operation.occurrence or 1
    if occurrence > len(matches):
        return None
    return matches[occurrence - 1]


def opening_section(text: str) -> Section | None:
    """Return the first section, if the text starts with its heading."""
    parsed = sections.parse(text)
    if parsed and parsed[0].start == 0:
        return parsed[0]
    return None


def trail_to(text: str, section: Section) -> list[str]:
    """Return the headings of the sections around this one, outermost first, and then its own."""
    return [
        outer.heading for outer in sections.parse(text) if outer.start <= section.start < outer.end
    ]
