"""Feeds: sessions that are not conversations, such as a repo's log of typed events.

A feed never ends, is never distilled and has no handoff. Instead, a feed may have a table of the
events that still need attention, which is brought up to date as events are appended.
"""

from collections.abc import Callable, Sequence

from sqlalchemy import insert

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.lessons import INSTRUCTIONS_SESSION
from teamlore.db.database import Tx
from teamlore.evidence import typed
from teamlore.evidence.models import HOT_SESSION, EventColumns, HotRow, Session
from teamlore.ids import digest

Tracker = Callable[[Tx, Session, Sequence[EventColumns]], None]


def _track_hot_rows(tx: Tx, session: Session, events: Sequence[EventColumns]) -> None:
    """Add a `HotRow` for each event, which marks it as waiting to be consolidated."""
    statement = insert(HotRow).values(session_id=session.id, seen_at=session.appended_at)
    rows = [{"seq": event["seq"], "content_hash": digest(event["content"])} for event in events]
    tx.connection().execute(statement, rows)


_TRACKERS: dict[str, Tracker] = {
    HOT_SESSION: _track_hot_rows,
    LOG_SESSION: typed.track_risks,
}


def track(tx: Tx, feed: Session, events: Sequence[EventColumns]) -> None:
    """Update a locked feed's table with the events that were just appended."""
    # Mark the feed as fully distilled, so that no distill job is ever scheduled for it.
    feed.distilled_seq = feed.last_seq
    feed.distilled_chars = feed.chars
    if feed.external_id == INSTRUCTIONS_SESSION:
        # Agents read these files by themselves, so no lesson is drawn from them.
        feed.learned_seq = feed.last_seq
    if track_events := _TRACKERS.get(feed.external_id):
        track_events(tx, feed, events)
