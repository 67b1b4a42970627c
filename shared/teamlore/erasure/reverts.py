"""Erase the messages of commits that were reverted, since what they say no longer holds."""

from collections.abc import Collection

from teamlore.common.lessons import COMMITS_SESSION
from teamlore.db.database import Tx
from teamlore.erasure import retractions, turns
from teamlore.errors import InvalidRequest
from teamlore.evidence.models import Event, Session


def erase(tx: Tx, feed: Session, commit_ids: Collection[str]) -> None:
    """Erase commits from their locked feed. Their ids stay, so they are never stored again."""
    if feed.external_id != COMMITS_SESSION:
        raise InvalidRequest(f"Only {COMMITS_SESSION} holds commits that can be reverted.")
    retractions.retract(tx, feed, commit_ids)
    turns.erase(tx, feed, Event.external_id.in_(commit_ids))
