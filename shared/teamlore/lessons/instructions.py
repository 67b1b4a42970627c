"""What a repo's instruction files, such as CLAUDE.md, say already."""

from teamlore.common.lessons import INSTRUCTIONS_SESSION
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Event


def current_texts(tx: Tx, scope_id: int) -> list[str]:
    """Return the newest stored text of each instruction file that still exists."""
    feed = sessions.find(tx, scope_id, INSTRUCTIONS_SESSION)
    if feed is None:
        return []
    newest: dict[str, Event] = {}
    for version in sessions.window(tx, feed.id, 0, feed.last_seq):
        details = version.details or {}
        path = str(details.get("path"))
        if details.get("removed"):
            newest.pop(path, None)
        else:
            newest[path] = version
    return [version.content for version in newest.values()]
