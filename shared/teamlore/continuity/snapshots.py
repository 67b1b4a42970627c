"""Snapshots: notes of a milestone, with the checkout's state and the end of the log."""

from sqlalchemy import select

from teamlore.checkpoints.models import SNAPSHOT, Checkpoint
from teamlore.common.scope_paths import slug
from teamlore.common.text import one_line
from teamlore.continuity import log, records
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.evidence.models import Session
from teamlore.evidence.typed import Typed

DEFAULT_LABEL = "snapshot"
_SUMMARY_CHARS = 500


def take(
    tx: Tx,
    scope_id: int,
    *,
    label: str,
    note: str,
    checkout_state: str | None,
    source: str,
    author: str,
) -> Checkpoint:
    """Store a snapshot, and record it in the scope's log."""
    session = log.lock(tx, scope_id, author)
    label = slug(label) or DEFAULT_LABEL
    name = f"{tx.now():%Y-%m-%d_%H%M%S}--{label}"
    if records.find(tx, scope_id, SNAPSHOT, name):
        # Another snapshot got this label in the same second.
        name += f"-{session.last_seq}"
    # Render first, so that the text shows the end of the log without the snapshot's own event.
    text = _render(name, note, session, checkout_state)

    summary = f"Snapshot {label}"
    if note:
        summary += f": {note}"
    typed = Typed(kind=SNAPSHOT, source=source)
    event = log.record(tx, session, one_line(summary, _SUMMARY_CHARS), typed, author)
    return records.add(tx, scope_id, SNAPSHOT, name, text=text, details={}, event=event)


def listing(scope_id: int) -> Listing[Checkpoint]:
    """List a scope's snapshots, newest first."""
    snapshots = select(Checkpoint).filter_by(scope_id=scope_id, source=SNAPSHOT)
    return Listing(snapshots, by=Checkpoint.id, descending=True)


def _render(name: str, note: str, session: Session, checkout_state: str | None) -> str:
    end_of_log = f"Events: {session.last_seq}"
    if session.last_seq:
        end_of_log += f", the last with hash {session.chain_head}"
    paragraphs = [f"# Snapshot {name}", note, end_of_log, checkout_state]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"
