"""Read a person's correction: does it say what is true, or only that something is wrong?"""

import re

from teamlore.memories.claims import Claim, Verdict, judge
from teamlore.memories.relation import RelationKind, Statement, relate, replaced

_DICTATED = re.compile(
    r"\b(?:it|that|this|(?:the )?memory) (?:should|must) (?:say|read|state)(?: that)?:?\s+", re.I
)
_OPENER = re.compile(
    r"^(?:(?:no|nope|actually|correction|wait|sorry|update)\s*[,:.!—–-]\s*)+", re.I
)
_COMPLAINT = re.compile(
    r"\b(?:wrong|incorrect|outdated|out of date|mistaken?|nonsense|untrue|garbage|rubbish"
    r"|misleading|bogus|forget (?:it|that|this)|(?:is|are|['’]s) (?:stale|obsolete|bad|off base)"
    r"|(?:is|are|was|['’]s) false|(?:not|n['’]t|no longer) (?:true|right|correct|accurate|the case)"
    r"|(?:fix|delete|remove|update) (?:it|that|this|the memory)|you (?:keep|said|told)"
    r"|stop (?:saying|telling)|falsch|stimmt nicht|faux|fausse|incorrect[oa]|errad[oa]|неверно)\b"
    r"|n['’]t (?:true|right|correct)|错|不对|間違|違い|틀[렸린]|[?？]$",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r",\s*not\b|\b(?:instead of|rather than)\b")
_MOST_TERMS_LOST = 2
_CLAUSE_END = re.compile(r"(?<=[.!?;:,])\s+|(?<=[。！？；，])|\s+[—–-]\s+")
_LEANS_ON_CONTEXT = re.compile(
    r"(?:it|that|this|they|those)(?:['’]\w+| is| are| was| should)\b", re.I
)
_LIVE_STATE = re.compile(
    r"\b(?:pr|pull request|issue) #?\d+|\b(?:current branch|head commit|worktree is)\b"
    r"|\b(?:ci|build|pr|pull request|branch|deploy(?:ment)?)\b.{0,30}"
    r"\b(?:is|are|was|got|been) (?:now |already |not |still )*"
    r"(?:green|red|failing|passing|open|merged|closed|down|running)\b",
    re.IGNORECASE,
)


def is_about_live_state(correction: str) -> bool:
    return bool(_LIVE_STATE.search(correction))


def statement_in(correction: str) -> str | None:
    """What is left once an opening complaint is taken off, if it can stand alone."""
    text = correction.strip()
    if dictation := _DICTATED.search(text):
        text = text[dictation.end() :].strip("\"'“”")
    text = _OPENER.sub("", text)
    while (parts := _CLAUSE_END.split(text, maxsplit=1))[1:] and _COMPLAINT.search(parts[0]):
        text = _OPENER.sub("", parts[1])
    is_fit = not (_COMPLAINT.search(text) or _LEANS_ON_CONTEXT.match(text))
    return text if is_fit and len(Statement.of(text).terms) >= 2 else None


def replacement(correction: str, held: str) -> str | None:
    """Text that can stand in place of the memory `held`: dictated, or `held` with a new value."""
    if (text := statement_in(correction)) is None or _DICTATED.search(correction):
        return text
    old, new = Statement.of(held), Statement.of(text)
    before, after = set(old.terms), set(new.terms)
    if len(before - after) > _MOST_TERMS_LOST or not after - before:
        return None
    contrast = _CONTRAST.search(text)
    rejected = Statement.of(text[contrast.end() :]).terms[:1] if contrast else ()
    names_both = before.intersection(rejected) and relate(old, new).kind is RelationKind.SUPERSEDES
    swap = replaced(old, new)
    is_like_for_like = (
        swap
        and swap.at > 0
        and old.negations == new.negations
        and bool(old.numbers) == bool(new.numbers)
        and held[1:].islower() >= text[1:].islower()
    )
    is_new_value = judge(Claim(held), Claim(text)) is Verdict.REPLACES
    return text if names_both or is_like_for_like or is_new_value else None
