"""The JSON files in a spool. Later releases must read older files, so make new keys optional.

These are typed dicts because hooks write them, and importing pydantic is too slow for a hook.
"""

from typing import NotRequired, TypedDict

from teamlore.common.json_types import JsonObject

# Written into every note and request, under the key `version`.
VERSION = 1
# What a conversation was told, and the digests of the lines that it wrote.
RECORD_USES = "record_uses"
RECORD_LINES = "record_lines"
# These requests in the outbox hold no turns, and an older gateway does without them.
OPTIONAL_REQUESTS = (RECORD_USES, RECORD_LINES)


class Note(TypedDict):
    """What a hook leaves for the uploader, which reads it as a `collect.CheckedNote`."""

    # A `HookEvent`.
    event: str
    folder: str
    agent: str
    # When the hook ran, in seconds since the epoch.
    at: float
    transcript: NotRequired[str | None]
    # The agent's own id for the session.
    session: NotRequired[str | None]
    commit: NotRequired[str | None]
    branch: NotRequired[str | None]
    # The prompt or the reply that the hook was told of.
    said: NotRequired[str]


class Request(TypedDict):
    """A call to the gateway that waits in the outbox."""

    operation: str
    arguments: JsonObject


class CachedBriefing(TypedDict):
    # When it was fetched, in seconds since the epoch.
    at: float
    branch: str | None
    # The result of `get_briefing`.
    briefing: JsonObject


def session_id_of(note: Note) -> str:
    """Return the gateway's id for a note's conversation."""
    return f"{note['agent']}:{note['session']}"
