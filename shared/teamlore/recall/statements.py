"""Load what may answer a question: the turns that a search found, and the replies to them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, bindparam, func, select
from sqlalchemy.orm import InstrumentedAttribute, aliased

from teamlore.checkpoints.rules.prompt_patterns import REBUKE
from teamlore.common import facts
from teamlore.common.injection import quotes_teamlore
from teamlore.common.lessons import is_commit
from teamlore.db.database import Tx
from teamlore.evidence.models import FEED_SESSIONS, IS_KEPT, Event, EventRole, Session
from teamlore.memories.models import Memory
from teamlore.search.query import Hit

# Only the best hits bring the replies that follow them.
_HITS_FOLLOWED = 10


@dataclass(eq=False)
class Statement:
    """A turn or a memory."""

    row: Event | Memory
    # The hit that found it, or that found a turn which it follows.
    hit: Hit
    is_found: bool = True
    # The prompt that it answers.
    request: Event | None = None
    # The failed command that it follows, if the search found that too.
    failure: Event | None = None
    # The turn in which the person refused or corrected it.
    objection: Event | None = None

    @property
    def text(self) -> str:
        if isinstance(self.row, Memory) and self.row.title:
            return f"{self.row.title}: {self.row.content}"
        return self.row.content

    @property
    def role(self) -> str | None:
        return None if isinstance(self.row, Memory) else self.row.role

    @property
    def conversation(self) -> Hashable:
        """A key that the turns of one session share. A memory has one of its own."""
        return self.row if isinstance(self.row, Memory) else self.row.session_id

    @property
    def moment(self) -> tuple[datetime, int]:
        """When it was stated. The number orders turns that have the same time."""
        if isinstance(self.row, Memory):
            return self.row.updated_at, 0
        return self.row.created_at, self.row.id


class _Exchange(NamedTuple):
    """A turn, with the turns around it that tell what it is about and what came of it."""

    turn: Event
    request: Event | None = None
    next_turn: Event | None = None
    next_reply: Event | None = None
    closing_reply: Event | None = None
    next_prompt: Event | None = None


def _closest(
    column: str, role: EventRole, seq: ColumnElement[int] | InstrumentedAttribute[int], step: int
) -> ScalarSelect[int]:
    """Select a column of the closest turn with this role, after `seq` (step 1) or before (-1)."""
    other = aliased(Event)
    turns = select(getattr(other, column)).where(
        other.session_id == Event.session_id, other.role == role, other.salt != ""
    )
    if step > 0:
        turns = turns.where(other.seq > seq).order_by(other.seq)
    else:
        turns = turns.where(other.seq < seq).order_by(other.seq.desc())
    return turns.limit(1).correlate(Event, Session).scalar_subquery()


_NEXT = aliased(Event)
_END_OF_EXCHANGE = func.coalesce(
    _closest("seq", EventRole.USER, Event.seq, step=1), Session.last_seq + 1
)
# Both are built once, because every question runs them. The columns are those of `_Exchange`.
_EXCHANGE_IDS = (
    select(
        Event.id,
        _closest("id", EventRole.USER, Event.seq, step=-1),
        _NEXT.id,
        _closest("id", EventRole.ASSISTANT, Event.seq, step=1),
        _closest("id", EventRole.ASSISTANT, _END_OF_EXCHANGE, step=-1),
        _closest("id", EventRole.USER, Event.seq, step=1),
    )
    .join_from(Event, Session)
    .outerjoin(_NEXT, (_NEXT.session_id == Event.session_id) & (_NEXT.seq == Event.seq + 1))
    # The entries of a feed stand alone.
    .where(Event.id.in_(bindparam("ids")), Session.external_id.not_in(FEED_SESSIONS))
)
_TURNS = select(Event).where(Event.id.in_(bindparam("ids")), IS_KEPT)


def of_turns(tx: Tx, hits: Sequence[Hit]) -> list[Statement]:
    """Load the turns of these hits, and the replies that follow the best of them."""
    exchanges = _load_exchanges(tx, [hit.source_id for hit in hits])
    found = [(hit, exchanges[hit.source_id]) for hit in hits if hit.source_id in exchanges]
    by_turn = {hit.source_id: _statement(exchange.turn, hit, exchange) for hit, exchange in found}
    for hit, exchange in found[:_HITS_FOLLOWED]:
        for reply in _later_replies(exchange):
            statement = by_turn.setdefault(reply.id, _statement(reply, hit, exchange))
            if reply is exchange.next_reply and _is_failure(exchange.turn):
                statement.failure = exchange.turn
    # An agent that repeats its briefing is no source.
    return [statement for statement in by_turn.values() if not quotes_teamlore(statement.text)]


def author_of(turn: Event) -> str:
    """Name who wrote a turn. A commit's own author is not the one who ingested it."""
    details = turn.details or {}
    return str(details.get("author")) if is_commit(details) else turn.author


def _load_exchanges(tx: Tx, turn_ids: list[int]) -> dict[int, _Exchange]:
    rows = tx.execute(_EXCHANGE_IDS, {"ids": turn_ids}).all()
    around = {turn_id: other_ids for turn_id, *other_ids in rows}
    wanted_ids = {*turn_ids, *(turn_id for row in rows for turn_id in row if turn_id)}
    turns = {turn.id: turn for turn in tx.scalars(_TURNS, {"ids": list(wanted_ids)})}
    return {
        turn_id: _Exchange(turns[turn_id], *map(turns.get, around.get(turn_id, [])))
        for turn_id in turn_ids
        if turn_id in turns
    }


def _later_replies(exchange: _Exchange) -> Iterator[Event]:
    closing = exchange.closing_reply
    if exchange.next_reply and closing and closing.seq > exchange.turn.seq:
        yield exchange.next_reply
        yield closing


def _statement(turn: Event, hit: Hit, exchange: _Exchange) -> Statement:
    statement = Statement(turn, hit, is_found=turn is exchange.turn)
    if turn.role != EventRole.USER:
        is_asked_by_the_hit = exchange.turn.role == EventRole.USER
        statement.request = exchange.turn if is_asked_by_the_hit else exchange.request
        statement.objection = _objection_to(turn, exchange)
    return statement


def _is_failure(turn: Event) -> bool:
    fact = facts.fact_in(turn.details)
    return isinstance(fact, facts.CommandRun) and fact.outcome == "failed"


def _objection_to(turn: Event, exchange: _Exchange) -> Event | None:
    if turn is exchange.turn and exchange.next_turn:
        fact = facts.fact_in(exchange.next_turn.details)
        if isinstance(fact, facts.Answered) and fact.answer.startswith("no."):
            return exchange.next_turn
    prompt = exchange.next_prompt
    if turn is exchange.closing_reply and prompt and REBUKE.match(prompt.content):
        return prompt
    return None
