"""Order memories by how useful they are, and say where each came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Select,
    Subquery,
    case,
    distinct,
    exists,
    func,
    select,
    union,
    union_all,
)

from teamlore.common.json_types import JsonObject
from teamlore.common.speakers import speaker_of
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event, Session
from teamlore.lessons.models import WAS_NEEDED, Use
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryRole, MemoryVersion, Trust
from teamlore.review.models import Proposal, ProposalStatus, Sighting

# The other roles state no fact of their own, or repeat a file that the repo has already.
_LESSON_ROLES = (MemoryRole.FACT, MemoryRole.PROCEDURE)
# For a memory that no proposal scored.
_NEUTRAL_CONFIDENCE = 0.5
TRUST_ORDER = case({trust.value: place for place, trust in enumerate(Trust)}, value=Memory.trust)


@dataclass(frozen=True)
class SourceTurn:
    """The turn that a memory was learned from."""

    author: str
    role: str
    details: JsonObject | None
    at: datetime
    # The conversation's external id, and the turn's number in it.
    session_id: str
    seq: int

    @property
    def speaker(self) -> str:
        return speaker_of(self.role, self.author, self.details)


def is_lesson(scope_id: int, now: datetime, trust: Trust | None) -> ColumnElement[bool]:
    """Match the scope's current lessons, whether they were learned or written by hand."""
    wanted = (Memory.scope_id == scope_id) & Memory.role.in_(_LESSON_ROLES)
    if trust:
        wanted &= Memory.trust == trust
    return wanted & visibility.current(now)


def count(tx: Tx, wanted: ColumnElement[bool], up_to: int | None = None) -> int:
    matching = select(Memory.id).where(wanted).limit(up_to).subquery()
    return tx.scalar(select(func.count()).select_from(matching)) or 0


def best_first(
    tx: Tx, scope_ids: Sequence[int], wanted: ColumnElement[bool], limit: int
) -> list[Memory]:
    """Load the most useful of the wanted memories, which are in these scopes."""
    conversations = _conversation_counts(scope_ids).subquery()
    confidences = _proposed_confidences(scope_ids)
    # A briefing says what comes first here, so counting that use would keep it first for good.
    uses = _use_counts(scope_ids).where(WAS_NEEDED).subquery()
    proposed_confidence = func.coalesce(confidences.c.confidence, _NEUTRAL_CONFIDENCE)
    # Only ids are sorted, which is much quicker than sorting whole rows.
    ordered = (
        select(Memory.id)
        .outerjoin(conversations, conversations.c.memory_id == Memory.id)
        .outerjoin(confidences, confidences.c.memory_id == Memory.id)
        .outerjoin(uses, uses.c.memory_id == Memory.id)
        .where(Memory.id.in_(shortlist(scope_ids, wanted, limit)))
        .order_by(
            TRUST_ORDER,
            # It is 0 unless somebody set it on purpose.
            Memory.importance.desc(),
            # What was written by hand came up once too.
            func.coalesce(conversations.c.total, 1).desc(),
            # Feedback moves the memory's own confidence.
            (proposed_confidence + Memory.confidence).desc(),
            func.coalesce(uses.c.total, 0).desc(),
            Memory.updated_at.desc(),
            Memory.id.desc(),
        )
    )
    ids = tx.scalars(ordered.limit(limit)).all()
    by_id = {memory.id: memory for memory in tx.scalars(select(Memory).where(Memory.id.in_(ids)))}
    return [by_id[memory_id] for memory_id in ids if memory_id in by_id]


def count_conversations(tx: Tx, scope_id: int) -> dict[int, int]:
    """Count, by memory id, the conversations that stated it."""
    return dict(tx.execute(_conversation_counts([scope_id])).all())


def count_uses(tx: Tx, scope_id: int) -> dict[int, int]:
    """Count, by memory id, the times that a hook said it."""
    return dict(tx.execute(_use_counts([scope_id])).all())


def source_turns(tx: Tx, memories: Sequence[Memory]) -> dict[int, SourceTurn]:
    """Find, by memory id, the turn that its present text was proposed from, if there is one."""
    # An approval adds a version with the same text and no proposal. A rewording has its own author.
    origins = tx.execute(
        select(MemoryVersion.memory_id, Proposal.session_id, Proposal.source_event_ids)
        .join(Proposal, Proposal.uuid == MemoryVersion.proposal_uuid)
        .join(Memory, Memory.id == MemoryVersion.memory_id)
        .where(Memory.id.in_([memory.id for memory in memories]))
        .where(MemoryVersion.content == Memory.content)
        .order_by(MemoryVersion.version)
    ).all()
    # By memory id: the session's id, and the external id of the most telling turn.
    cited = {
        memory_id: (session_id, event_ids[0])
        for memory_id, session_id, event_ids in origins
        if session_id and event_ids
    }
    if not cited:
        return {}

    rows = tx.execute(
        select(Event.session_id, Event.external_id)
        .add_columns(Event.author, Event.role, Event.details, Event.created_at)
        .add_columns(Session.external_id, Event.seq)
        .join(Session, Session.id == Event.session_id)
        .where(Event.session_id.in_({session_id for session_id, _ in cited.values()}))
        .where(Event.external_id.in_({event_id for _, event_id in cited.values()}), IS_KEPT)
    )
    turns = {(session_id, event_id): SourceTurn(*turn) for session_id, event_id, *turn in rows}
    return {memory_id: turns[turn] for memory_id, turn in cited.items() if turn in turns}


def shortlist(
    scope_ids: Sequence[int], wanted: ColumnElement[bool], limit: int
) -> CompoundSelect[int]:
    """Select the ids that may be among the best, so that not every memory has to be sorted.

    Those that were never proposed or needed differ only in their own columns, which are indexed.
    """
    proposed = select(Proposal.memory_id).where(_is_promoted_in(scope_ids))
    needed = select(Memory.id).select_from(Use).join(Memory)
    scored = union(
        proposed.where(Proposal.memory_id.is_not(None)),
        needed.where(Use.scope_id.in_(scope_ids), WAS_NEEDED),
    ).cte()
    is_wanted = exists().where(Memory.id == scored.c.memory_id, wanted)
    parts = [select(scored.c.memory_id).where(is_wanted)]

    order = (Memory.importance, Memory.confidence, Memory.updated_at, Memory.id)
    unscored = (
        select(Memory.id)
        .where(wanted, Memory.id.not_in(select(scored.c.memory_id)))
        .order_by(*(column.desc() for column in order))
        .limit(limit)
    )
    for trust in Trust:
        best = unscored.where(Memory.trust == trust).subquery()
        parts.append(select(best.c.id))
    return union_all(*parts)


def _is_promoted_in(scope_ids: Sequence[int]) -> ColumnElement[bool]:
    return Proposal.scope_id.in_(scope_ids) & (Proposal.status == ProposalStatus.PROMOTED)


def _conversation_counts(scope_ids: Sequence[int]) -> Select[int, int]:
    is_promoted = _is_promoted_in(scope_ids)
    first = select(Proposal.memory_id, Proposal.session_id).where(
        is_promoted, Proposal.session_id.is_not(None)
    )
    again = select(Proposal.memory_id, Sighting.session_id).join(Sighting).where(is_promoted)
    stated = union_all(first, again).subquery()
    total = func.count(distinct(stated.c.session_id)).label("total")
    return select(stated.c.memory_id, total).group_by(stated.c.memory_id)


def _proposed_confidences(scope_ids: Sequence[int]) -> Subquery:
    highest = func.max(Proposal.confidence).label("confidence")
    promoted = select(Proposal.memory_id, highest).where(_is_promoted_in(scope_ids))
    return promoted.group_by(Proposal.memory_id).subquery()


def _use_counts(scope_ids: Sequence[int]) -> Select[int, int]:
    uses = select(Memory.id.label("memory_id"), func.count().label("total")).select_from(Use)
    return uses.join(Memory).where(Use.scope_id.in_(scope_ids)).group_by(Memory.id)
