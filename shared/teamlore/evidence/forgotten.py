"""Record the conversations that people have forgotten, so that no scope takes them again.

The record holds for one person's uploads. Otherwise anyone could block a teammate's conversation,
by forgetting one of their own that has the same id.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import bindparam, func, select

from teamlore.common.agent_names import agent_of_session
from teamlore.db.database import Tx, in_batches
from teamlore.evidence.models import (
    IS_EARLY,
    IS_KEPT,
    Event,
    ForgottenSession,
    ForgottenTurn,
    Session,
)
from teamlore.scopes.models import Scope, ScopeType

_FIRST_AUTHOR = select(Event.author).where(Event.session_id == Session.id, Event.seq == 1)
_OWNER = select(Scope.owner).where(Scope.id == Session.scope_id)
# Who began a session. A private one is its owner's, though it may open with a teammate's turns.
# `Session.author` is only the last writer, or the creator of a session with no turns.
BEGUN_BY = func.coalesce(
    _OWNER.correlate(Session).scalar_subquery(),
    _FIRST_AUTHOR.correlate(Session).scalar_subquery(),
    Session.author,
)
SESSION_IDS = select(ForgottenSession.external_id)

# These statements are built once, because a backfill runs them for every session.
_ANY_TURN = select(ForgottenTurn.external_id).filter_by(author=bindparam("author")).limit(1)
_KEY = select(Scope.key).filter_by(id=bindparam("scope")).correlate(None).scalar_subquery()
_PRIVATE_HOLDERS = (
    select(Scope.owner)
    .filter_by(type=ScopeType.PRIVATE, key=_KEY)
    .join(Session)
    .where(Session.external_id == bindparam("session"))
)
_BY_SENDER = ForgottenSession.author == bindparam("author")
_BARRING = (
    SESSION_IDS.filter_by(external_id=bindparam("session"))
    .where(_BY_SENDER | ForgottenSession.author.in_(_PRIVATE_HOLDERS))
    .limit(1)
)


def who_began(tx: Tx, session: Session) -> str:
    began = select(BEGUN_BY).select_from(Session).where(Session.id == session.id)
    return str(tx.scalars(began).one())


def add_session(tx: Tx, author: str, external_id: str) -> None:
    row = tx.upsert(ForgottenSession).values(author=author, external_id=external_id)
    tx.execute_and_count(row.on_conflict_do_nothing())


def list_sessions(tx: Tx) -> set[tuple[str, str]]:
    """List every forgotten conversation, as its author and its id."""
    return {(row.author, row.external_id) for row in tx.scalars(select(ForgottenSession))}


def has_any_session(tx: Tx, author: str, external_ids: Collection[str]) -> bool:
    named = SESSION_IDS.filter_by(author=author)
    named = named.where(ForgottenSession.external_id.in_(external_ids))
    return tx.scalar(named.limit(1)) is not None


def is_barred(tx: Tx, author: str, external_id: str, scope_id: int) -> bool:
    """Say whether a scope must refuse a conversation that it does not hold yet.

    That is so if its sender has forgotten it, or someone who held it privately in the same repo.
    """
    parameters = {"author": author, "session": external_id, "scope": scope_id}
    return tx.scalar(_BARRING, parameters) is not None


def add_turns(tx: Tx, author: str, session_id: str, times_by_id: Mapping[str, datetime]) -> None:
    """Record a forgotten conversation's turns, if its agent's forks copy turns with their ids."""
    agent = agent_of_session(session_id)
    if agent is None or not agent.has_global_event_ids:
        return
    # A fork's copies of its parent's turns still belong to the parent.
    kept = select(Event.external_id).filter_by(author=author).where(IS_KEPT, ~IS_EARLY)
    kept_ids: set[str] = set()
    for batch in in_batches(times_by_id):
        kept_ids.update(tx.scalars(kept.where(Event.external_id.in_(batch))))
    rows = [
        {"author": author, "external_id": turn_id, "said_at": said_at}
        for turn_id, said_at in times_by_id.items()
        if turn_id not in kept_ids
    ]
    if rows:
        tx.connection().execute(tx.upsert(ForgottenTurn).on_conflict_do_nothing(), rows)


def has_any_turn(tx: Tx, author: str) -> bool:
    return tx.scalar(_ANY_TURN, {"author": author}) is not None


def times_of_turns(tx: Tx, author: str, turn_ids: Collection[str]) -> dict[str, datetime]:
    """Say when each of these turns was said, if it is forgotten."""
    of_author = select(ForgottenTurn.external_id, ForgottenTurn.said_at).filter_by(author=author)
    times: dict[str, datetime] = {}
    for batch in in_batches(turn_ids):
        times.update(tx.execute(of_author.where(ForgottenTurn.external_id.in_(batch))).all())
    return times
