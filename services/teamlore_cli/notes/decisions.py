"""The lines that every decision in `decisions.md` needs."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from teamlore.common import sections
from teamlore_cli.notes import splices

# Each required label, and its allowed values. `Date` is required too, and checked separately.
_REQUIRED_LABELS = {
    "Status": ("active", "superseded", "deprecated", "proposed"),
    "Confidence": ("confirmed", "inferred", "user-provided"),
}


class _Decision(NamedTuple):
    id: str
    body: str


def new_violations(before: str, after: str, placeholders: str) -> list[str]:
    """List what the new and changed decisions lack.

    `placeholders` is the text left in place of archived decisions, which needs no labels.
    """
    old_bodies = {decision.body for decision in _decisions(before)}
    violations: list[str] = []
    for decision in _decisions(after):
        is_placeholder = placeholders.strip() and decision.body in placeholders
        if decision.body not in old_bodies and not is_placeholder:
            violations += _violations(decision)
    return violations


def _decisions(text: str) -> Iterator[_Decision]:
    """Yield the file's decisions. The title is skipped, and subsections stay in their parent."""
    previous_end = 0
    for position, section in enumerate(sections.parse(text)):
        is_the_title = position == 0 and section.level == 1
        is_a_subsection = section.start < previous_end
        if is_the_title or is_a_subsection:
            continue
        yield _Decision(section.id, splices.normalised(text[section.body_start : section.end]))
        previous_end = section.end


def _violations(decision: _Decision) -> Iterator[str]:
    if not _is_a_date(sections.field(decision.body, "Date") or ""):
        yield f"The decision {decision.id!r} needs a line `Date: YYYY-MM-DD`."
    for label, values in _REQUIRED_LABELS.items():
        if sections.field(decision.body, label) not in values:
            choices = " or ".join(values)
            yield f"The decision {decision.id!r} needs a line `{label}:` with {choices}."


def _is_a_date(text: str) -> bool:
    try:
        # `fromisoformat` also reads other forms, such as 20260527.
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
