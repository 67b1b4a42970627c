"""The transcripts that hooks have named, so that one can be caught up if a later hook fails."""

import time
from pathlib import Path

from teamlore.common.home import read_json_object
from teamlore.common.json_types import JsonObject
from teamlore.local import checkout
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.spool import Spool

# For this long after a transcript changed, the checkout is taken to be at the commit of that time.
_JUST_WRITTEN_SECONDS = 30


def remember(spool: Spool, note: Note, *, read_through: float | None = None) -> None:
    """Keep a note's conversation. `read_through` is the time of the last change that was read."""
    key = str(_transcript_of(note))
    known = spool.load("conversations", key) or {}
    entry = {
        "folder": note["folder"],
        "agent": note["agent"],
        "session": note.get("session"),
        "branch": note.get("branch", known.get("branch")),
        "has_ended": note["event"] == HookEvent.SESSION_END,
        "read_through": read_through,
    }
    spool.save("conversations", key, entry)


def mark_read(spool: Spool, note: Note) -> None:
    """Record that a note's transcript is about to be read. What is written later is unread."""
    transcript = _transcript_of(note)
    if note["event"] == HookEvent.SESSION_END:
        spool.forget("conversations", str(transcript))
    else:
        remember(spool, note, read_through=_changed_at(transcript))


def forget_under(spool: Spool, root: Path) -> None:
    """Stop catching up on the conversations of a checkout."""
    for entry in _entries(spool):
        if Path(entry["folder"]).resolve().is_relative_to(root):
            spool.forget("conversations", entry["key"])


def missed_notes(spool: Spool) -> list[Note]:
    """Make a note for each transcript that has changed since it was read, the oldest first."""
    notes = []
    for entry in _entries(spool):
        changed = _changed_at(Path(entry["key"]))
        if changed is None or changed == entry["read_through"]:
            continue
        note = Note(
            event=HookEvent.SESSION_END if entry["has_ended"] else HookEvent.REPLY,
            folder=entry["folder"],
            transcript=entry["key"],
            session=entry["session"],
            agent=entry["agent"],
            branch=entry["branch"],
            at=changed,
        )
        # The hook may only be late, and will then find no turn left to give the commit to.
        if time.time() - changed < _JUST_WRITTEN_SECONDS:
            note["commit"] = checkout.head_commit(entry["folder"])
        notes.append(note)
    return sorted(notes, key=lambda note: note["at"])


def _entries(spool: Spool) -> list[JsonObject]:
    entries = [read_json_object(path) for path in spool.waiting("conversations")]
    return [entry for entry in entries if entry]


def _transcript_of(note: Note) -> Path:
    return Path(note["folder"], Path(note["transcript"] or "").expanduser())


def _changed_at(transcript: Path) -> float | None:
    # Imported here because it loads every reader, and hooks import this module.
    from teamlore_cli.capture.transcripts import last_change

    return last_change.changed_at(transcript)
