"""Read the few English forms in which one statement surely replaces another.

The two must have the same words in the same order, apart from a value or a denial. A slot is the
place of that value: "30" in "The API timeout is 30 seconds". The patterns here match words that
are joined by single spaces.
"""

import re
from typing import NamedTuple

from teamlore.common.tokens import STOP_WORDS
from teamlore.memories.words import Edit, Words, edit_between, is_number

# After one of these verbs, the subject has one value at a time.
_ONE_VALUE_VERB = re.compile(
    r" (?:is|equals|defaults? to|(?:is|are) (?:set|limited|capped|pinned) (?:to|at)"
    r"|(?:expires?|times? out) after)(?: [$€£])?$"
)
# After these it may have several, as a gateway listens on several ports.
_VALUE_VERB = re.compile(r" (?:is|are|defaults? to|(?:(?:is|are) \w+|\w+s) (?:by|on|in|at|to))$")
_CHOICE_VERB = re.compile(r"(?:^| )(?:uses?|chose|prefers?)$")
_PURPOSE_WORDS = ("for", "as")
_SWITCH_POSITIONS = [{"enabled", "disabled"}, {"on", "off"}, {"true", "false"}]
_MAX_VALUE_WORDS = 3

# After a conjunction or a relative pronoun, a clause picks out a case, and states nothing:
# "Retry if the status is 429" leaves room for 503.
_OPENS_A_CASE = frozenset(
    "if when whenever unless until once while where wherever whether whose which who that "
    "because since after before as case provided assuming suppose given".split()
)
# "Some jobs are retried" leaves room for "Some jobs are not retried".
_LEAVES_ROOM = frozenset(
    "some sometimes often many few several one another also too either or example ?".split()
)
_CLAUSE_ENDS = (".", ":", ";", "!")
_AUXILIARIES = ("is", "are", "must", "should", "can", "will")

# "raised API timeout from 30 to 60 seconds"
_REPORTED_CHANGE = re.compile(
    r"(?:changed|raised|lowered|increased|decreased|reduced|bumped) "
    r"(?P<subject>.+?)(?: from (?P<former>\S+))? to (?P<value>.+)",
    re.DOTALL,
)
# "instead of npm", ", not npm"
_FORMER_VALUE = re.compile(
    r" (?:(?:, )?(?:instead of|rather than)|, not) (?P<former>\S+(?: \S+){0,2}?)(?=$| for | as )"
)


class Present(NamedTuple):
    """What a statement says is so now, and the value that it says this replaces, if any."""

    words: Words
    former_value: Words


def present_of(words: Words) -> Present:
    text = " ".join(word for word in words if word != "now")
    former = ""
    if change := _REPORTED_CHANGE.fullmatch(text):
        text = f"{change['subject']} is {change['value']}"
        former = change["former"] or ""
    elif mention := _FORMER_VALUE.search(text):
        text = text[: mention.start()] + text[mention.end() :]
        former = mention["former"]
    return Present(tuple(text.split()), tuple(former.split()))


def surely_changes_value(old: Present, new: Present) -> bool:
    """Say whether the new statement gives the old one's subject a value that excludes the old."""
    edit = edit_between(old.words, new.words)
    if not edit.old or not edit.new:
        return False
    if new.former_value:
        is_short = len(edit.new) <= _MAX_VALUE_WORDS
        return new.former_value == edit.old and is_short and _is_plain(edit.before, edit.after)
    if len(edit.old) > 1 or len(edit.new) > 1:
        return False

    before = " ".join(edit.before)
    verb = _ONE_VALUE_VERB.search(before)
    if verb is None:
        return False
    subject = tuple(before[: verb.start()].split())
    if not _names_something(subject) or not _is_plain(subject, edit.after):
        return False
    if is_number(edit.old[0]) and is_number(edit.new[0]):
        return True
    return {edit.old[0], edit.new[0]} in _SWITCH_POSITIONS


def is_in_a_slot(edit: Edit) -> bool:
    """Say whether the statements differ only in a value, though both values may hold."""
    if not edit.old or not edit.new or max(len(edit.old), len(edit.new)) > _MAX_VALUE_WORDS:
        return False
    return is_choice_for_a_purpose(edit) or bool(_VALUE_VERB.search(" ".join(edit.before)))


def is_choice_for_a_purpose(edit: Edit) -> bool:
    """Recognise "Use npm for installs" beside "Use pnpm for installs"."""
    has_purpose = bool(edit.after) and edit.after[0] in _PURPOSE_WORDS
    return has_purpose and bool(_CHOICE_VERB.search(" ".join(edit.before)))


def denied_by(words: Words) -> Words | None:
    """Return the statement that this one plainly denies: "squash" for "never squash"."""
    for position, word in enumerate(words):
        before = words[:position]
        after = words[position + 1 :]
        previous = before[-1] if before else ""
        if word == "never":
            affirmed = before + after
        elif word == "longer" and previous == "no":
            affirmed = before[:-1] + after
        elif word != "not" or not after or after[0] in ("only", "always", "just"):
            continue
        elif previous in _AUXILIARIES:
            affirmed = before + after
        elif previous == "do":
            affirmed = before[:-1] + after
        elif previous == "does":
            affirmed = (*before[:-1], _third_person(after[0]), *after[1:])
        else:
            continue
        return affirmed if _is_plain(before, after) and _names_something(affirmed) else None
    return None


def _third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    if verb.endswith(("s", "x", "ch", "sh", "o")):
        return verb + "es"
    return verb + "s"


def _is_plain(before: Words, after: Words) -> bool:
    """Say whether the place between these words is in a main clause that leaves no room."""
    if not _LEAVES_ROOM.isdisjoint(before + after):
        return False
    for word in reversed(before):
        if word in _CLAUSE_ENDS:
            break
        if word in _OPENS_A_CASE:
            return False
    return True


def _names_something(words: Words) -> bool:
    """Say whether there is more than a word like "it" or "there"."""
    return any(word not in STOP_WORDS for word in words)
