"""Keep the paragraphs of a conversation that are worth a closer look."""

from collections.abc import Sequence
from typing import NamedTuple

from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.lessons import ranker
from teamlore.lessons.likeness import Likeness, shared_words
from teamlore.lessons.models import KeptParagraph
from teamlore.lessons.paragraphs import Paragraph, Voice, paragraphs_in
from teamlore.review import risks

# A fixed threshold, so that the cost and the result for a turn do not depend on the history.
MIN_SCORE = 0.06
# A revert tells of an approach that failed, whatever its words.
_SCORE_OF_REVERT = 0.5
CONTEXT_OPENER = "(The agent:"
_CONTEXT_CHARS = 240
# A person's paragraph that is longer than this usually makes sense alone.
_SHORT_CHARS = 250
# How many of the agent's paragraphs before and after a prompt may explain it.
_CONTEXT_BEFORE = 3
_CONTEXT_AFTER = 8
_MIN_SHARED_WORDS = 0.12


class Kept(NamedTuple):
    """A paragraph that passed the filter."""

    turn: Event
    position: int
    voice: Voice
    text: str
    # For a person's short remark: the agent's words that show what it is about. Otherwise "".
    context: str
    score: float

    @property
    def with_context(self) -> str:
        return f"{self.text} {CONTEXT_OPENER} {self.context})" if self.context else self.text


def keep(turns: Sequence[Event], likeness: Likeness) -> list[Kept]:
    paragraphs = list(paragraphs_in(turns))
    kept = []
    for index, score in enumerate(ranker.scores(paragraphs, likeness)):
        paragraph = paragraphs[index]
        # What was pasted is someone else's word, and never the team's rule.
        if paragraph.voice == Voice.PASTED:
            continue
        if (paragraph.turn.details or {}).get("revert"):
            score = max(score, _SCORE_OF_REVERT)
        if score < MIN_SCORE:
            continue
        context = _context(paragraphs, index)
        kept.append(
            Kept(
                paragraph.turn, paragraph.position, paragraph.voice, paragraph.text, context, score
            )
        )
    return kept


def save(tx: Tx, session: Session, kept: Sequence[Kept]) -> None:
    """Store paragraphs until a judge reads them."""
    tx.add_all(
        KeptParagraph(
            session_id=session.id,
            seq=paragraph.turn.seq,
            position=paragraph.position,
            scope_id=session.scope_id,
            voice=paragraph.voice,
            text=paragraph.text,
            context=paragraph.context,
            score=paragraph.score,
        )
        for paragraph in kept
    )
    tx.flush()


def _context(paragraphs: Sequence[Paragraph], index: int) -> str:
    """Pick the agent's nearby paragraph that has most in common with a person's short one."""
    remark = paragraphs[index]
    if remark.voice != Voice.PERSON or len(remark.text) > _SHORT_CHARS:
        return ""
    after = paragraphs[index + 1 : index + 1 + _CONTEXT_AFTER]
    before = paragraphs[max(index - _CONTEXT_BEFORE, 0) : index]
    nearby = [other.text for other in [*after, *before] if other.voice == Voice.AGENT]
    closest = max(nearby, key=lambda text: shared_words(remark.text, text), default="")
    if shared_words(remark.text, closest) < _MIN_SHARED_WORDS:
        return ""
    return "" if risks.is_unsafe(closest) else one_line(closest, _CONTEXT_CHARS)
