"""With no model, tell when separate conversations state the same lesson."""

from teamlore.db.database import Tx
from teamlore.lessons import store
from teamlore.lessons.filtering import Kept
from teamlore.lessons.known import Known, Standing
from teamlore.lessons.likeness import Likeness
from teamlore.memories.keys import fingerprint
from teamlore.memories.relation import Statement
from teamlore.review.models import Proposal

# Two paragraphs that are less alike than this often share only their subject.
_SAME_LESSON = 0.75
# Both paragraphs must score this much, or else they may agree on something that does not last.
_MIN_SCORE_FOR_USE = 0.4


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
    # A text that is word for word the same was copied, as a saved prompt or a plan is.
    is_copy = fingerprint(paragraph.text) == proposal.fingerprint
    if not is_copy and min(proposal.confidence, paragraph.score) >= _MIN_SCORE_FOR_USE:
        store.put_in_use(tx, proposal, "Separate conversations agree on it.")
    return True


def may_differ(first: str, second: str) -> bool:
    """Say whether only one of two texts on a subject denies something, or tells of a change."""
    one = Statement.of(first)
    other = Statement.of(second)
    return one.is_negated != other.is_negated or other.tells_of_change > one.tells_of_change
