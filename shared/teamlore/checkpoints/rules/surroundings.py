"""Read a stated rule together with the heading above it and the sentences beside it.

Those may limit the rule or disown it, in any words. So a rule is quoted alone only if they are of
a kind that is known to be harmless. Any other sentence is quoted with it, and a rule under any
other heading is left out.
"""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints.rules import prompt_patterns as patterns
from teamlore.checkpoints.rules.prose import Line, sentences
from teamlore.common.redaction import MARKER

# A longer quotation would be cut short in a handoff, and might lose its limit.
_MAX_QUOTE_CHARS = 380
_STOPS = (".", "!", "?", "。", "！", "？")
_COLONS = (":", "：")


class Sentence(NamedTuple):
    text: str
    line: Line
    line_number: int
    # The heading, the line that introduces its list, and the items that it is nested under.
    leads: tuple[str, ...]


class Quote(NamedTuple):
    text: str
    # False if it holds a sentence that the rules do not understand.
    is_clear: bool


def sentences_in(lines: Sequence[Line]) -> list[Sentence]:
    """Split lines into sentences, each with the lines that it stands under."""
    result = []
    for number, (line, leads) in enumerate(zip(lines, _leads_of_each(lines), strict=True)):
        result += [Sentence(text, line, number, leads) for text in sentences(line.text)]
    return result


def _leads_of_each(lines: Sequence[Line]) -> Iterator[tuple[str, ...]]:
    heading: list[str] = []
    introduction: list[str] = []
    parents: list[Line] = []
    previous = None
    for line in lines:
        if line.kind == "heading":
            heading = []
            introduction = []
        elif previous and _introduces(previous, line):
            introduction = sentences(previous.text)[-1:]
        elif line.kind == "text" and line.follows != "line":
            introduction = []

        if line.kind == "item":
            parents = [parent for parent in parents if parent.indent < line.indent]
        else:
            parents = []
        yield (*heading, *introduction, *(parent.text for parent in parents))

        if line.kind == "heading":
            heading = [line.text]
        elif line.kind == "item":
            parents.append(line)
        previous = line


def _introduces(previous: Line, line: Line) -> bool:
    if previous.kind != "text" or line.follows == "block":
        return False
    is_bare_title = line.kind == "item" and not previous.text.endswith(_STOPS)
    return is_bare_title or previous.text.endswith(_COLONS)


def quote(
    statement: str,
    position: int,
    message: Sequence[Sentence],
    stated: Container[int],
    *,
    is_own: bool,
) -> Quote | None:
    """Quote a statement with what bears on it. Return None if it may not be the speaker's rule.

    `position` is its place in `message`, and `stated` holds the places of all the statements.
    `is_own` says that its wording marks it as the speaker's, as "We decided" does.
    """
    sentence = message[position]
    leads = [lead for lead in sentence.leads if not _announces_rules(lead)]
    if not is_own and not all(patterns.LIMITING_LEAD.search(lead) for lead in leads):
        return None

    others = [
        (place, other)
        for place, other in enumerate(message)
        if place not in stated and _is_beside(other, sentence)
    ]
    before = _bearing([other for place, other in reversed(others) if place < position], sentence)
    after = _bearing([other for place, other in others if place > position], sentence)
    before = [text for text in reversed(before) if not _is_harmless_before(text, is_own=is_own)]
    after = [text for text in after if not _is_harmless_after(text)]
    if _is_disowned(leads + before, after):
        return None

    context = leads + before + after
    if not context:
        return Quote(statement, is_clear=True)
    labels = [lead.rstrip(":：.") + ":" for lead in leads]
    text = " ".join([*labels, *map(_with_stop, before), _with_stop(statement), *after])
    if len(text) > _MAX_QUOTE_CHARS:
        return None
    return Quote(text, is_clear=all(patterns.LIMIT.search(part) for part in context))


def _is_beside(other: Sentence, statement: Sentence) -> bool:
    """Say whether a sentence may speak of a statement. A list's items are each on their own."""
    if other.text.endswith(_COLONS):
        return False
    return other.line.kind == "text" or other.line_number == statement.line_number


def _bearing(nearest_first: Sequence[Sentence], statement: Sentence) -> list[str]:
    """Pick the nearest sentence on one side, and further ones that limit or speak of a rule."""
    texts = []
    has_nearest = False
    for other in nearest_first:
        if _is_filler(other.text):
            continue
        is_near = other.line_number == statement.line_number
        sets_limit = is_near and patterns.LIMIT.search(other.text)
        is_disowning = is_near and patterns.DISOWNS.search(other.text)
        if not has_nearest or sets_limit or is_disowning or patterns.OF_RULES.search(other.text):
            texts.append(other.text)
        has_nearest = True
    return texts


def _is_filler(text: str) -> bool:
    """Recognise "Thanks!", "Yes.", "No.", and a sentence that only hands over a secret."""
    if MARKER in text and not patterns.LIMIT.search(text):
        return True
    is_courtesy = patterns.PLEASANTRY.match(text) or patterns.APPROVAL.match(text)
    return bool(is_courtesy or patterns.REBUKE.fullmatch(text))


def _announces_rules(text: str) -> bool:
    return bool(patterns.RULES_HEADING.fullmatch(text))


def _is_harmless_before(text: str, *, is_own: bool) -> bool:
    if _announces_rules(text):
        return True
    if patterns.OF_RULES.search(text) or patterns.LIMIT.search(text):
        return False
    return is_own or bool(patterns.REQUEST.match(text))


def _is_harmless_after(text: str) -> bool:
    if patterns.OF_RULES.search(text) or patterns.LIMIT.search(text):
        return False
    if patterns.POINTS_BACK.search(text):
        return False
    return bool(patterns.REQUEST.match(text))


def _is_disowned(before: Sequence[str], after: Sequence[str]) -> bool:
    """Say whether the speaker plainly calls the rule wrong. It is then not even quoted."""
    # "This is wrong" before a rule is more often about the agent's work.
    about_it = [text for text in before if patterns.OF_RULES.search(text)]
    for text in after:
        if patterns.OF_RULES.search(text) or patterns.POINTS_BACK.search(text):
            about_it.append(text)
    return any(patterns.DISOWNS.search(text) for text in about_it)


def _with_stop(text: str) -> str:
    return text if text.endswith(_STOPS) else f"{text}."
