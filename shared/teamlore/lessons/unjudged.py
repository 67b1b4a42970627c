"""With no model to judge them, propose the filter's best paragraphs as they were said."""

import re
from collections.abc import Sequence

from sqlalchemy import func, select

from teamlore.checkpoints.rules import prompt_patterns as patterns
from teamlore.checkpoints.rules import prose
from teamlore.common.cited_files import mentioned_paths
from teamlore.common.lessons import LessonKind
from teamlore.db.database import Tx
from teamlore.evidence.models import Session
from teamlore.jobs.ledger import JobOptions
from teamlore.lessons import agreement, known, store
from teamlore.lessons.filtering import Kept
from teamlore.lessons.known import Known, Standing
from teamlore.lessons.likeness import Likeness
from teamlore.lessons.paragraphs import Voice
from teamlore.memories.details import LessonDetails
from teamlore.review import risks
from teamlore.review.models import Proposal, ProposalStatus

_MIN_SCORE = 0.13
# The ranker was not trained on commits, and overrates a reason that is only about one change.
_MIN_SCORE_OF_COMMIT = 0.3
_SAME_SUBJECT = 0.7
# Most of these proposals are not worth keeping, so the inbox takes only so many.
_INBOX_LIMIT = 100
_BUSY_INBOX_LIMIT = 200
_BUSY_REPO_CONVERSATIONS = 100
_DISPLACED = "A more promising paragraph took its place."
# Example: "What we must stop doing: Always log the body."
_LIST_OF_WHAT_TO_STOP = prose.phrase(
    r"\b(?:stop|avoid|not|don't|bad|wrong|anti-?patterns?|mistakes?)\b"
    r"[^.:]{0,40}: (?:always|never)\b"
)
# A line of some JSON that was pasted or printed. Example: `"summary": "Always retry.",`
_JSON_FIELD = re.compile(r'"[\w-]+": ["\[{]')
_KINDS_BY_VOICE = {
    Voice.PERSON: LessonKind.CONVENTION,
    Voice.AGENT: LessonKind.PITFALL,
    Voice.PLAN: LessonKind.DECISION,
    Voice.COMMIT: LessonKind.DECISION,
}
_REASONS_BY_VOICE = {
    Voice.PERSON: "A person said this",
    Voice.AGENT: "An agent said this",
    Voice.PLAN: "A plan said this",
    Voice.COMMIT: "A commit's message said this",
}


def worth_proposing(kept: Sequence[Kept]) -> list[Kept]:
    """Pick the paragraphs that may enter the inbox, best first."""
    good = []
    for paragraph in kept:
        min_score = _MIN_SCORE_OF_COMMIT if paragraph.voice == Voice.COMMIT else _MIN_SCORE
        if paragraph.score < min_score or risks.is_unsafe(paragraph.text):
            continue
        if _JSON_FIELD.match(paragraph.text) or _quotes_a_disowned_rule(paragraph):
            continue
        good.append(paragraph)
    return sorted(good, key=lambda paragraph: paragraph.score, reverse=True)


class Inbox:
    """The proposals of one scope, whose lock the caller holds."""

    def __init__(self, tx: Tx, scope_id: int, likeness: Likeness, options: JobOptions) -> None:
        self._tx = tx
        self._scope_id = scope_id
        self._likeness = likeness
        self._options = options
        self._known = known.load(tx, scope_id)
        # The proposals that a better paragraph may displace, by id.
        unjudged_ids = [entry.proposal_id for entry in self._known if entry.is_raw_paragraph]
        unjudged = tx.scalars(select(Proposal).where(Proposal.id.in_(unjudged_ids)))
        self._unjudged = {proposal.id: proposal for proposal in unjudged}

        # Other lessons and proposals take up to half of the room.
        limit = _inbox_limit(tx, scope_id)
        others = [
            entry
            for entry in self._known
            if entry.standing in (Standing.IN_USE, Standing.WAITING) and not entry.is_raw_paragraph
        ]
        self._limit = limit - min(len(others), limit // 2)

    def offer(self, paragraph: Kept) -> bool:
        """Propose a paragraph if it is new and good enough, and say whether it was."""
        alike = self._on_same_subject(paragraph)
        for entry in alike:
            if agreement.count(self._tx, entry, paragraph, self._likeness):
                return False
        if alike and not self._take_place_of(alike, paragraph):
            return False

        text = paragraph.with_context
        if not store.is_new(self._tx, self._scope_id, text) or not self._make_room(paragraph):
            return False
        proposal = store.propose(self._tx, self._scope_id, _lesson(paragraph), self._options)
        self._known.append(known.of_proposal(proposal))
        self._unjudged[proposal.id] = proposal
        return True

    def _on_same_subject(self, paragraph: Kept) -> list[Known]:
        likenesses = self._likeness.to_each(paragraph.text, known.texts_of(self._known))
        pairs = zip(self._known, likenesses, strict=True)
        return [entry for entry, likeness in pairs if likeness >= _SAME_SUBJECT]

    def _take_place_of(self, alike: Sequence[Known], paragraph: Kept) -> bool:
        """Say whether the paragraph adds to what is known on its subject. Drop what it betters."""
        if paragraph.voice == Voice.PERSON and all(_is_disputed(one, paragraph) for one in alike):
            return True
        rivals = [self._unjudged.get(entry.proposal_id or 0) for entry in alike]
        if not all(rival and rival.confidence < paragraph.score for rival in rivals):
            return False
        for rival in filter(None, rivals):
            self._displace(rival)
        return True

    def _make_room(self, paragraph: Kept) -> bool:
        if len(self._unjudged) < self._limit:
            return True
        weakest = min(self._unjudged.values(), key=lambda proposal: proposal.confidence)
        if weakest.confidence >= paragraph.score:
            return False
        self._displace(weakest)
        # The limit may have fallen, so that one more has to go.
        return self._make_room(paragraph)

    def _displace(self, proposal: Proposal) -> None:
        if proposal.status == ProposalStatus.PENDING:
            store.set_aside(self._tx, proposal, _DISPLACED)
        del self._unjudged[proposal.id]
        self._known = [entry for entry in self._known if entry.proposal_id != proposal.id]


def _quotes_a_disowned_rule(paragraph: Kept) -> bool:
    """Say whether a person names a rule only to reject it, which a reader could miss."""
    if paragraph.voice != Voice.PERSON:
        return False
    text = paragraph.text
    calls_it_wrong = patterns.OF_RULES.search(text) and patterns.DISOWNS.search(text)
    return bool(calls_it_wrong or _LIST_OF_WHAT_TO_STOP.search(text))


def _is_disputed(entry: Known, paragraph: Kept) -> bool:
    """Say whether a paragraph may say the opposite of a memory, which a person should then see."""
    return entry.standing == Standing.IN_USE and agreement.may_differ(entry.text, paragraph.text)


def _inbox_limit(tx: Tx, scope_id: int) -> int:
    some = select(Session.id).filter_by(scope_id=scope_id).limit(_BUSY_REPO_CONVERSATIONS + 1)
    conversations = tx.execute(select(func.count()).select_from(some.subquery())).scalar_one()
    return _BUSY_INBOX_LIMIT if conversations > _BUSY_REPO_CONVERSATIONS else _INBOX_LIMIT


def _lesson(paragraph: Kept) -> store.Lesson:
    return store.Lesson(
        text=paragraph.with_context,
        kind=_KINDS_BY_VOICE[paragraph.voice],
        details=LessonDetails(found_by="filter", files=mentioned_paths(paragraph.text)),
        sources=[paragraph.turn],
        confidence=round(paragraph.score, 3),
        reason=f"{_REASONS_BY_VOICE[paragraph.voice]}, and it may last. No model has judged it.",
    )
