"""Read what a person typed: the request, and any rule, correction, decision or to-do in it."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from teamlore.checkpoints.rules import prompt_patterns as patterns
from teamlore.checkpoints.rules import surroundings
from teamlore.checkpoints.rules.prose import Line, is_question, sentences_of
from teamlore.common.facts import is_agent_setting
from teamlore.common.text import one_line

# Only a prompt shorter than this can be a mere approval or pleasantry.
_SHORT_PROMPT_CHARS = 60
# A longer prompt is a specification or a paste. Its rules apply only to that task.
_MAX_CASUAL_CHARS = 1_500
# A to-do among more lines than this is part of something pasted.
_MAX_CASUAL_LINES = 5
# A goal has this many words or, in a language that has no spaces, this many bytes.
_MIN_GOAL_WORDS = 3
_MIN_GOAL_BYTES = 24
_MIN_STATEMENT_WORDS = 3
_MAX_STATEMENT_WORDS = 60
# Each statement is read against the whole message, so only so many are.
_MAX_STATEMENTS = 30
# A retraction or a correction counts only this near to the start of a prompt.
_RETRACTION_CHARS = 120
_WORD = re.compile(r"\w+")

StatementKind = Literal["decision", "correction", "rule", "preference", "choice"]


class Statement(NamedTuple):
    """A sentence that says how things are to be done."""

    kind: StatementKind
    text: str
    # The text, with any heading or sentence that bears on it.
    quote: str
    # False if the quote holds a sentence that the rules do not understand.
    is_clear: bool
    # True if it may be proposed as a memory.
    durable: bool


class _Stated(NamedTuple):
    """A statement, as its own sentence has it."""

    kind: StatementKind
    text: str
    is_labelled: bool
    # Its wording marks it as the speaker's own.
    is_own: bool


def request_text(message: str, lines: Sequence[Line], limit: int) -> str:
    """Put the request on one line. A long one keeps its end, where the question usually is."""
    text = " ".join(line.text for line in lines) or one_line(message, limit)
    if len(text) <= limit:
        return text
    # The end gets a third of the limit.
    tail_chars = limit // 3
    # Drop the tail's first word, which may be incomplete.
    _, _, tail = text[-tail_chars:].partition(" ")
    head = one_line(text, limit - len(tail) - 1)
    return f"{head} {tail}"


def is_approval(text: str) -> bool:
    return _is_short_match(patterns.APPROVAL, text)


def asks_nothing(text: str) -> bool:
    """Say whether a prompt is only a greeting, thanks, or a change to the agent's settings."""
    if is_agent_setting(text):
        return True
    return _is_short_match(patterns.PLEASANTRY, text) and not is_approval(text)


def is_chore(text: str) -> bool:
    """Say whether a text only agrees, names a slash command, or asks to check, commit or go on."""
    is_bare_command = text.startswith("/") and " " not in text
    return is_bare_command or set(_WORD.findall(text.lower())) <= patterns.CHORE_WORDS


def corrects(text: str, *, was_asked: bool = False) -> bool:
    """Say whether the person disputes what the agent said. After a question, "no" only answers."""
    if says_no(text) and not was_asked:
        return True
    return bool(patterns.CORRECTS.search(text[:_RETRACTION_CHARS]))


def says_no(text: str) -> bool:
    return bool(patterns.SAYS_NO.match(text))


def lifts_a_rule(sentence: str) -> bool:
    """Recognise "That rule about transactions no longer applies"."""
    return bool(patterns.OF_RULES.search(sentence) and patterns.DISOWNS.search(sentence))


def states_a_goal(text: str) -> bool:
    """Say whether a request could serve as the session's objective."""
    if is_approval(text):
        return False
    return len(text.split()) >= _MIN_GOAL_WORDS or len(text.encode()) >= _MIN_GOAL_BYTES


def retracts(text: str) -> bool:
    """Say whether the person takes back what they said last."""
    return bool(patterns.RETRACTION.search(text[:_RETRACTION_CHARS]))


def todos(lines: Sequence[Line]) -> Iterator[str]:
    """Yield the work that the person puts off until later."""
    if len(lines) > _MAX_CASUAL_LINES:
        return
    for sentence in sentences_of(lines):
        text = _remove_prefix(patterns.OPENER, sentence)
        if patterns.TODO.match(text) and not is_question(text):
            yield _remove_prefix(patterns.TODO, text)


def statements(message: str, lines: Sequence[Line]) -> Iterator[Statement]:
    """Yield the rules, corrections, decisions, preferences and choices that a message states."""
    is_casual = len(message) <= _MAX_CASUAL_CHARS
    sentences = surroundings.sentences_in(lines)
    stated_by_position = _find_stated([sentence.text for sentence in sentences])
    for position, stated in list(stated_by_position.items())[-_MAX_STATEMENTS:]:
        if not (is_casual or stated.is_labelled or stated.kind == "decision"):
            continue
        quote = surroundings.quote(
            stated.text, position, sentences, stated_by_position, is_own=stated.is_own
        )
        if quote:
            is_durable = stated.kind != "choice" and _stands_alone(stated.text, quote.text)
            yield Statement(stated.kind, stated.text, quote.text, quote.is_clear, is_durable)


def _find_stated(sentences: Sequence[str]) -> dict[int, _Stated]:
    """Find the sentences that state something, by their positions."""
    found = {}
    follows_rebuke = False
    for position, sentence in enumerate(sentences):
        text = _remove_prefix(patterns.OPENER, sentence)

        is_rebuke = follows_rebuke or bool(patterns.REBUKE.match(text))
        text = _remove_prefix(patterns.REBUKE, text)
        # A bare "No." belongs to the sentence after it.
        follows_rebuke = is_rebuke and not text

        is_labelled = bool(patterns.RULE_LABEL.match(text))
        text = _remove_prefix(patterns.RULE_LABEL, text)

        if kind := _classify(text, is_labelled=is_labelled, is_rebuke=is_rebuke):
            is_marked = is_labelled or is_rebuke or bool(patterns.OWN_WORDS.match(sentence))
            is_own = is_marked or kind in ("decision", "choice")
            found[position] = _Stated(kind, text, is_labelled, is_own)
    return found


def _classify(text: str, *, is_labelled: bool, is_rebuke: bool) -> StatementKind | None:
    if not _is_whole_statement(text) or patterns.BUG_REPORT.search(text):
        return None
    if patterns.DECISION.match(text):
        return "decision"
    if is_rebuke and _says_what_to_do_instead(text):
        return "correction"
    if is_labelled or patterns.RULE.match(text):
        return "rule"
    if patterns.PREFERENCE.match(text):
        return "preference"
    if patterns.CORRECTION.match(text) or patterns.CHOICE.match(text):
        return "choice"
    return None


def _is_whole_statement(text: str) -> bool:
    if is_question(text) or text.endswith(":"):
        return False
    return _MIN_STATEMENT_WORDS <= len(text.split()) <= _MAX_STATEMENT_WORDS


def _says_what_to_do_instead(text: str) -> bool:
    return bool(
        patterns.CONTRAST.search(text)
        or patterns.RULE.match(text)
        or patterns.CORRECTION.match(text)
    )


def _stands_alone(text: str, quote: str) -> bool:
    """Say whether a statement still means something outside its conversation."""
    return not (
        patterns.FLEETING.search(quote)
        or patterns.POINTS_AT_CONTEXT.match(text)
        or patterns.MACHINE_TEXT.search(quote)
    )


def _is_short_match(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) < _SHORT_PROMPT_CHARS and bool(pattern.match(text))


def _remove_prefix(pattern: re.Pattern[str], text: str) -> str:
    prefix = pattern.match(text)
    return text[prefix.end() :] if prefix else text
