"""With no model, tell when separate conversations state the same lesson."""

from teamlore.checkpoints.rules import prose
from teamlore.common.lessons import LessonKind
from teamlore.db.database import Tx
from teamlore.lessons import store
from teamlore.lessons.filtering import CONTEXT_OPENER, Kept
from teamlore.lessons.known import Known, Standing
from teamlore.lessons.likeness import Likeness, terms_of
from teamlore.lessons.paragraphs import Voice
from teamlore.memories import claims
from teamlore.memories.claims import Claim, Verdict
from teamlore.memories.keys import fingerprint
from teamlore.memories.relation import Statement
from teamlore.review.models import Proposal

# Two paragraphs that are less alike than this often share only their subject.
_SAME_LESSON = 0.75
# What a person says twice is a rule if it is short, has a subject, and says how to do things.
_MAX_DIRECTION_CHARS = 200
_MIN_SHARED_TERMS = 3
_DIRECTION = prose.phrase(
    r"\b(?:always|never|should|must|don't|do not|avoid|stop|prefer|rather|instead|use|make sure)\b"
)
# Examples: "The bot left this comment:", "The docs say that", "Is it right?"
_CREDITS_ANOTHER = prose.phrase(
    r"\b(?:reviewers?|review comments?|this (?:comment|feedback|review)|says?|said|wrote|suggest\w*"
    r"|claims?|according to|is (?:it|this|that) (?:right|true|correct|valid))\b"
)
# In a paragraph's first sentence, these point to something that was said before it.
_POINTS_BACK = prose.phrase(r"\b(?:it|this|these|those|they|them)\b")
# Anything else must score this much both times, or else it may be something that does not last.
_MIN_SCORE_FOR_USE = 0.5
_AGREED_CONFIDENCE = 0.75


def count(tx: Tx, entry: Known, paragraph: Kept, likeness: Likeness) -> bool:
    """Count a paragraph for a known lesson if it says the same, and say whether it does."""
    if entry.proposal_id is None or entry.standing == Standing.REJECTED:
        return False
    if may_differ(entry.text, paragraph.text):
        return False
    if likeness.to_nearest(paragraph.text, [entry.text]) < _SAME_LESSON:
        return False
    proposal = tx.get_one(Proposal, entry.proposal_id)
    if proposal.session_id == paragraph.turn.session_id:
        return False
    if entry.is_echoed_by(paragraph):
        return True

    store.add_sightings(tx, proposal, [paragraph.turn])
    if _is_safe_to_use(proposal, paragraph):
        proposal.confidence = max(proposal.confidence, _AGREED_CONFIDENCE)
        proposal.stability = max(proposal.stability, _AGREED_CONFIDENCE)
        store.put_in_use(tx, proposal, "Separate conversations agree on it.")
    return True


def _is_safe_to_use(proposal: Proposal, repeat: Kept) -> bool:
    """Say whether what two conversations agree on is likely to last, and to make sense alone."""
    if repeat.voice == Voice.PERSON or proposal.category == LessonKind.CONVENTION:
        if repeat.voice != Voice.PERSON or not _is_direction(repeat.text):
            return False
        shared_terms = terms_of(repeat.text) & terms_of(proposal.content)
        return len(shared_terms) >= _MIN_SHARED_TERMS and _is_direction(proposal.content)
    # A person may well say the same words twice. Anywhere else they were copied.
    if fingerprint(repeat.text) == proposal.fingerprint:
        return False
    if _POINTS_BACK.search(prose.sentences(proposal.content)[0]):
        return False
    return min(proposal.confidence, repeat.score) >= _MIN_SCORE_FOR_USE


def _is_direction(text: str) -> bool:
    own_words, _, _ = text.partition(f" {CONTEXT_OPENER}")
    if len(own_words) > _MAX_DIRECTION_CHARS or _CREDITS_ANOTHER.search(own_words):
        return False
    return bool(_DIRECTION.search(own_words))


def may_differ(first: str, second: str) -> bool:
    """Say whether two texts on one subject may say different things about it."""
    # This sees a small difference in any language, such as one added word.
    if claims.judge(Claim(first), Claim(second)) in (Verdict.REPLACES, Verdict.MAY_CONTRADICT):
        return True
    one = Statement.of(first)
    other = Statement.of(second)
    return one.is_negated != other.is_negated or other.tells_of_change > one.tells_of_change
