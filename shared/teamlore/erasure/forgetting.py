"""Forget a conversation: erase it in every scope, with all that came from it, for good."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import select

from teamlore.access.principal import Capability, Principal
from teamlore.common.agent_names import agent_of_session
from teamlore.db.database import Tx, in_batches
from teamlore.erasure import purge
from teamlore.erasure.plans import Plan, targets_of
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.evidence import forgotten
from teamlore.evidence.models import IS_EARLY, IS_KEPT, Event, Session
from teamlore.scopes.models import Scope, ScopeIds, ScopeType


def author_to_forget_for(tx: Tx, in_repo: Sequence[Session], by: Principal) -> str:
    """Say whose conversation these sessions are, and refuse a caller who may not forget it."""
    if any(session.is_feed for session in in_repo):
        raise InvalidRequest("This is a feed, and only a conversation can be forgotten.")
    # The caller's private session, if there is one, comes before the repo's.
    authors = [forgotten.who_began(tx, session) for session in in_repo]
    if not authors:
        return by.name
    if by.can(Capability.OPERATOR):
        return authors[-1]
    if by.name not in authors:
        raise Forbidden(f"Only {authors[-1]}, who began it, or an operator can forget it.")
    return by.name


def parts_of(
    tx: Tx, author: str, external_id: str, in_repo: Sequence[Session], scope_ids: ScopeIds
) -> list[Session]:
    """List a conversation's sessions: those in its repo, and those filed under other keys."""
    named = select(Session).where(
        Session.external_id == external_id,
        Session.scope_id.in_(scope_ids),
        forgotten.BEGUN_BY == author,  # noqa: SIM300
    )
    if agent_of_session(external_id) is None:
        # An agent's id is unique, but one such as "s1" may name another conversation elsewhere.
        repo_ids = [session.id for session in in_repo]
        turn_ids = select(Event.external_id).where(Event.session_id.in_(repo_ids), ~IS_EARLY)
        with_same_turn = select(Event.session_id).where(Event.external_id.in_(turn_ids))
        named = named.where(Session.id.in_(repo_ids) | Session.id.in_(with_same_turn))
    return with_private_copies(tx, tx.scalars(named).all())


def with_private_copies(tx: Tx, chosen: Sequence[Session]) -> list[Session]:
    """Add the sessions in which anyone went on privately, since each opens with a copy."""
    found = set(chosen)
    for session in chosen:
        scope = tx.get_cached(Scope, session.scope_id)
        if scope.type == ScopeType.REPO and not session.is_feed:
            private_ids = select(Scope.id).filter_by(type=ScopeType.PRIVATE, key=scope.key)
            turn_ids = select(Event.external_id).filter_by(session_id=session.id).correlate(None)
            copies = select(Session).filter_by(external_id=session.external_id).join(Event)
            copies = copies.where(Session.scope_id.in_(private_ids), Event.seq == 1)
            found.update(tx.scalars(copies.where(Event.external_id.in_(turn_ids))))
    return sorted(found, key=lambda session: session.scope_id)


def preview(tx: Tx, parts: Sequence[Session]) -> list[Plan]:
    """Say what `forget` would erase. This only reads."""
    return purge.preview(tx, targets_of(parts, keeps_reviewed=False))


def forget(
    tx: Tx,
    author: str,
    external_id: str,
    parts: Sequence[Session],
    unsent_turns: Mapping[str, datetime],
    by: Principal,
) -> list[Plan]:
    """Erase a conversation's sessions, and refuse it from now on.

    `unsent_turns` are the times, by id, of the turns that only the caller's machine has.
    """
    forgotten.add_session(tx, author, external_id)
    plans = erase(tx, dict.fromkeys(parts, author), by.name)
    forgotten.add_turns(tx, author, external_id, unsent_turns)
    return plans


def erase(tx: Tx, authors: Mapping[Session, str], actor: str) -> list[Plan]:
    """Erase sessions, each given with the author who has forgotten it."""
    plans = purge.run(tx, targets_of(authors, keeps_reviewed=False), actor)
    # Under the purge's locks, so that no turn is missed.
    for session, author in authors.items():
        turns = select(Event.external_id, Event.created_at).filter_by(session_id=session.id)
        forgotten.add_turns(tx, author, session.external_id, dict(tx.execute(turns).all()))
    return plans


def sessions_with_copies(
    tx: Tx, external_id: str, parts: Sequence[Session], scope_ids: ScopeIds
) -> list[str]:
    """Name the other conversations that hold some of its turns, as a fork in another scope may."""
    agent = agent_of_session(external_id)
    if agent is None or not agent.has_global_event_ids:
        return []
    part_ids = [session.id for session in parts]
    turn_ids = select(Event.external_id).where(Event.session_id.in_(part_ids), ~IS_EARLY)
    others = select(Session.external_id).join(Event).where(IS_KEPT).distinct()
    others = others.where(Session.scope_id.in_(scope_ids), Session.external_id != external_id)
    names: set[str] = set()
    for batch in in_batches(tx.scalars(turn_ids).all()):
        names.update(tx.scalars(others.where(Event.external_id.in_(batch))))
    return sorted(names)
