"""Read an English sentence as "this subject has that value".

"The API timeout is 30 seconds" has the value "30". Its subject is the other words, as sorted,
stemmed terms: ("api", "second", "timeout"). Such a pair of subject and value is a slot.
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


# A word, a path, a version or an address. The lookbehind leaves out a final "." or ":".
_WORD = r"[\w$@/][\w./:@+#%-]*(?<![.:])"
# A word with a capital, a digit, an underscore or a slash.
_NAME = r"(?=[\w$@/.:-]*[A-Z\d_/])" + _WORD
# Up to three names, as in "Amazon Aurora 3", or one plain word.
_VALUE = rf"(?P<value>-?{_NAME}(?: {_NAME}){{0,2}}|{_WORD})"
_PLACED = "(?:hosted|stored|located|based|kept|deployed) (?:on|in|at|to)"
_ATTRIBUTED = "(?:owned|maintained|led|managed|handled) by|written in"
# A pattern for each family of verbs. The verb itself is left out of the subject, but the group
# `subject_words` captures words next to it that belong to the subject, such as "port".
_VERB_PHRASES = {
    # "We raised the limit to"
    Verb.CHANGE: (
        r"\b(?:changed|switched|moved|migrated|raised|lowered|increased|decreased|reduced"
        r"|bumped|upgraded|updated)\b(?P<subject_words>[^.;]{0,80}?) to"
    ),
    # "is owned by"
    Verb.ATTRIBUTE: rf"\b(?:is|are) (?P<subject_words>{_ATTRIBUTED})",
    # "listens on port"
    Verb.PLACE: r"\b(?:runs?|listens?|lives?) (?:on|in|at)(?P<subject_words> port)?",
    # "expires after"
    Verb.EVENT: (
        r"\b(?P<subject_words>runs?|expires?|deploys?|times? out) (?:on|in|at|to|after|every)"
    ),
    # "is set to", "is hosted on"
    Verb.IS: (
        r"\b(?:is|are|defaults? to|equals)(?: (?:set|pinned|limited|capped) (?:at|to))?"
        rf"(?P<subject_words> version| {_PLACED})?"
    ),
    # "uses version"
    Verb.USE: r"\b(?:uses?|chose)(?P<subject_words> version| port)?",
    # "prefers". The group is empty, because `read_slot` expects it in every pattern.
    Verb.PREFER: r"\bprefers?(?P<subject_words>)",
}
# A verb, an optional article and the value. Only the verb ignores case, since capitals mark names.
_VERB_AND_VALUE = {
    verb: re.compile(rf"(?i:{phrase})(?: (?:the|an?))? {_VALUE}")
    for verb, phrase in _VERB_PHRASES.items()
}
# These verbs can start a sentence, as in "Use pnpm for installs". "Is 30 seconds" has no subject.
_VERBS_ALLOWED_FIRST = (Verb.CHANGE, Verb.USE, Verb.PREFER)
# These patterns find the value that was replaced. They capture the first of its one to three words.
_FORMER_VALUE_CUE = r"(?:instead of|rather than|(?<=, )not|previously|was|up from|down from)"
_WORD_BEFORE_PURPOSE = rf"(?!for |as ){_WORD}"
_END_OR_PURPOSE = r"(?=[.!]?$| for | as )"
# " instead of npm", ", not npm" or " (was 30)".
_FORMER_AFTER_NEW = (
    rf",? \(?{_FORMER_VALUE_CUE} "
    rf"(?P<after_new>{_WORD})(?: {_WORD_BEFORE_PURPOSE}){{0,2}}"
    rf"\)?{_END_OR_PURPOSE}"
)
# " from npm" in "We switched from npm to pnpm".
_FORMER_BEFORE_NEW = rf" from (?P<before_new>{_WORD})(?: {_WORD}){{0,2}}(?= to )"
_FORMER_VALUE = re.compile(f"{_FORMER_AFTER_NEW}|{_FORMER_BEFORE_NEW}")
# "We also use Redis" leaves room for other values.
_ONE_OF_SEVERAL = re.compile(
    r"\b(?:also|another|too|as well|one of)\b|^(?:an?|one|some) ", re.IGNORECASE
)
# Stop words and signs that change the meaning: "my port" is not "your port".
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
    # Whether a purpose follows, as in "uses Redis for the cache". One purpose has one value.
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
    """Find the stop words that change the meaning, such as "my", "to" and "from"."""
    return {marker.lower() for marker in _MARKER.findall(text)}


def read_slot(sentence: str) -> Slot | None:
    """Read the sentence's subject and value. Return None unless it plainly states one value."""
    if len(sentence) > _MAX_SENTENCE_CHARS:
        return None
    if "?" in sentence:
        return None
    if _ONE_OF_SEVERAL.search(sentence):
        return None

        return None
    sentence, former_value = _cut_former_value(sentence)
    first_verb = _find_first_verb(sentence)
    if first_verb is None:
        return None
    verb, match = first_verb

    head = sentence[: match.start()]
    tail = sentence[match.end() :]
    if verb not in _VERBS_ALLOWED_FIRST and not Statement.of(head).terms:
        return None
    subject_words = match["subject_words"] or ""
    subject_terms = Statement.of(f"{head} {subject_words} {tail}").terms
    if not subject_terms:
        return None
    if Statement.of(sentence).is_negated:
        return None

    subject = set(subject_terms) | markers(f"{head} {tail}")
    # `_NAME` does not match the minus sign of a value such as "-1".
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
    former_value = match["after_new"] or match["before_new"]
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
