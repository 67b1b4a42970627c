"""Read an English sentence as "this subject has that value".

"The API timeout is 30 seconds" has the subject (api, second, timeout) and the value "30".
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from teamlore.memories.relation import Statement

_MAX_SENTENCE_CHARS = 300


class Verb(StrEnum):
    """A family of verbs that give a subject a value. Stored claim keys depend on these names."""

    CHANGE = "change"
    ATTRIBUTE = "attribute"
    PLACE = "place"
    EVENT = "event"
    IS = "is"
    USE = "use"
    PREFER = "prefer"


# A word, a path, a version or an address, without the punctuation that follows it.
_WORD = r"[\w$@/][\w./:@+#%-]*(?<![.:])"
# A word with a capital, a digit, an underscore or a slash.
_NAME = r"(?=[\w$@/.:-]*[A-Z\d_/])" + _WORD
# Up to three names, as in "Amazon Aurora 3", or one plain word.
_VALUE = rf"(?P<value>-?{_NAME}(?: {_NAME}){{0,2}}|{_WORD})"
_PLACED = "(?:hosted|stored|located|based|kept|deployed) (?:on|in|at|to)"
_ATTRIBUTED = "(?:owned|maintained|led|managed|handled) by|written in"
# The verbs of one family mean the same. Words that add a meaning are `kept` in the subject.
_VERB_PHRASES = {
    # "We raised the limit to"
    Verb.CHANGE: (
        r"\b(?:changed|switched|moved|migrated|raised|lowered|increased|decreased|reduced"
        r"|bumped|upgraded|updated)\b(?P<kept>[^.;]{0,80}?) to"
    ),
    # "is owned by"
    Verb.ATTRIBUTE: rf"\b(?:is|are) (?P<kept>{_ATTRIBUTED})",
    # "listens on port"
    Verb.PLACE: r"\b(?:runs?|listens?|lives?) (?:on|in|at)(?P<kept> port)?",
    # "expires after"
    Verb.EVENT: r"\b(?P<kept>runs?|expires?|deploys?|times? out) (?:on|in|at|to|after|every)",
    # "is set to", "is hosted on"
    Verb.IS: (
        r"\b(?:is|are|defaults? to|equals)(?: (?:set|pinned|limited|capped) (?:at|to))?"
        rf"(?P<kept> version| {_PLACED})?"
    ),
    Verb.USE: r"\b(?:uses?|chose)(?P<kept> version| port)?",
    Verb.PREFER: r"\bprefers?(?P<kept>)",
}
_VERB_AND_VALUE = {
    verb: re.compile(rf"(?i:{phrase})(?: (?:the|an?))? {_VALUE}")
    for verb, phrase in _VERB_PHRASES.items()
}
# "Use pnpm for installs" says enough with nothing before its verb. "Is 30 seconds" does not.
_VERBS_THAT_MAY_OPEN = (Verb.CHANGE, Verb.USE, Verb.PREFER)
# The value that was given up: "pnpm instead of npm" (`last`), or "from npm to pnpm" (`first`).
_FORMER_VALUE = re.compile(
    r",? \(?(?:instead of|rather than|(?<=, )not|previously|was|up from|down from) "
    rf"(?P<last>{_WORD})(?: (?!for |as ){_WORD}){{0,2}}\)?(?=[.!]?$| for | as )"
    rf"| from (?P<first>{_WORD})(?: {_WORD}){{0,2}}(?= to )"
)
# "We also use Redis" leaves room for other values.
_ONE_OF_SEVERAL = re.compile(
    r"\b(?:also|another|too|as well|one of)\b|^(?:an?|one|some) ", re.IGNORECASE
)
_MARKER = re.compile(
    r"\b(?:my|your|his|her|their|he|she|they|to|from|without)\b|[<>]", re.IGNORECASE
)


@dataclass(frozen=True)
class Slot:
    """A subject, and the value that a sentence gives it."""

    verb: Verb
    # Sorted terms, so that the order of the words does not matter.
    subject: tuple[str, ...]
    value: str
    # Whether the value looks like a name, such as "Redis", and not like a quality, such as "slow".
    is_name: bool
    # "… for the cache" makes a use exclusive.
    has_purpose: bool
    former_value: str | None

    @property
    def is_number(self) -> bool:
        """Whether the value is like 30, -1, $5 or v2."""
        return self.value.lstrip("-$v")[:1].isdigit()

    @property
    def first_word_of_value(self) -> str:
        return self.value.split()[0]


def markers(text: str) -> set[str]:
    """Find the words that are too slight to be terms, and yet say whose, or which way."""
    return {marker.lower() for marker in _MARKER.findall(text)}


def read_slot(sentence: str) -> Slot | None:
    """Read the sentence's subject and value. Return None unless it plainly states one value."""
    if len(sentence) > _MAX_SENTENCE_CHARS or "?" in sentence or _ONE_OF_SEVERAL.search(sentence):
        return None
    sentence, former_value = _cut_former_value(sentence)
    first_verb = _find_first_verb(sentence)
    if first_verb is None:
        return None
    verb, match = first_verb

    head = sentence[: match.start()]
    tail = sentence[match.end() :]
    if verb not in _VERBS_THAT_MAY_OPEN and not Statement.of(head).terms:
        return None
    kept_words = match["kept"] or ""
    subject_terms = Statement.of(f"{head} {kept_words} {tail}").terms
    if not subject_terms or Statement.of(sentence).is_negated:
        return None

    subject = set(subject_terms) | markers(f"{head} {tail}")
    first_word = match["value"].split()[0].lstrip("-")
    return Slot(
        verb=verb,
        subject=tuple(sorted(subject)),
        value=match["value"].casefold(),
        is_name=bool(re.fullmatch(_NAME, first_word)),
        has_purpose=tail.startswith((" for ", " as ")),
        former_value=former_value,
    )


def _cut_former_value(sentence: str) -> tuple[str, str | None]:
    """Return the sentence without its mention of an earlier value, and that value."""
    match = _FORMER_VALUE.search(sentence)
    if match is None:
        return sentence, None
    former_value = match["last"] or match["first"]
    return sentence[: match.start()] + sentence[match.end() :], former_value.casefold()


def _find_first_verb(sentence: str) -> tuple[Verb, re.Match[str]] | None:
    matches = {}
    for verb, pattern in _VERB_AND_VALUE.items():
        if match := pattern.search(sentence):
            matches[verb] = match
    if not matches:
        return None
    first_verb = min(matches, key=lambda verb: matches[verb].start())
    return first_verb, matches[first_verb]
