"""Keep a private conversation private, whatever a later upload says.

Each person's private conversations in a repo have a scope of their own, which no grant opens. So
all that is derived from them is private too, with no further check.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import select

from teamlore.common.agent_names import agent_of_session
from teamlore.common.early_turns import early_id
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, Session
from teamlore.evidence.sessions import NewEvent


class Run(NamedTuple):
    """Consecutive turns with one author and one branch."""

    author: str
    branch: str | None
    turns: list[NewEvent]


def continues_one(
    tx: Tx, private_id: int, external_id: str, events: Sequence[NewEvent], parents: Sequence[str]
) -> bool:
    """Say whether a session is a fork of a private one, and so would repeat its turns."""
    unshared = select(Session.id).where(Session.scope_id == private_id, Session.shared_at.is_(None))
    if parents and tx.scalar(unshared.where(Session.external_id.in_(parents)).limit(1)):
        return True

    agent = agent_of_session(external_id)
    if agent is None or not agent.has_global_event_ids:
        return False
    # An early id is made from the text, so two sessions can share it by chance.
    ids = [
        event.external_id
        for event in events
        if event.external_id != early_id(event.role, event.content)
    ]
    copied = unshared.join(Event).where(Event.external_id.in_(ids))
    return tx.scalar(copied.limit(1)) is not None


def copy_public_start(tx: Tx, private: Session, repo_id: int) -> None:
    """Begin a conversation that became private midway with the turns that the repo has of it.

    Its author then has all of it in one place, under the same numbers.
    """
    public = sessions.find(tx, repo_id, private.external_id)
    if public is None:
        return
    private.purged_at = public.purged_at
    for run in runs_of_turns(tx, public):
        sessions.append(tx, private, run.turns, author=run.author, branch=run.branch)


def runs_of_turns(tx: Tx, session: Session) -> list[Run]:
    """Read a session's turns in the form in which they can be appended to another."""
    stored = sessions.window(tx, session.id, 0, session.last_seq)
    return [
        Run(author, branch, [NewEvent.copy_of(event) for event in events])
        for (author, branch), events in groupby(stored, lambda event: (event.author, event.branch))
    ]
