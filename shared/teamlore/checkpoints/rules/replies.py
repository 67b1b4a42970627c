"""Read an assistant's reply: its gist, and the decisions, causes, to-dos and questions in it."""

from collections.abc import Iterator, Sequence

from teamlore.checkpoints.rules import reply_patterns as patterns
from teamlore.checkpoints.rules.prose import (
    Line,
    Passage,
    is_question,
    list_on_one_line,
    sentences,
    sentences_of,
)

_UNTICKED_BOX = "[ ] "
# A shorter sentence, such as "The problem is this.", is too vague to be a finding.
_MIN_FINDING_WORDS = 7
# A reply's closing questions are in this many of its last passages.
_CLOSING_PASSAGES = 2


def announcement(lines: Sequence[Line]) -> str | None:
    """Return what the assistant says it is about to do, if the reply ends with that."""
    if not lines or lines[-1].kind != "text":
        return None
    sentence = _last_sentence(lines[-1])
    if interjection := patterns.INTERJECTION.match(sentence):
        sentence = sentence[interjection.end() :]
    # At the end of a longer reply, an order is meant for the person.
    is_own_order = patterns.ORDER.match(sentence) and (len(lines) == 1 or sentence.endswith(":"))
    is_intent = patterns.INTENT.match(sentence) or is_own_order
    if is_intent and not patterns.STANDS_BY.search(sentence):
        return sentence.rstrip(":")
    return None


def gist(passages: Sequence[Passage]) -> list[str]:
    """List what the reply reports, without pleasantries, questions or announcements."""
    lines = [_gist_of(passage) for passage in passages]
    return [line for line in lines if line]


def _gist_of(passage: Passage) -> str:
    reports = [sentence for sentence in sentences(passage.lead.text) if _is_a_report(sentence)]
    if passage.items:
        line = list_on_one_line(" ".join(reports), passage.items)
        # With no sentence before the list, the line starts with ": ".
        return line.lstrip(": ")
    if not reports or not reports[-1].endswith(":"):
        return " ".join(reports)

    # The last sentence introduced a code block, which was removed. Drop the sentence too, unless it
    # is the only one and reports finished work: "I added this:".
    introduction = reports.pop()
    if not reports and patterns.CLAIMS_DONE.search(introduction):
        return introduction.rstrip(":") + "."
    return " ".join(reports)


def as_quoted(sentence: str) -> str:
    """Return a sentence without its interjection, or nothing if it reports nothing."""
    if interjection := patterns.INTERJECTION.match(sentence):
        sentence = sentence[interjection.end() :]
    if _is_a_report(sentence) or patterns.DECISION.search(sentence):
        return sentence
    return ""


def advice(passages: Sequence[Passage]) -> str:
    """Return the last thing that the reply recommends, if anything."""
    statements = [sentence for passage in passages for sentence in _statements(passage)]
    found = [sentence for sentence in statements if patterns.RECOMMENDS.search(sentence)]
    return found[-1] if found else ""


def _is_a_report(sentence: str) -> bool:
    if patterns.FILLER.match(sentence) or patterns.INTENT.match(sentence):
        return False
    return not is_question(sentence) and not patterns.ORDER.match(sentence)


def decisions(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield the choices that the reply says were made."""
    for passage in passages:
        if passage.items and patterns.DECISION_LIST.match(passage.lead.text):
            yield from _top_items(passage)
            continue
        for sentence in _statements(passage):
            if patterns.DECISION.search(sentence):
                yield sentence


def findings(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield the sentences that name the cause of a problem, or its fix."""
    for passage in passages:
        for sentence in _statements(passage):
            if patterns.FINDING.search(sentence) and len(sentence.split()) >= _MIN_FINDING_WORDS:
                yield sentence


def todos(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield the work that the reply says is left."""
    for passage in passages:
        if passage.items and patterns.TODO_LIST.match(_last_sentence(passage.lead)):
            for item in _top_items(passage):
                if not patterns.NOTHING.match(item):
                    yield item
            continue
        for sentence in _statements(passage):
            if todo := _todo_in(sentence):
                yield todo


def _todo_in(sentence: str) -> str | None:
    if label := patterns.TODO_LABEL.match(sentence):
        todo = sentence[label.end() :]
        return None if patterns.NOTHING.match(todo) else todo
    if sentence.startswith(_UNTICKED_BOX):
        return sentence.removeprefix(_UNTICKED_BOX)
    if patterns.TODO.search(sentence) and not patterns.INTENT.match(sentence):
        return sentence
    return None


def claims_of_completion(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield the sentences that say that some work is done."""
    for passage in passages:
        if patterns.TODO_LIST.match(passage.lead.text):
            continue
        for sentence in _statements(passage):
            if patterns.CLAIMS_DONE.search(sentence) and not patterns.NOT_YET.search(sentence):
                yield sentence


def open_questions(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield the questions that the reply itself labels as open."""
    for passage in passages:
        if patterns.QUESTION_LIST.match(passage.lead.text):
            yield from _top_items(passage)
            continue
        for sentence in sentences(passage.lead.text):
            if label := patterns.QUESTION_LABEL.match(sentence):
                yield sentence[label.end() :]


def closing_questions(passages: Sequence[Passage]) -> Iterator[str]:
    """Yield what the reply ends by asking or offering."""
    for passage in passages[-_CLOSING_PASSAGES:]:
        for sentence in sentences_of(passage.lines):
            if _wants_an_answer(sentence):
                yield patterns.QUESTION_LABEL.sub("", sentence)


def _wants_an_answer(sentence: str) -> bool:
    if is_question(sentence) or patterns.OFFER.match(sentence):
        return not patterns.COURTESY.search(sentence)
    return False


def _top_items(passage: Passage) -> list[str]:
    """List a passage's items, without the nested ones."""
    least_indent = min((item.indent for item in passage.items), default=0)
    top_items = [item for item in passage.items if item.indent == least_indent]
    return [item.text.removeprefix(_UNTICKED_BOX) for item in top_items]


def _statements(passage: Passage) -> Iterator[str]:
    """Yield the sentences that neither ask nor introduce something."""
    for sentence in sentences_of(passage.lines):
        if not is_question(sentence) and not sentence.endswith(":"):
            yield sentence


def _last_sentence(line: Line) -> str:
    return sentences(line.text)[-1]
