"""Take a person's words, and the time, out of what Cursor wraps around them."""

import re
from datetime import datetime

from teamlore_cli.capture.transcripts.markup import text_in_tag
from teamlore_cli.capture.transcripts.typed_text import typed_text

# Cursor writes these itself when a background task has ended.
_FOLLOW_UPS = (
    "Briefly inform the user about the task result",
    "Perform any necessary follow-up actions",
)
# As in `Wednesday, Sep 16, 2026, 3:37 PM (UTC-4)`.
_TIMESTAMP = re.compile(
    r"(?P<local>.+) \(UTC(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::(?P<minutes>\d\d))?)?\)"
)


def request_in(text: str) -> str:
    """Return what the person typed in a user's message, or "" if Cursor wrote all of it."""
    if "<user_query>" in text:
        text = text_in_tag(text, "user_query")
    elif text.lstrip().startswith("<"):
        # Context in Cursor's own tags, with no query.
        return ""
    if text.startswith(_FOLLOW_UPS):
        return ""
    return typed_text([text])


def time_in(text: str) -> datetime | None:
    """Return the time that Cursor put before the query, if it is there and in English."""
    before_query, _, _ = text.partition("<user_query>")
    stamp = _TIMESTAMP.fullmatch(text_in_tag(before_query, "timestamp"))
    if stamp is None:
        return None
    # A part that is missing, as in `(UTC)`, is zero.
    local, sign, hours, minutes = stamp.groups(default="")
    offset = f"{sign or '+'}{hours.zfill(2)}{minutes.zfill(2)}"
    try:
        return datetime.strptime(f"{local} {offset}", "%A, %b %d, %Y, %I:%M %p %z")
    except ValueError:
        return None
