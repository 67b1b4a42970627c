"""What a repo knows already, or has turned down. A new lesson is compared with this."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import select

from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.lessons import instructions, paragraphs, store
from teamlore.lessons.filtering import Kept
from teamlore.lessons.likeness import shared_words
from teamlore.lessons.paragraphs import Voice
from teamlore.memories import visibility
from teamlore.memories.models import INACTIVE, Memory, MemoryRole
from teamlore.review.models import UPDATE, Proposal, ProposalStatus

# Only the newest are compared, so that the cost has a bound.
_MAX_MEMORIES = 500
_MAX_PROPOSALS = 700
_MAX_INSTRUCTION_PARAGRAPHS = 400
_MAX_CHARS = 700
_ROLES_WITH_LESSONS = (MemoryRole.FACT, MemoryRole.PROCEDURE, MemoryRole.MIRROR)
# A paragraph with this much of a lesson's words is a copy of it.
_COPY_SHARE = 0.75
# These authors retire what is out of date, which may become true again. They reject nothing.
_AUTOMATIC_AUTHORS = (store.AUTOMATIC.name, "sleep")


class Standing(StrEnum):
    """The values are what the judge reads."""

    IN_USE = "in use"
    WAITING = "waiting"
    REJECTED = "rejected"
    DOCUMENTED = "in the repo's instructions"


class Known(NamedTuple):
    text: str
    standing: Standing
    # The proposal that it is, or that made it.
    proposal_id: int | None = None
    memory_id: int | None = None
    # Since when an agent can have read it from teamlore.
    stored_at: datetime | None = None
    # For a proposal: as in `LessonDetails`, or None if a distiller made it.
    found_by: str | None = None

    @property
    def is_raw_paragraph(self) -> bool:
        """Whether it is a paragraph that waits as it was said."""
        return self.standing == Standing.WAITING and self.found_by == "filter"

    @property
    def is_unjudged(self) -> bool:
        """Whether it waits with nobody's judgement on it, so that the judge should not see it."""
        return self.standing == Standing.WAITING and self.found_by in ("filter", None)

    def is_echoed_by(self, paragraph: Kept) -> bool:
        """Say whether an agent may only be repeating what teamlore told it."""
        if paragraph.voice == Voice.PERSON or self.stored_at is None:
            return False
        if paragraph.turn.created_at < self.stored_at:
            return False
        is_copy = shared_words(self.text, paragraph.text) >= _COPY_SHARE
        return self.standing == Standing.IN_USE or is_copy


def load(tx: Tx, scope_id: int) -> list[Known]:
    """List a repo's memories, its proposals, and the paragraphs of its instruction files."""
    return [*_memories(tx, scope_id), *proposals(tx, scope_id), *_instructions(tx, scope_id)]


def of_proposal(proposal: Proposal) -> Known:
    lesson = proposal.details.lesson
    is_rejected = proposal.status == ProposalStatus.REJECTED
    return Known(
        one_line(proposal.content, _MAX_CHARS),
        Standing.REJECTED if is_rejected else Standing.WAITING,
        proposal.id,
        stored_at=proposal.created_at,
        found_by=lesson.found_by if lesson else None,
    )


def texts_of(known: Sequence[Known]) -> list[str]:
    return [entry.text for entry in known]


def _memories(tx: Tx, scope_id: int) -> Iterator[Known]:
    is_turned_down = (
        (Memory.status == INACTIVE)
        & Memory.superseded_by.is_(None)
        & Memory.author.not_in(_AUTOMATIC_AUTHORS)
    )
    newest = (
        select(Memory.id, Memory.content, Memory.status, Memory.created_at)
        .where(Memory.scope_id == scope_id, Memory.role.in_(_ROLES_WITH_LESSONS))
        .where(visibility.current(tx.now()) | is_turned_down)
        .order_by(Memory.id.desc())
        .limit(_MAX_MEMORIES)
    )
    rows = tx.execute(newest).all()
    promoted = select(Proposal.memory_id, Proposal.id, Proposal.content).where(
        Proposal.scope_id == scope_id,
        Proposal.status == ProposalStatus.PROMOTED,
        Proposal.candidate_type != UPDATE,
        Proposal.memory_id.in_([row.id for row in rows]),
    )
    # Newest first, so that each memory ends up with the proposal that made it.
    origins = {row.memory_id: row for row in tx.execute(promoted.order_by(Proposal.id.desc()))}
    for memory_id, content, status, created_at in rows:
        standing = Standing.REJECTED if status == INACTIVE else Standing.IN_USE
        origin = origins.get(memory_id)
        proposal_id = origin.id if origin else None
        yield Known(one_line(content, _MAX_CHARS), standing, proposal_id, memory_id, created_at)
        if origin and origin.content != content:
            # Someone has corrected it, so what was proposed must not come back.
            yield Known(one_line(origin.content, _MAX_CHARS), Standing.REJECTED)


def proposals(tx: Tx, scope_id: int) -> Iterator[Known]:
    """Yield the newest proposals that were rejected, and those that wait."""
    for status in (ProposalStatus.REJECTED, ProposalStatus.PENDING):
        newest = (
            select(Proposal)
            .filter_by(scope_id=scope_id, status=status)
            .where(Proposal.candidate_type != UPDATE)
            .order_by(Proposal.id.desc())
            .limit(_MAX_PROPOSALS)
        )
        yield from map(of_proposal, tx.scalars(newest))


def _instructions(tx: Tx, scope_id: int) -> list[Known]:
    texts: list[str] = []
    for document in instructions.current_texts(tx, scope_id):
        texts += paragraphs.rules_in(document)
    return [Known(text, Standing.DOCUMENTED) for text in texts[:_MAX_INSTRUCTION_PARAGRAPHS]]
