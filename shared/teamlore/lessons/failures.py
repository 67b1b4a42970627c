"""Link a failed command to what made it pass."""

from collections.abc import Sequence

from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session


def record(tx: Tx, session: Session, turns: Sequence[Event]) -> None:
    """Follow the failures in a locked session's next turns. The caller holds the scope's lock."""
