"""Read a person's correction: does it say what is true, or only that something is wrong?"""

import re

from teamlore.memories.claims import Claim, Verdict, judge
from teamlore.memories.relation import RelationKind, Statement, find_swap, relate

# "It should say: …"
_DICTATION = re.compile(
    r"\b(?:it|that|this|(?:the )?memory) (?:should|must) (?:say|read|state)(?: that)?:?\s+",
    re.IGNORECASE,
)
# "No, wait: …"
_OPENER = re.compile(
    r"^(?:(?:no|nope|actually|correction|wait|sorry|update)\s*[,:.!—–-]\s*)+", re.IGNORECASE
)
# "That's wrong", "you keep saying", or a question.
_COMPLAINT = re.compile(
    r"\b(?:wrong|incorrect|outdated|out of date|mistaken?|nonsense|untrue|garbage|rubbish"
    r"|misleading|bogus|forget (?:it|that|this)|(?:is|are|['’]s) (?:stale|obsolete|bad|off base)"
    r"|(?:is|are|was|['’]s) false|(?:not|n['’]t|no longer) (?:true|right|correct|accurate|the case)"
    r"|(?:fix|delete|remove|update) (?:it|that|this|the memory)|you (?:keep|said|told)"
    r"|stop (?:saying|telling)|falsch|stimmt nicht|faux|fausse|incorrect[oa]|errad[oa]|неверно)\b"
    r"|n['’]t (?:true|right|correct)|错|不对|間違|違い|틀[렸린]|[?？]$",
    re.IGNORECASE,
)
# "pnpm, not npm"
_CONTRAST = re.compile(r",\s*not\b|\b(?:instead of|rather than)\b")
# The gap between two clauses: after punctuation, or a dash between spaces.
_CLAUSE_END = re.compile(r"(?<=[.!?;:,])\s+|(?<=[。！？；，])|(?<!\s)\s++[—–-]\s+")
# "It should be 60" does not say what "it" is.
_STARTS_WITH_PRONOUN = re.compile(
    r"(?:it|that|this|they|those)(?:['’]\w+| is| are| was| should)\b", re.IGNORECASE
)
# "PR #12", "the build is red"
_LIVE_STATE = re.compile(
    r"\b(?:pr|pull request|issue) #?\d+|\b(?:current branch|head commit|worktree is)\b"
    r"|\b(?:ci|build|pr|pull request|branch|deploy(?:ment)?)\b.{0,30}"
    r"\b(?:is|are|was|got|been) (?:now |already |not |still )*"
    r"(?:green|red|failing|passing|open|merged|closed|down|running)\b",
    re.IGNORECASE,
)
_QUOTES = "\"'“”"
_MIN_TERMS_IN_STATEMENT = 2
# A correction that drops more of a memory's terms than this cannot replace the whole memory.
_MAX_TERMS_LOST = 2


def is_about_live_state(correction: str) -> bool:
    """Say whether the correction is about temporary state, such as a build's result."""
    return bool(_LIVE_STATE.search(correction))


def statement_in(correction: str) -> str | None:
    """Return what the correction says is true, if that can stand alone."""
    text = correction.strip()
    if dictation := _DICTATION.search(text):
        text = text[dictation.end() :].strip(_QUOTES)
    text = _without_opening_complaints(text)
    if _COMPLAINT.search(text) or _STARTS_WITH_PRONOUN.match(text):
        return None
    if len(Statement.of(text).terms) < _MIN_TERMS_IN_STATEMENT:
        return None
    return text


def _without_opening_complaints(text: str) -> str:
    """Strip openings such as "No, that's wrong." from the start of a text."""
    while True:
        text = _OPENER.sub("", text)
        clause_end = _CLAUSE_END.search(text)
        if clause_end is None or not _COMPLAINT.search(text[: clause_end.start()]):
            return text
        text = text[clause_end.end() :]


def replacement(correction: str, old_text: str) -> str | None:
    """Return the text that should replace a memory's, or None if the correction gives none.

    The correction must dictate the text ("It should say: …"), or restate it with a new value.
    """
    new_text = statement_in(correction)
    if new_text is None:
        return None
    if _DICTATION.search(correction):
        return new_text

    old_terms = set(Statement.of(old_text).terms)
    new_terms = set(Statement.of(new_text).terms)
    if len(old_terms - new_terms) > _MAX_TERMS_LOST:
        return None
    if new_terms.issubset(old_terms):
        return None
    gives_a_new_value = (
        _names_the_old_value(old_text, new_text)
        or _swaps_like_for_like(old_text, new_text)
        or judge(Claim(old_text), Claim(new_text)) is Verdict.REPLACES
    )
    return new_text if gives_a_new_value else None


def _names_the_old_value(old_text: str, new_text: str) -> bool:
    """Recognise "We use pnpm, not npm" against "We use npm for installs"."""
    contrast = _CONTRAST.search(new_text)
    if contrast is None:
        return False
    old = Statement.of(old_text)
    rejected_terms = Statement.of(new_text[contrast.end() :]).terms
    if not rejected_terms or rejected_terms[0] not in old.terms:
        return False
    return relate(old, Statement.of(new_text)).kind is RelationKind.SUPERSEDES


def _swaps_like_for_like(old_text: str, new_text: str) -> bool:
    """Recognise a number put in place of a number, or a name in place of a name."""
    old = Statement.of(old_text)
    new = Statement.of(new_text)
    swap = find_swap(old, new)
    # A swap at the very start changes the subject, and not its value.
    if swap is None or swap.position == 0:
        return False
    if old.negations != new.negations:
        return False
    if bool(old.numbers) != bool(new.numbers):
        return False
    # An opinion must not replace a name: "The database is junk" for "The database is Postgres".
    loses_its_name = _has_no_name(new_text) and not _has_no_name(old_text)
    return not loses_its_name


def _has_no_name(text: str) -> bool:
    """Say whether the text is in lower case, apart from its first letter."""
    return text[1:].islower()
