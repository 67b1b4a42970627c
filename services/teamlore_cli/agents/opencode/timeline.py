"""Choose which of a conversation's messages to read. OpenCode changes and deletes them in place."""

from teamlore_cli.capture.transcripts.records import Record, as_object

# A message's time and id, by which messages are ordered.
Place = tuple[int, str]
_START: Place = (0, "")
_YEAR_9000_IN_MILLISECONDS = 221_845_392_000_000


def created_at(record: Record) -> int | None:
    """Return when a session or a message began, in milliseconds, if that is a possible time."""
    created = as_object(record.get("time")).get("created")
    if isinstance(created, int) and 0 <= created < _YEAR_9000_IN_MILLISECONDS:
        return created
    return None


def place_of(message: Record) -> Place:
    return message["time"]["created"], message["id"]


def standing(messages: list[Record], session: Record) -> list[Record]:
    """Leave out the messages that were undone, and those that a fork copied from its parent."""
    # After `/undo`, the messages from this one on stay stored until the next prompt.
    first_undone_id = as_object(session.get("revert")).get("messageID")
    forked_at = created_at(session) or 0
    standing_messages = []
    for message in messages:
        if message["id"] == first_undone_id:
            break
        # A copy keeps its time, so it is older than the fork.
        if message["time"]["created"] >= forked_at:
            standing_messages.append(message)
    return standing_messages


def ready_to_read(messages: list[Record], last_read: dict[str, Place]) -> list[Record]:
    """Return the unread messages. A reply that is still being written holds back the later ones."""
    unfinished = _unfinished_replies(messages)
    ready = []
    for message in messages:
        session_id = message["sessionID"]
        place = place_of(message)
        is_unread = place > last_read.get(session_id, _START)
        is_held_back = session_id in unfinished and place >= unfinished[session_id]
        if is_unread and not is_held_back:
            ready.append(message)
    return ready


def _unfinished_replies(messages: list[Record]) -> dict[str, Place]:
    """Find each session's last reply, if it has not ended. A crash cut off any earlier such one."""
    last_replies = {
        message["sessionID"]: message for message in messages if message["role"] == "assistant"
    }
    return {
        session_id: place_of(reply)
        for session_id, reply in last_replies.items()
        if "completed" not in reply["time"]
    }
