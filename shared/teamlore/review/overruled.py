"""Find what conversations stated, and the team has since rejected, corrected or deactivated."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BindParameter, Row, bindparam, exists, func, or_, select, union_all
from sqlalchemy.orm import aliased

from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.models import CONTEXT_COMMIT, SNAPSHOT, Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event, EventRole
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryVersion
from teamlore.memories.words import words_in
from teamlore.review.duplicates import MERGE_REASON
from teamlore.review.models import (
    AUTOMATIC_AUTHOR,
    LESSON,
    NOTE_LABEL,
    SAYS_OTHERWISE,
    SAYS_THE_SAME,
    Action,
    Proposal,
    ProposalStatus,
    Sighting,
)
from teamlore.review.restating import CitedTurn, OverruledStatement, claims_in, sentences_in

MARK = "[since overruled]"

# A row of `_SUSPECTS`.
_Suspect = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Overruled:
    """The statements of some conversations that no longer stand."""

    by_session: Mapping[int, Sequence[OverruledStatement]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.by_session)

    def covers(self, session_id: int, seq: int, text: str) -> bool:
        """Say whether a text that is quoted from this turn states something that was overruled.

        One such sentence is enough. With a `seq` of 0, the text may be from any turn.
        """
        statements = self.by_session.get(session_id)
        if not statements:
            return False
        return any(
            statement.is_stated_by(sentence, seq)
            for sentence in sentences_in(text)
            for statement in statements
        )

    def applied_to(self, handoff: Handoff) -> Handoff:
        """Copy a handoff without the covered decisions. Its requests and state are marked."""
        if not self:
            return handoff
        copy = handoff.model_copy(deep=True)
        copy.decisions = [
            note for note in copy.decisions if not self._is_covered_anywhere(note.seq, note.text)
        ]
        for note in (copy.objective, *copy.requests, *copy.state):
            if note:
                note.text = self.marked(note.text)
        return copy

    def marked(self, text: str) -> str:
        """Put `MARK` after each sentence of a summary that is covered in any conversation."""
        if not self:
            return text
        return "\n".join(self._marked_line(line) for line in text.split("\n"))

    def _marked_line(self, line: str) -> str:
        if not self._is_covered_anywhere(0, line):
            return line
        return " ".join(
            f"{sentence} {MARK}" if self._is_covered_anywhere(0, sentence) else sentence
            for sentence in sentences_in(line)
        )

    def _is_covered_anywhere(self, seq: int, text: str) -> bool:
        return any(self.covers(session_id, seq, text) for session_id in self.by_session)


_SESSION_IDS: BindParameter[list[int]] = bindparam("session_ids", expanding=True)
# Each proposal with the turns that state it: in its own conversation, and in those that repeat it.
_ORIGINS = union_all(
    select(Proposal.id.label("proposal_id"), Proposal.session_id, Proposal.source_event_ids).where(
        Proposal.session_id.in_(_SESSION_IDS)
    ),
    select(Sighting.proposal_id, Sighting.session_id, Sighting.source_event_ids).where(
        Sighting.session_id.in_(_SESSION_IDS)
    ),
).subquery()
_SUCCESSOR = aliased(Memory)
_SAME_TEXT = aliased(Memory)
_MERGE = aliased(Proposal)

_STATES_A_FACT = Proposal.action.is_(None) | (Proposal.action == Action.CORRECT)
_MAY_BE_OVERRULED = or_(
    Proposal.status == ProposalStatus.REJECTED,
    Memory.status != ACTIVE,
    Memory.fingerprint != Proposal.fingerprint,
)
# As when a reviewer rejected the proposal only because it repeats a memory.
_IS_A_MEMORY_NOW = exists().where(
    _SAME_TEXT.scope_id == Proposal.scope_id,
    _SAME_TEXT.fingerprint == Proposal.fingerprint,
    _SAME_TEXT.status == ACTIVE,
)
_WAS_MERGED_IN_REVIEW = exists().where(
    _MERGE.scope_id == Memory.scope_id,
    _MERGE.status == ProposalStatus.PROMOTED,
    _MERGE.memory_id == Memory.id,
    # Sleep also proposes a merge to ask which of two memories holds.
    _MERGE.reason.in_((MERGE_REASON, SAYS_THE_SAME)),
)
_FIRST_PROMPT_SINCE_CHANGE = select(func.min(Event.seq)).where(
    Event.session_id == _ORIGINS.c.session_id,
    Event.role == EventRole.USER,
    Event.created_at > Memory.updated_at,
)
# Both are built once, because every briefing runs them.
_SUSPECTS = (
    select(
        _ORIGINS.c.session_id,
        _ORIGINS.c.source_event_ids,
        Proposal.content.label("proposed"),
        Proposal.status.label("decision"),
        (Proposal.candidate_type == LESSON).label("is_lesson"),
        Memory.content,
        Memory.status,
        Memory.author,
        MemoryVersion.reason,
        _SUCCESSOR.content.label("successor_content"),
        _SUCCESSOR.status.label("successor_status"),
        _WAS_MERGED_IN_REVIEW.label("was_merged_in_review"),
        _FIRST_PROMPT_SINCE_CHANGE.scalar_subquery().label("first_prompt_since_change"),
    )
    .join_from(_ORIGINS, Proposal, Proposal.id == _ORIGINS.c.proposal_id)
    .outerjoin(Memory, Memory.id == Proposal.memory_id)
    .outerjoin(
        MemoryVersion,
        (MemoryVersion.memory_id == Memory.id) & (MemoryVersion.version == Memory.version),
    )
    .outerjoin(_SUCCESSOR, _SUCCESSOR.uuid == Memory.superseded_by)
    .where(_STATES_A_FACT, _MAY_BE_OVERRULED, ~_IS_A_MEMORY_NOW)
)
_LATER = aliased(Event)
_NEXT_PROMPT = select(func.min(_LATER.seq)).where(
    _LATER.session_id == Event.session_id, _LATER.seq > Event.seq, _LATER.role == EventRole.USER
)
_CITED_TURNS = select(
    Event.session_id, Event.external_id, Event.seq, _NEXT_PROMPT.scalar_subquery(), Event.content
).where(
    Event.session_id.in_(_SESSION_IDS),
    Event.external_id.in_(bindparam("event_ids", expanding=True)),
    IS_KEPT,
)


def overruled_in(tx: Tx, session_ids: Sequence[int]) -> Overruled:
    """Load what was overruled in these conversations. If nothing was, that takes one query."""
    if not session_ids:
        return Overruled()
    parameters: dict[str, object] = {"session_ids": list(session_ids)}
    suspects = tx.execute(_SUSPECTS, parameters).all()
    verdicts = [(row, sentences) for row in suspects if (sentences := _overruled_sentences(row))]
    if not verdicts:
        return Overruled()

    parameters["event_ids"] = [name for row, _ in verdicts for name in row.source_event_ids]
    turns = {
        (session_id, name): CitedTurn(seq, next_prompt_seq, content)
        for session_id, name, seq, next_prompt_seq, content in tx.execute(_CITED_TURNS, parameters)
    }
    by_session = defaultdict(list)
    for row, sentences in verdicts:
        keys = [(row.session_id, name) for name in row.source_event_ids]
        cited = [turns[key] for key in keys if key in turns]
        # Said again after its memory was corrected, it is news, and gets a proposal of its own.
        until_seq = row.first_prompt_since_change if row.status == ACTIVE else None
        by_session[row.session_id].append(OverruledStatement(sentences, cited, until_seq))
    return Overruled(dict(by_session))


def overruled_behind(tx: Tx, checkpoint: Checkpoint) -> Overruled:
    """Load what was overruled in the conversations that a checkpoint summarises."""
    if checkpoint.session_id:
        return overruled_in(tx, [checkpoint.session_id])
    if checkpoint.source in (SNAPSHOT, CONTEXT_COMMIT):
        return Overruled()
    consolidated = select(Checkpoint.session_id).where(
        Checkpoint.scope_id == checkpoint.scope_id,
        Checkpoint.covers_to.between(checkpoint.covers_from, checkpoint.covers_to),
    )
    return overruled_in(tx, list(filter(None, tx.scalars(consolidated.distinct()))))


def _overruled_sentences(row: _Suspect) -> list[str]:
    """List the sentences of a proposal that are not in what holds now."""
    holding = {words_in(sentence) for sentence in sentences_in(_what_holds(row))}
    proposed = sentences_in(row.proposed) if row.is_lesson else claims_in(row.proposed)
    return [sentence for sentence in proposed if words_in(sentence) not in holding]


def _what_holds(row: _Suspect) -> str:
    """Return the text that stands in a proposal's place, or "" if none does."""
    if row.decision == ProposalStatus.REJECTED:
        return ""
    if row.content.count(NOTE_LABEL) > row.proposed.count(NOTE_LABEL):
        return ""
    if row.status != ACTIVE and row.successor_content is not None:
        was_merged = row.was_merged_in_review or row.reason == SAYS_THE_SAME
        if row.successor_status == INACTIVE:
            return ""
        return str(row.content if was_merged else row.successor_content)
    # teamlore also withdraws a lesson that has lost its support, which is no verdict on it.
    is_refuted = (row.reason or "").endswith(SAYS_OTHERWISE)
    if row.status == INACTIVE and (row.author != AUTOMATIC_AUTHOR or is_refuted):
        return ""
    return str(row.content)
