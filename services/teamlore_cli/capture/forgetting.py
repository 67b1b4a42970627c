"""Wipe from this machine what it keeps of a conversation, or of a leaked string."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from teamlore.common import leaked_text
from teamlore.common.agent_names import agent_of_session
from teamlore.common.home import file_name_for, home_directory, read_json_object, write_private_json
from teamlore.common.json_types import JsonObject
from teamlore.common.leaked_text import LeakedText
from teamlore.local import erased_texts
from teamlore_cli.capture import cues
from teamlore_cli.capture.control import marks
from teamlore_cli.capture.control.marks import OffRun
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.problems import problem_log
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.told import Told
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.locations import can_be_read_again
from teamlore_cli.capture.transcripts.screening import Screen
from teamlore_cli.capture.transcripts.transcript import Transcript

# The folders of a spool whose files are each about one conversation.
_FOLDERS_BY_CONVERSATION = ("notes", "outbox", "refused", "conversations")
_MIN_PREFIX_CHARS = 4
# For each forgotten conversation: what the gateway must be told, in case it could not be then.
_RECORDS_FOLDER = "forgotten"
_END_OF_TIME = datetime.max.replace(tzinfo=UTC).timestamp()


class _SpoolFile(NamedTuple):
    path: Path
    entry: JsonObject

    @property
    def session_id(self) -> str | None:
        if "arguments" in self.entry:
            return self.entry["arguments"].get("sessionId") or None
        if self.entry.get("session"):
            return f"{self.entry.get('agent')}:{self.entry['session']}"
        return None

    @property
    def transcript(self) -> Path | None:
        # A note names it, and an entry of `conversations` has it as its key.
        name = self.entry.get("transcript") or self.entry.get("key")
        return Path(self.entry.get("folder", ""), Path(name).expanduser()) if name else None


def sessions_named(name: str) -> list[str]:
    """List the conversations on this machine whose id, with or without its agent, starts so."""
    records = _json_files(home_directory() / _RECORDS_FOLDER)
    known = {record.get("sessionId") for _, record in records}
    known |= {file.session_id for file in _spool_files()}
    matches = []
    for session_id in filter(None, known):
        forms = (session_id, session_id.partition(":")[2])
        if name in forms:
            return [session_id]
        if len(name) >= _MIN_PREFIX_CHARS and any(form.startswith(name) for form in forms):
            matches.append(session_id)
    return sorted(matches)


def count_waiting(session_id: str) -> int:
    """Count a conversation's notes and requests that the gateway has not taken."""
    return sum(file.path.parent.name != "conversations" for file in _files_of(session_id))


def _unsent_turns(session_id: str) -> dict[str, str]:
    """Give the time, by id, of each turn on this machine that a fork would copy with its id."""
    agent = agent_of_session(session_id)
    if agent is None or not agent.has_global_event_ids:
        return {}
    record = read_json_object(_record_of(session_id)) or {}
    times: dict[str, str] = record.get("unsentTurns", {})
    now = datetime.now(UTC).isoformat()
    files = _files_of(session_id)
    for file in files:
        for event in file.entry.get("arguments", {}).get("events", []):
            times[event["id"]] = event.get("createdAt") or now
    for path in {file.transcript for file in files}:
        if path and can_be_read_again(path):
            with contextlib.suppress(*READ_ERRORS):
                # An id may be a hash of its text, so those of a paused stretch are not sent.
                for turn in Screen(Transcript(path), is_dry_run=True).turns():
                    if turn.session_id == session_id:
                        times[turn.id] = turn.created_at or now
    return times


def wipe_conversation(session_id: str) -> dict[str, str]:
    """Stop capturing a conversation, and delete what is kept of it. Return `_unsent_turns`."""
    with _uploads_held():
        unsent = _unsent_turns(session_id)
        write_private_json(_record_of(session_id), {"sessionId": session_id, "unsentTurns": unsent})
        _turn_capture_off(session_id)

        files = _files_of(session_id)
        for file in files:
            file.path.unlink(missing_ok=True)
        _delete_cursors(session_id)
        own_id = session_id.partition(":")[2] or session_id
        Told(own_id).forget()
        _drop_log_lines([own_id, *(file.path.name for file in files)])
    return unsent


def wipe_text(leaked: LeakedText) -> None:
    """Keep a leaked string out of later uploads, and replace it in the spools, cursors and log."""
    with _uploads_held():
        erased_texts.add(leaked.spellings)
        entries = [(file.path, file.entry) for file in _spool_files()]
        for path, entry in [*entries, *_json_files(home_directory() / "cursors")]:
            erased = leaked_text.in_every_string(entry, leaked.erase_from)
            if erased != entry:
                write_private_json(path, erased)
        if problem_log().exists():
            problem_log().write_text(leaked.erase_from(_read_log()), encoding="utf-8")


def drop_caches() -> None:
    """Delete the cached briefings and cues, which may quote what the gateway has just erased."""
    # An uploader may be about to save a briefing that it fetched before.
    with _uploads_held():
        for folder in home_directory().glob("spool/*/briefings"):
            shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(home_directory() / cues.FOLDER, ignore_errors=True)


@contextlib.contextmanager
def _uploads_held() -> Iterator[None]:
    spool = Spool()
    with spool.lock("work", wait=True):
        # A hook that is still completing its note would write it again.
        spool.finished_notes()
        yield


def _turn_capture_off(session_id: str) -> None:
    """Mark the whole conversation as run with capture off, so that no reading sends any of it."""
    now = time.time()
    with marks.changing(session_id, root="", transcript=None, active=Period(now, now)) as mark:
        # A run with no end would end at the conversation's next hook.
        mark["off_runs"] = [OffRun(start=0, end=_END_OF_TIME)]


def _delete_cursors(session_id: str) -> None:
    """A cursor holds what its reader has yet to finish, such as a queued prompt or a to-do list."""
    for path, cursor in _json_files(home_directory() / "cursors"):
        state = cursor.get("position", {}).get("state", {})
        being_read = f"{state.get('agent')}:{state.get('sessionId')}"
        if session_id == being_read or session_id in cursor.get("sessions", {}):
            path.unlink(missing_ok=True)


def _record_of(session_id: str) -> Path:
    return home_directory() / _RECORDS_FOLDER / f"{file_name_for(session_id)}.json"


def _drop_log_lines(names: list[str]) -> None:
    if problem_log().exists():
        lines = _read_log().splitlines(keepends=True)
        kept = [line for line in lines if not any(name in line for name in names)]
        problem_log().write_text("".join(kept), encoding="utf-8")


def _read_log() -> str:
    return problem_log().read_text(encoding="utf-8", errors="replace")


def _files_of(session_id: str) -> list[_SpoolFile]:
    return [file for file in _spool_files() if file.session_id == session_id]


def _spool_files() -> Iterator[_SpoolFile]:
    """Read the spool of every gateway, since a conversation may date from before a login."""
    for name in _FOLDERS_BY_CONVERSATION:
        for folder in home_directory().glob(f"spool/*/{name}"):
            for path, entry in _json_files(folder):
                yield _SpoolFile(path, entry)


def _json_files(folder: Path) -> Iterator[tuple[Path, JsonObject]]:
    for path in sorted(folder.glob("*.json")):
        if entry := read_json_object(path):
            yield path, entry
