"""Read what a person typed: the request, and any rule, correction, decision or to-do in it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints.rules.prose import Line, is_question, phrase, sentences_of
from teamlore.common.facts import is_agent_setting
from teamlore.common.text import one_line

_APPROVAL = phrase(
    r"(?:(?:yes|yeah|yep|y|ok|okay|sure|please|go ahead|go for it|do it|do that|proceed|continue"
    r"|go on|keep going|sounds good|lgtm|both|(?:option )?[1-4a-c])\b[\s,.!]*)+$"
)
_PLEASANTRY = phrase(
    r"(?:(?:thanks?|thank you|thx|great|perfect|nice|cool|awesome|good|hi|hello|hey|bye|ok|okay"
    r"|that's (?:all|it)|that works|looks good|for (?:now|today))\b[\s,.!]*)+$"
)
_CHORE = phrase(r"(?:(?:ok|now|please|let's|and)\b[ ,]*)*(?:git )?(?:commit|push|pull|rebase)\b")

_OPENER = phrase(r"(?:(?:also|and|but|oh|ok|okay|so|btw|please|good|great|thanks|yes)\b[ ,:.!-]*)*")
_LABEL = phrase(
    r"(?:remember(?: that|:|,)|(?:from now on|going forward|in (?:the )?future|as a rule"
    r"|for future reference|for the record)[,:]?|(?:house |team |our )?(?:rule|convention|policy):"
    r"|(?:one more |a )?(?:thing|rule) to remember:) +"
)
_PLACE = r"in (?:this|our) (?:repo|repository|project|codebase|team|service)"
# "We never call it" is more often a bug report than a rule. "We never force-push" is a rule.
_HABIT = r"(?:use|prefer|commit|push|force|merge|deploy|squash|rebase|release|require|pin|write)\b"
_RULE = phrase(
    r"(?:(?:we|you) (?:should|must) |important: )?(?:always|never|don't ever|do not ever) "
    r"(?!mind|seen|had|been|heard|thought|got|get\b|knew|\w+[^e\W]ed\b|\w+[^s\W]s\b|the\b|a\b"
    r"|ran\b|did\b)"
    rf"|we (?:always|never) {_HABIT}|{_PLACE},? (?:we|all|every|use|don't|always|never)\b"
    rf"|(?:we (?:use|don't|do not|always|never)|use|don't)\b.+ {_PLACE}\b"
    r"|our (?:rule|convention|policy) is\b|we (?:use|prefer) .{2,60}(?:, not|, never| instead of) "
    r"|[^:]{3,80} (?:must|should) (?:always|never) "
)
_BUG_REPORT = phrase(r"\b(?:that's|which is) (?:the (?:bug|problem|issue)|why|wrong)\b")
_RETRACTION = phrase(
    r"\b(?:(?:scrap|scratch|forget|ignore|disregard) (?:that|what i said)|i changed my mind)\b"
)
_PREFERENCE = phrase(r"i (?:always )?prefer\b")
_REBUKE = phrase(r"(?:no|nope|wrong|actually|that's (?:wrong|not right|incorrect))\b[ ,:.!—–-]+")
_CONTRAST = phrase(r"\S(?:, not|, never| instead of| rather than) (?!sure|yet|really|that|this)\S")
_CORRECTION = phrase(
    r"(?:don't|do not|stop) us(?:e|ing) .{2,80}[,;—–-] ?use |use .{2,60}(?:, not| instead of) "
)
_DECISION = phrase(
    r"decision: |we(?:'ve| have)? (?:decided|chose|chosen|agreed|settled on|standardi[sz]ed on)\b"
    r"|(?:let's|we'll|we will|we're) (?:go with|going with|stick with|use|switch to|keep)\b"
    r".{3,}\b(?:because|since|instead of|rather than)\b"
)
_CHOICE = phrase(r"(?:let's|we'll|we will) (?:go with|stick with|use|switch to)\b|go with\b")
_FLEETING = phrase(
    r"\b(?:for now|right now|today|tonight|this time|just this once|temporarily|for the moment"
    r"|(?:in|for|on) this (?:pr|branch|commit|task|session|conversation|case|one|step)"
    r"|above|below|option \w|(?:first|second|third|last) (?:one|option|approach))\b"
)
# Out of its conversation, "never do that again" means nothing.
_POINTS_AT_CONTEXT = phrase(
    r"^(?:\S+ ){0,3}(?:it|them|these|those|this(?! (?:repo|project|codebase|team|service))"
    r"|(?<!decided )(?<!agreed )(?<!is )that)\b"
)
_TODO = phrase(
    r"(?:to-?do|later|next (?:time|session)|tomorrow|follow-?up)[:,] +(?=\S)"
    r"|(?=we (?:still|also|will|'ll) need to\b|we still have to\b|remind me to\b"
    r"|.{3,80}\b(?:for (?:later|tomorrow)|(?:in|for) (?:the )?next session)\b)"
)
_MACHINE_TEXT = re.compile(r"[{}]|://\S{60}|\w\.\w+:\d+")

# A long prompt is a task's specification or a paste, and its "never"s end with the task.
_LONGEST_CASUAL_PROMPT = 1_500
_MOST_CASUAL_LINES = 5


class Statement(NamedTuple):
    kind: str
    text: str
    # Fit to be proposed as a memory.
    durable: bool


def request_text(message: str, lines: Sequence[Line], limit: int) -> str:
    """The request on one line. A long one keeps its end, where the question usually is."""
    text = " ".join(line.text for line in lines) or one_line(message, limit)
    if len(text) <= limit:
        return text
    tail = text[-(limit // 3) :].partition(" ")[2]
    return f"{one_line(text, limit - len(tail) - 1)} {tail}"


def is_approval(text: str) -> bool:
    return len(text) < 60 and bool(_APPROVAL.match(text))


def asks_nothing(text: str) -> bool:
    if is_agent_setting(text):
        return True
    return len(text) < 60 and bool(_PLEASANTRY.match(text)) and not is_approval(text)


def states_a_goal(text: str) -> bool:
    if is_approval(text) or (len(text) < 60 and _CHORE.match(text)):
        return False
    return len(text.split()) >= 3 or len(text.encode()) >= 24


def statements(message: str, lines: Sequence[Line]) -> Iterator[Statement]:
    casual = len(message) <= _LONGEST_CASUAL_PROMPT
    after_rebuke = False
    for sentence in sentences_of(lines):
        body = _after(_OPENER, sentence)
        rebuked = after_rebuke or bool(_REBUKE.match(body))
        body = _after(_REBUKE, body)
        after_rebuke = rebuked and not body
        labelled = bool(_LABEL.match(body))
        body = _after(_LABEL, body)
        if is_question(body) or body.endswith(":") or not 3 <= len(body.split()) <= 60:
            continue
        kind = _kind(body, labelled=labelled, rebuked=rebuked)
        if kind and (casual or labelled or kind == "decision"):
            stands_alone = not (
                _FLEETING.search(body)
                or _POINTS_AT_CONTEXT.match(body)
                or _MACHINE_TEXT.search(body)
            )
            yield Statement(kind, body, durable=stands_alone and kind != "choice")


def retracts(text: str) -> bool:
    """Whether the person takes back what they said last."""
    return bool(_RETRACTION.search(text[:120]))


def todos(lines: Sequence[Line]) -> Iterator[str]:
    # A to-do among many lines is part of something pasted.
    for sentence in sentences_of(lines if len(lines) <= _MOST_CASUAL_LINES else []):
        body = _after(_OPENER, sentence)
        if (label := _TODO.match(body)) and not is_question(body):
            yield body[label.end() :]


def _kind(body: str, *, labelled: bool, rebuked: bool) -> str | None:
    if _BUG_REPORT.search(body):
        return None
    if _DECISION.match(body):
        return "decision"
    if rebuked and (_CONTRAST.search(body) or _RULE.match(body) or _CORRECTION.match(body)):
        return "correction"
    if labelled or _RULE.match(body):
        return "rule"
    if _PREFERENCE.match(body):
        return "preference"
    if _CORRECTION.match(body) or _CHOICE.match(body):
        return "choice"
    return None


def _after(prefix: re.Pattern[str], text: str) -> str:
    found = prefix.match(text)
    return text[found.end() :] if found else text
