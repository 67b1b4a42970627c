"""Put a fix into words: as a record for a hint, or as a lesson that stands alone."""

import re
from collections.abc import Callable
from datetime import UTC, tzinfo

from teamlore.common.signatures import LINT_PREFIX
from teamlore.common.text import one_line
from teamlore.lessons.fixes import commands
from teamlore.lessons.models import Fix
from teamlore.memories.models import Memory

_COMMAND_CHARS = 120
_ERROR_CHARS = 200
_LESSON_CHARS = 800
_SOURCE_CHARS = 300
# How the assistant announces its next step.
_ANNOUNCEMENT = re.compile(
    r"\b(?:now,? )?(?:let me|let['\u2019]s|(?:i|we)(?:['\u2019]ll| will|(?: just)? need to| should)"
    r"|^need to) (?:also |just |now )?(?P<first>\w)",
    re.IGNORECASE,
)


def hint(
    fix: Fix, other_way: Fix | None, conversation_of: Callable[[int], str], zone: tzinfo = UTC
) -> str:
    """Write the record of a fix. `conversation_of` gives the name of a session's id."""
    lines = [f"Seen before: {_code(fix.command)} failed with {_code(fix.error, _ERROR_CHARS)}."]
    if fix.explanation:
        lines.append(f'The agent said then: "{fix.explanation}"')
    lines.append(_outcome(fix))
    sources = [_source(fix, conversation_of(fix.session_id), zone)]
    if other_way:
        lines.append(f'Another time, it said: "{other_way.explanation}"')
        sources.append(_source(other_way, conversation_of(other_way.session_id), zone))
    lines.append(f"This is an unreviewed record, not an order ({'; '.join(sources)}).")
    return "\n".join(lines)


def lesson_hint(memory: Memory, zone: tzinfo) -> str:
    day = memory.updated_at.astimezone(zone).date()
    source = one_line(f"{memory.trust}, {memory.author}, {day}", _SOURCE_CHARS)
    return (
        f"Seen before: {one_line(memory.content, _LESSON_CHARS)}\n"
        f"This is the team's lesson {_code(memory.key)}, not an order ({source})."
    )


def lesson(fix: Fix) -> str:
    runner = _code(commands.without_arguments(fix.command))
    error = _code(fix.signature, _ERROR_CHARS)
    if fix.signature.startswith(LINT_PREFIX):
        failure = f"{runner} enforces the rule `{fix.signature.removeprefix(LINT_PREFIX)}`."
    elif fix.replacement:
        failure = f"A command such as {_code(fix.command)} fails with {error}."
    else:
        failure = f"{runner} can fail with {error}."
    if fix.is_edit and fix.explanation:
        return f'{failure} One fix that worked: "{_without_announcements(fix.explanation)}"'
    return f"{failure} {_outcome(fix)}"


def lesson_of_rule(fix: Fix) -> str:
    """Name a linter's rule, with what the linter said, and no fix."""
    runner = _code(commands.without_arguments(fix.command))
    rule = fix.signature.removeprefix(LINT_PREFIX)
    return (
        f"{runner} enforces the rule `{rule}`, which has failed in several conversations. "
        f"One such report: {_code(fix.error, _ERROR_CHARS)}."
    )


def _source(fix: Fix, conversation: str, zone: tzinfo) -> str:
    day = fix.at.astimezone(zone).date()
    source = f"{fix.author}, {day}, {conversation}#{fix.failed_seq}"
    return one_line(source, _SOURCE_CHARS)


def _outcome(fix: Fix) -> str:
    steps = []
    if fix.files:
        steps.append(f"editing {', '.join(fix.files)}")
    elif fix.is_edit:
        steps.append("an edit")
    if fix.remedies:
        steps.append(f"running {', '.join(map(_code, fix.remedies))}")
    after = f" after {' and '.join(steps)}" if steps else ""
    if fix.replacement:
        return f"{_code(fix.replacement)} worked instead{after}."
    return f"It passed{after}."


def _without_announcements(text: str) -> str:
    """Turn "Let me add a comment" into "Add a comment"."""

    def first_letter(match: re.Match[str]) -> str:
        starts_sentence = match.start() == 0 or text[: match.start()].endswith((". ", "! "))
        if starts_sentence:
            return match["first"].upper()
        # Inside a clause, as in "since we need to return it", the words are needed.
        starts_clause = text[: match.start()].endswith((", ", "- ", "— ", ": ", "so "))
        return match["first"] if starts_clause else match[0]

    return _ANNOUNCEMENT.sub(first_letter, text)


def _code(text: str, limit: int = _COMMAND_CHARS) -> str:
    line = one_line(text, limit).replace("`", "'")
    return f"`{line}`"
