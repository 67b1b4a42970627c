"""Join the git feeds of two scopes, when one scope is moved into the other."""

from teamlore.common.lessons import COMMITS_SESSION
from teamlore.db.database import Tx
from teamlore.erasure import turns
from teamlore.evidence import sessions
from teamlore.evidence.models import GIT_FEEDS, EventRole, Session
from teamlore.evidence.sessions import NewEvent


def join(tx: Tx, old_scope_id: int, new_scope_id: int) -> None:
    """Close each feed of the old scope that the new one has too. The caller locks the feeds.

    The new scope gets the commits that it lacks, and keeps its own instruction files.
    """
    for name in GIT_FEEDS:
        old = sessions.find(tx, old_scope_id, name)
        new = sessions.find(tx, new_scope_id, name)
        if old is None or new is None:
            continue
        if name == COMMITS_SESSION:
            _copy_missing(tx, sessions.lock(tx, old.id), sessions.lock(tx, new.id))
        turns.erase(tx, old)
        # Lessons may refer to the row, so it moves too, under a name that is free.
        old.external_id = f"{name}:{old.id}"
        old.purged_at = tx.now()
    tx.flush()


def _copy_missing(tx: Tx, old: Session, new: Session) -> None:
    copies = [
        NewEvent(
            role=EventRole(event.role),
            content=event.content,
            external_id=event.external_id,
            created_at=event.created_at,
            details=event.details,
        )
        for event in sessions.window(tx, old.id, 0, old.last_seq)
    ]
    if missing := sessions.unseen(tx, new, copies):
        sessions.append(tx, new, missing, author=old.author, branch=None)
