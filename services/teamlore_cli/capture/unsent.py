"""The work that waits in the spool, as a starting conversation needs to know it."""

from teamlore.common.home import read_json_object
from teamlore.common.json_types import JsonObject
from teamlore.common.text import one_line
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.formats import OPTIONAL_REQUESTS, Note, session_id_of
from teamlore_cli.capture.spool import Spool

_MAX_UNSENT_FILES = 5
_UNSENT_TEXT_CHARS = 700
_UNSENT_LABELS = {"user": "Last request", "assistant": "Last reply"}


def has_turns(spool: Spool, start: Note) -> bool:
    """Say whether turns of the conversation that starts again still wait to be uploaded."""
    # The notes come first, because a note is deleted only after its requests are in the outbox.
    for path in spool.waiting("notes"):
        note = read_json_object(path) or {}
        if note.get("session") == start["session"] and note["event"] != HookEvent.SESSION_START:
            return True
    for request in _last_requests(spool):
        if request.get("arguments", {}).get("sessionId") == session_id_of(start):
            return True
    return False


def section(spool: Spool, repo: str, folder: str) -> str:
    """Describe the last request and reply in this repo that have not been uploaded yet."""
    texts_by_role = _last_texts_in_outbox(spool, repo)
    # A reply in a note is newer than the outbox, so the outbox's request is dropped as unrelated.
    if reply := _last_reply_in_notes(spool, folder):
        texts_by_role = {"assistant": reply}

    lines = [
        f"- {label}: {one_line(texts_by_role[role], _UNSENT_TEXT_CHARS)}"
        for role, label in _UNSENT_LABELS.items()
        if role in texts_by_role
    ]
    if not lines:
        return ""
    return "\n".join(["## Newer work on this machine, not uploaded yet", *lines])


def _last_requests(spool: Spool) -> list[JsonObject]:
    """Read the last few requests that hold work, the oldest first."""
    requests: list[JsonObject] = []
    for path in reversed(spool.waiting("outbox")):
        request = read_json_object(path) or {}
        if request.get("operation") not in OPTIONAL_REQUESTS:
            requests.insert(0, request)
        if len(requests) == _MAX_UNSENT_FILES:
            break
    return requests


def _last_texts_in_outbox(spool: Spool, repo: str) -> dict[str, str]:
    texts_by_role = {}
    for request in _last_requests(spool):
        arguments = request.get("arguments", {})
        if arguments.get("scopeKey") == repo:
            for event in arguments.get("events", []):
                texts_by_role[event["role"]] = event["content"]
    return texts_by_role


def _last_reply_in_notes(spool: Spool, folder: str) -> str | None:
    reply = None
    for path in spool.waiting("notes")[-_MAX_UNSENT_FILES:]:
        note = read_json_object(path) or {}
        is_reply_here = note.get("event") == HookEvent.REPLY and note.get("folder") == folder
        if is_reply_here and note.get("said"):
            reply = note["said"]
    return reply
