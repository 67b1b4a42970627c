"""Read a person's correction: does it say what is true, or only that something is wrong?"""

import re

from teamlore.memories.relation import Statement

_DICTATED = re.compile(
    r"\b(?:it|that|this|(?:the )?memory) (?:should|must) (?:say|read|state)(?: that)?:?\s+", re.I
)
_OPENER = re.compile(
    r"^(?:(?:no|nope|actually|correction|wait|sorry|update)\s*[,:.!—–-]\s*)+", re.I
)
_COMPLAINT = re.compile(
    r"\b(?:wrong|incorrect|outdated|out of date|stale|obsolete|mistaken?|nonsense|untrue|forget"
    r"|(?:is|are|was|['’]s) false|(?:not|n['’]t|no longer) (?:true|right|correct|accurate|the case)"
    r"|(?:fix|delete|remove|update) (?:it|that|this|the memory)|you (?:keep|said|told)"
    r"|stop (?:saying|telling)|falsch|stimmt nicht|faux|fausse|incorrect[oa]|errad[oa]|неверно)\b"
    r"|n['’]t (?:true|right|correct)|错|不对|間違|違い|틀[렸린]|[?？]$",
    re.IGNORECASE,
)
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


def replacement(correction: str, held: str) -> str | None:
    """Text that can stand in place of the memory `held`, if the correction has any."""
    text, is_dictated = correction.strip(), False
    if dictation := _DICTATED.search(text):
        text, is_dictated = text[dictation.end() :].strip("\"'“”"), True
    text = _OPENER.sub("", text)
    while (parts := _CLAUSE_END.split(text, maxsplit=1))[1:] and _COMPLAINT.search(parts[0]):
        text = _OPENER.sub("", parts[1])
    if _COMPLAINT.search(text) or _LEANS_ON_CONTEXT.match(text):
        return None
    old, new = Statement.of(held), Statement.of(text)
    before, after = set(old.terms), set(new.terms)
    is_on_topic = len(before & after) >= max(min(2, len(before) - 1), len(before) / 3, 1)
    says_otherwise = after - before and (before - after or new.tells_of_change)
    # "We don't deploy on Fridays" only denies, and the memory's other details would be lost.
    only_denies = new.is_negated and not old.is_negated and not new.tells_of_change
    is_fit = is_on_topic and says_otherwise and not only_denies
    return text if is_fit or (is_dictated and len(after) >= 2) else None
