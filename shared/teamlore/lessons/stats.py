"""Count what a repo learned in a period, what its agents were told, and which errors came back."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import ColumnElement, Subquery, distinct, exists, func, select, union
from sqlalchemy.orm import aliased

from teamlore.common.lessons import Moment
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import Session
from teamlore.lessons import hint_outcomes, listing
from teamlore.lessons.hint_outcomes import HintOutcome
from teamlore.lessons.models import WAS_NEEDED, Fix, Use
from teamlore.memories.models import Memory, Trust
from teamlore.review.models import Proposal, ProposalStatus
from teamlore.review.queries import count_pending

_ROWS_LISTED = 10
_HINTS_FOLLOWED = 50


class SaidLesson(Shape):
    key: str
    content: str
    times: int


class RepeatedError(Shape):
    # In how many conversations it came back.
    conversations: int
    error: str
    # The turn in which it last failed and was then fixed.
    session_id: str
    seq: int


class LessonStats(Shape):
    learned: int = Field(description="Lessons made from turns in the period, and still current.")
    learned_and_reviewed: int
    waiting: int = Field(description="How many proposals wait for review now.")
    said: dict[Moment, int] = Field(description="How often a hook said a memory, by the moment.")
    conversations_told: int
    most_said: list[SaidLesson] = Field(description="What a briefing lists is not counted here.")
    fixed: int = Field(description="Errors whose fix was recorded, once for each conversation.")
    came_back: int = Field(
        description="Errors that another conversation had fixed, once for each conversation that "
        "fixed them again or was given a hint."
    )
    most_repeated: list[RepeatedError]
    hints: int
    newest_hints: list[HintOutcome] = Field(description="At most 50, with what followed each.")


def since(tx: Tx, scope_id: int, start: datetime) -> LessonStats:
    in_period = (Use.scope_id == scope_id) & (Use.at >= start)
    said_a_memory = in_period & Use.memory_id.is_not(None)
    gave_a_hint = in_period & Use.signature_digest.is_not(None)

    learned = _learned_by_trust(tx, scope_id, start)
    by_moment = select(Use.moment, func.count()).where(said_a_memory).group_by(Use.moment)
    said = dict(tx.execute(by_moment).all())
    told = select(func.count(distinct(Use.conversation))).where(said_a_memory)
    fixes = select(Fix.signature_digest, Fix.session_id).filter_by(scope_id=scope_id)
    returns = _returns(scope_id, start, gave_a_hint)
    hints = select(Use).where(gave_a_hint)
    newest_hints = tx.scalars(hints.order_by(Use.at.desc()).limit(_HINTS_FOLLOWED)).all()
    return LessonStats(
        learned=sum(learned.values()),
        learned_and_reviewed=learned.get(Trust.REVIEWED, 0),
        waiting=count_pending(tx, scope_id),
        said={moment: said.get(moment, 0) for moment in Moment},
        conversations_told=tx.scalar(told) or 0,
        most_said=_most_said(tx, scope_id, in_period),
        fixed=_count(tx, fixes.where(Fix.at >= start).distinct().subquery()),
        came_back=_count(tx, returns),
        most_repeated=_most_repeated(tx, scope_id, returns),
        hints=_count(tx, hints.subquery()),
        newest_hints=[hint_outcomes.of(tx, hint) for hint in newest_hints],
    )


def _count(tx: Tx, rows: Subquery) -> int:
    return tx.scalar(select(func.count()).select_from(rows)) or 0


def _learned_by_trust(tx: Tx, scope_id: int, start: datetime) -> dict[str, int]:
    promoted = select(Proposal.memory_id).filter_by(
        scope_id=scope_id, status=ProposalStatus.PROMOTED, action=None
    )
    from_turns = promoted.where(Proposal.session_id.is_not(None)).distinct().subquery()
    # A subquery for each proposal, so that the scope's other memories are not read.
    trust_if_learned = select(Memory.trust).where(
        Memory.id == from_turns.c.memory_id,
        Memory.created_at >= start,
        listing.is_lesson(scope_id, tx.now(), trust=None),
    )
    rows = select(trust_if_learned.scalar_subquery().label("trust")).select_from(from_turns)
    trust = rows.subquery().c.trust
    counts = select(trust, func.count()).where(trust.is_not(None)).group_by(trust)
    return dict(tx.execute(counts).all())


def _most_said(tx: Tx, scope_id: int, in_period: ColumnElement[bool]) -> list[SaidLesson]:
    times = func.count().label("times")
    needed = select(Use.memory_id, times).where(in_period, WAS_NEEDED, Use.memory_id.is_not(None))
    most = needed.group_by(Use.memory_id).order_by(times.desc(), Use.memory_id).limit(_ROWS_LISTED)
    lessons = []
    for memory_id, count in tx.execute(most).all():
        memory = tx.get_one(Memory, memory_id)
        # An inherited memory is in another scope, which the reader may have no right to.
        if memory.scope_id == scope_id:
            lessons.append(SaidLesson(key=memory.key, content=memory.content, times=count))
    return lessons


def _returns(scope_id: int, start: datetime, gave_a_hint: ColumnElement[bool]) -> Subquery:
    """Select each error with each conversation that met it after another had fixed it."""
    earlier = aliased(Fix)
    was_fixed_before = exists().where(
        earlier.scope_id == scope_id,
        earlier.signature_digest == Fix.signature_digest,
        earlier.session_id != Fix.session_id,
        earlier.at < Fix.at,
    )
    fixed_again = (
        select(Fix.signature_digest, Session.external_id)
        .join(Session, Session.id == Fix.session_id)
        .where(Fix.scope_id == scope_id, Fix.at >= start, was_fixed_before)
    )
    hinted = select(Use.signature_digest, Use.conversation).where(gave_a_hint)
    return union(fixed_again, hinted).subquery()


def _most_repeated(tx: Tx, scope_id: int, returns: Subquery) -> list[RepeatedError]:
    digest = returns.c.signature_digest
    total = func.count().label("total")
    most = select(digest, total).group_by(digest).order_by(total.desc(), digest)
    errors = []
    for signature_digest, count in tx.execute(most.limit(_ROWS_LISTED)).all():
        fixes = select(Fix).filter_by(scope_id=scope_id, signature_digest=signature_digest)
        # The error's words are erased together with the turns of its fixes.
        if fix := tx.scalar(fixes.order_by(Fix.at.desc()).limit(1)):
            session = tx.get_one(Session, fix.session_id)
            errors.append(
                RepeatedError(
                    conversations=count,
                    error=fix.error,
                    session_id=session.external_id,
                    seq=fix.failed_seq,
                )
            )
    return errors
