"""Read an assistant's reply: its gist, and the decisions, causes, to-dos and questions in it."""

from collections.abc import Iterator, Sequence

from teamlore.checkpoints.rules.prose import Line, Passage, is_question, phrase, sentences
from teamlore.common.text import shorten

_FILLER = phrase(
    r"(?:(?:good|great|excellent|fair|nice)(?: \w+)?|perfect|sure|ok(?:ay)?|got it|understood|yes"
    r"|thanks?(?: you)?|(?:that )?makes sense|you're (?:absolutely )?right|i see|found it"
    r"|(?:the|there's the) (?:issue|problem)(?: is clear)?(?: now)?"
    r"|(?:now )?i (?:now )?(?:have|understand|see) .{0,50}(?:picture|understanding|structure))"
    r"[.!]*$|let me know\b|feel free\b"
)
_INTENT = phrase(
    r"(?:(?:now|next|first|then|so),? )?(?:let me(?! know)|let's|i'll|i will|i'm going to|i need to"
    r"|i'm (?:now )?\w+ing)\b"
)
_STANDS_BY = phrase(r"\b(?:wait|leave|hold|stop here|once you|when you|if you|from now on|in mind)")
_DECISION = phrase(
    r"^(?:design )?decision\b[^:]{0,20}: \w"
    r"|\b(?:i|we)(?:'ve| have)? (?:decided|chose|chosen|opted|settled on|went with|picked|agreed)\b"
    r"|\b(?:i'll|we'll|we will|let's|i'm) (?:go|going|stick|sticking) with\b"
    r"|\bi (?:dis)?agree with\b|\bwe (?:don't|do not) need to\b"
    r"|\b(?:i|we)(?:'ll|'ve| will)? (?:us|kept|keep|pass|switch|mov|stor)\w*\b.{3,120}"
    r"\b(?:instead of|rather than|because)\b|\b(?:instead of|rather than)\b.{3,120}, (?:i|we)\b"
)
_APPROACH = phrase(r"\b(?:approach|plan|solution|design|fix) (?:is|will be|would be):$")
_DECISION_LIST = phrase(r"(?:key |design |technical )?decisions?(?: made)?:?$")
_FINDING = phrase(
    r"\broot cause\b.{0,30}(?: is | was |: )|\b(?:is|was|were|are) caused by\b"
    r"|^(?:so,? |what )?the (?:real |actual |underlying )?(?:issue|problem|bug|cause|culprit)"
    r"(?: here)?(?: is| was|:)(?! clear| fixed| resolved| now\b)"
    r"|^the fix (?:is|was|would be) to\b"
)
_TODO_WORDS = (
    r"(?:(?:recommended|suggested|natural|possible|optional) )?(?:next steps?|next up|next|to-?dos?"
    r"|follow-?ups?|remaining(?: work| tasks| items| steps| issues)?|still (?:to do|open|needed)"
    r"|left to do|what's (?:left|next)|what remains|not (?:yet )?done(?: yet)?"
    r"|outstanding(?: \w+)?)"
)
_TODO_LIST = phrase(rf"{_TODO_WORDS}(?: \([^)]*\)| (?:for|if) [^:]{{1,30}}| are)?:?$")
_TODO_LABEL = phrase(rf"{_TODO_WORDS}(?: ?:| is(?: to)?| would be(?: to)?) (?=\S)")
_TODO = phrase(
    r"\bstill (?:needs?|have|has) to\b|\bstill needs\b|\b(?:is|are) still (?:missing|to do|open)\b"
    r"|\b(?:i|we) (?:haven't|have not|didn't|did not|couldn't|could not|wasn't able to)(?: yet)? "
    r"(?:run|test|add|updat|implement|verif|writ|wir|migrat|deploy|push|finish|get |fix|figure)"
    r"|\bnot yet (?:implemented|tested|wired|done|covered|merged)\b|\bremains? to be\b"
    r"|\byou(?:'ll| will) (?:also |still )?need to\b|\bblocked (?:on|by)\b"
)
_OFFER = phrase(r"if you(?:'d| would)? (?:want|like)\b.{0,40}\bi can\b")
_QUESTION_LIST = phrase(r"(?:open |unresolved |remaining )?questions?(?: for you)?:?$")
_QUESTION_LABEL = phrase(r"open questions?: ")
_COURTESY = phrase(r"\banything else\b|how can i help|what would you like (?:me )?to (?:do|work)")
_REFERS_TO_OPTIONS = phrase(r"^which\b|\b(?:these|those|either|options?)\b")
_NOTHING = phrase(r"(?:none|nothing|n/a)\b")
_CLAIMS_DONE = phrase(
    r"\b(?:done|added|updated|fixed|implemented|wrote|written|created|removed|finished|completed"
    r"|committed|migrated|merged|pushed|deployed|ran|pass(?:es|ed)?)\b"
)
_NEGATED = phrase(r"\b(?:not|never|yet|still|once|after|if|when|until)\b|n't\b")


def announcement(lines: Sequence[Line]) -> str | None:
    """What the assistant says it is about to do, if the reply ends with that."""
    if not lines or lines[-1].kind != "text":
        return None
    last = sentences(lines[-1].text)[-1]
    return last.rstrip(":") if _INTENT.match(last) and not _STANDS_BY.search(last) else None


def gist(passages: Sequence[Passage]) -> list[str]:
    """What the reply reports, without pleasantries, questions or announcements."""
    reported = []
    for passage in passages:
        lead = [
            sentence
            for sentence in sentences(passage.lead.text)
            if not (_FILLER.match(sentence) or _INTENT.match(sentence) or is_question(sentence))
        ]
        if passage.items:
            text = Passage(Line("text", " ".join(lead)), passage.items).joined().lstrip(": ")
        else:
            # What a trailing colon led to was code, which is gone.
            text = " ".join(lead[:-1] if lead and lead[-1].endswith(":") else lead)
            if not text and lead and _CLAIMS_DONE.search(lead[-1]):
                text = lead[-1].rstrip(":") + "."
        if text:
            reported.append(text)
    return reported


def decisions(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        if passage.items and _DECISION_LIST.match(passage.lead.text):
            yield from _top_items(passage)
            continue
        if passage.items and _APPROACH.search(passage.lead.text):
            yield Passage(Line("text", sentences(passage.lead.text)[-1]), passage.items).joined()
        yield from (sentence for sentence in _statements(passage) if _DECISION.search(sentence))


def findings(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        for sentence in _statements(passage):
            if _FINDING.search(sentence) and len(sentence.split()) >= 7:
                yield sentence


def todos(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        if passage.items and _TODO_LIST.match(sentences(passage.lead.text)[-1]):
            yield from (item for item in _top_items(passage) if not _NOTHING.match(item))
            continue
        for sentence in _statements(passage):
            if label := _TODO_LABEL.match(sentence):
                if not _NOTHING.match(rest := sentence[label.end() :]):
                    yield rest
            elif sentence.startswith("[ ] "):
                yield sentence[4:]
            elif _TODO.search(sentence):
                yield sentence


def standing_questions(passages: Sequence[Passage]) -> Iterator[str]:
    """Questions that the reply itself labels as open."""
    for passage in passages:
        if _QUESTION_LIST.match(passage.lead.text):
            yield from _top_items(passage)
            continue
        for sentence in sentences(passage.lead.text):
            if label := _QUESTION_LABEL.match(sentence):
                yield sentence[label.end() :]


def closing_questions(passages: Sequence[Passage]) -> Iterator[str]:
    """What the reply ends by asking or offering, with the options that it points to."""
    for index in range(max(len(passages) - 2, 0), len(passages)):
        passage = passages[index]
        for line in (passage.lead, *passage.items):
            for sentence in sentences(line.text):
                asks = is_question(sentence) or _OFFER.match(sentence)
                if asks and not _COURTESY.search(sentence):
                    nearby = passages[max(index - 1, 0) : index + 2]
                    yield _QUESTION_LABEL.sub("", sentence) + _options(sentence, nearby)


def claims_of_completion(passages: Sequence[Passage]) -> Iterator[str]:
    for passage in passages:
        if not _TODO_LIST.match(passage.lead.text):
            for sentence in _statements(passage):
                if _CLAIMS_DONE.search(sentence) and not _NEGATED.search(sentence):
                    yield sentence


def _options(question: str, nearby: Sequence[Passage]) -> str:
    if not _REFERS_TO_OPTIONS.search(question):
        return ""
    options = [item for passage in nearby for item in _top_items(passage) if not is_question(item)]
    return f" Options: {'; '.join(shorten(item, 100) for item in options[:4])}" if options else ""


def _top_items(passage: Passage) -> list[str]:
    outermost = min((item.indent for item in passage.items), default=0)
    return [item.text.removeprefix("[ ] ") for item in passage.items if item.indent == outermost]


def _statements(passage: Passage) -> Iterator[str]:
    for line in (passage.lead, *passage.items):
        for sentence in sentences(line.text):
            if not is_question(sentence) and not sentence.endswith(":"):
                yield sentence
