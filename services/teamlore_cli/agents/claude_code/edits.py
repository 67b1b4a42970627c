"""Find the lines that Claude Code's edits added."""

from teamlore.common.facts import Fact
from teamlore.common.line_digests import Written
from teamlore_cli.capture.transcripts import added_lines
from teamlore_cli.capture.transcripts.records import Record, as_objects, as_text


def expected_lines(tool: str, arguments: Record) -> Written | None:
    """Read a call's arguments. They may start and end in the middle of a line."""
    if tool == "Write":
        return added_lines.of_whole_file(arguments.get("content"), is_new=False)
    edits = as_objects(arguments.get("edits")) or [arguments]
    return added_lines.of_replacements(
        (edit.get("old_string"), edit.get("new_string")) for edit in edits
    )


def with_reported_lines(facts: list[Fact], details: Record) -> list[Fact]:
    """Prefer what a call's result says, since it has whole lines and knows the old file."""
    if details.get("userModified"):
        # The person changed the edit before accepting it, so its result holds their lines too.
        return facts
    if hunks := as_objects(details.get("structuredPatch")):
        return added_lines.attach(facts, added_lines.of_hunks(map(_lines_of, hunks)))
    if details.get("type") == "update" and isinstance(details.get("originalFile"), str):
        written = added_lines.of_replacement(details["originalFile"], details.get("content"))
        return added_lines.attach(facts, written)
    return facts


def _lines_of(hunk: Record) -> list[str]:
    lines = hunk.get("lines")
    return [as_text(line) for line in lines] if isinstance(lines, list) else []
