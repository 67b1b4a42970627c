"""Cut a conversation into paragraphs, each of which might state a lesson."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from teamlore.checkpoints.rules import prose
from teamlore.common import facts
from teamlore.common.injection import quotes_teamlore
from teamlore.common.text import one_line
from teamlore.evidence.models import Event, EventRole

MAX_CHARS = 400
_MIN_CHARS = 20
# A list's first line is repeated before each part of the list, up to this length.
_LEAD_CHARS = 100
# People seldom type more than this. A longer prompt is mostly pasted.
_MAX_TYPED_CHARS = 1_500
# How a prompt starts that carries an accepted plan into a new conversation.
_CARRIED_PLAN = re.compile(r"\s*Implement the following plan", re.IGNORECASE)
# What marks a prompt as copied from elsewhere: a Markdown heading, a table, HTML or bold text.
_COPIED_LAYOUT = re.compile(r"^#{1,6} \S|^\|.*\|$|</\w+>|\*\*\w[^*\n]+\*\*", re.MULTILINE)
_SECTION_START = re.compile(r"\n(?=##+ )")


class Voice(StrEnum):
    """Whose words a paragraph is."""

    # A person typed it, as a prompt or as the reason for an answer in a dialog.
    PERSON = "person"
    # It is in a person's prompt, but seems to be copied, as a review or a web page is.
    PASTED = "pasted"
    PLAN = "plan"
    AGENT = "agent"
    COMMIT = "commit"


class Paragraph(NamedTuple):
    turn: Event
    voice: Voice
    text: str
    # Its place among the paragraphs of its turn, and how many those are.
    position: int
    siblings: int
    # The turns before and after its own. Either is None at an end of what was read.
    before: Event | None
    after: Event | None


def paragraphs_in(turns: Sequence[Event]) -> Iterator[Paragraph]:
    """Yield the paragraphs of consecutive turns of one conversation."""
    neighbours = [None, *turns, None]
    for before, turn, after in zip(neighbours, turns, neighbours[2:], strict=False):
        voice = _voice_of(turn)
        if voice is None:
            continue
        texts = [text for text in _texts_of(turn, voice) if len(text) >= _MIN_CHARS]
        for position, text in enumerate(texts):
            yield Paragraph(turn, voice, text, position, len(texts), before, after)


def rules_in(document: str) -> list[str]:
    """Cut an instruction file into its lines of prose, each of which is usually one rule."""
    rules = []
    # `lines_of` skips the middle of a long text, so it is given a section at a time.
    for section in _SECTION_START.split(document):
        for line in prose.lines_of(section):
            if line.kind != "heading" and len(line.text) >= _MIN_CHARS:
                rules += _packed(prose.sentences(line.text), MAX_CHARS)
    return rules


def _split(message: str) -> Iterator[str]:
    """Cut a message's prose into texts of at most `MAX_CHARS`, at the ends of sentences."""
    for passage in prose.passages_of(prose.lines_of(message)):
        if passage.items:
            yield from _split_list(passage)
        elif not passage.is_bare_heading:
            yield from _packed(prose.sentences(passage.lead.text), MAX_CHARS)


def _voice_of(turn: Event) -> Voice | None:
    """Return None for a turn that cannot hold a lesson."""
    details = turn.details or {}
    if details.get("scripted") or quotes_teamlore(turn.content):
        return None
    if details.get("commitMessage"):
        return Voice.COMMIT
    if turn.role == EventRole.ASSISTANT:
        return Voice.PLAN if details.get("proposal") else Voice.AGENT
    if turn.role != EventRole.USER:
        is_answer = isinstance(facts.fact_in(details), facts.Answered)
        return Voice.PERSON if is_answer else None
    if _CARRIED_PLAN.match(turn.content):
        return Voice.PLAN
    if _COPIED_LAYOUT.search(turn.content) or len(_prose_of(turn.content)) > _MAX_TYPED_CHARS:
        return Voice.PASTED
    return Voice.PERSON


def _texts_of(turn: Event, voice: Voice) -> list[str]:
    if isinstance(answer := facts.fact_in(turn.details), facts.Answered):
        return _texts_of_answer(answer)
    if voice in (Voice.PERSON, Voice.COMMIT):
        # Lines that one person wrote in one go often qualify each other, so they stay together.
        return _packed(prose.sentences(_prose_of(turn.content)), MAX_CHARS)
    return list(_split(turn.content))


def _texts_of_answer(answer: facts.Answered) -> list[str]:
    if answer.answer in ("yes", "no."):
        return []
    if answer.answer.startswith("no. "):
        return _packed(prose.sentences(answer.answer.removeprefix("no. ")), MAX_CHARS)
    question = one_line(answer.question, MAX_CHARS // 2)
    return [one_line(f"{question} Answer: {answer.answer}", MAX_CHARS)]


def _prose_of(message: str) -> str:
    """Join a message's lines, without its code and quotations."""
    lines = [line.text for line in prose.lines_of(message)]
    return " ".join([*map(_with_stop, lines[:-1]), *lines[-1:]])


def _split_list(passage: prose.Passage) -> Iterator[str]:
    lead = passage.lead.text
    if len(lead) > _LEAD_CHARS:
        yield from _packed(prose.sentences(lead), MAX_CHARS)
        lead = ""
    else:
        lead = lead.rstrip(":") + ": "

    room = MAX_CHARS - len(lead)
    items = []
    for item in passage.items:
        items += _packed(prose.sentences(_with_stop(item.text)), room)
    for text in _packed(items, room):
        yield lead + text


def _with_stop(line: str) -> str:
    return line if line.endswith((".", "!", "?", ":", ",", ";", "。")) else f"{line}."


def _packed(pieces: Sequence[str], limit: int) -> list[str]:
    """Join consecutive pieces while they fit the limit. A piece that is too long is cut."""
    texts: list[str] = []
    for piece in pieces:
        if texts and len(texts[-1]) + 1 + len(piece) <= limit:
            texts[-1] += f" {piece}"
        else:
            texts.append(one_line(piece, limit))
    return texts
