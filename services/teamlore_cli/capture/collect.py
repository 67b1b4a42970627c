"""Turn a hook's note into requests in the outbox. The gateway need not be there."""

import contextlib
import os
import platform
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from teamlore import TeamloreError
from teamlore.common import cited_files
from teamlore.common.early_turns import early_id
from teamlore.common.redaction import redact
from teamlore.common.sanitize import sanitize
from teamlore.common.shapes import Shape
from teamlore.local import checkout, freshness
from teamlore.local.connection import Connection
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.cursors import Cursor, CursorFile
from teamlore_cli.capture.transcripts.reader import Turn, branch_name, name_for
from teamlore_cli.capture.transcripts.rooting import changed_file
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.typed_text import typed_text

# How long a transcript may take to catch up with the reply that a hook reported.
_LAG_SECONDS = 1.5
_ENDINGS = ("PreCompact", "SessionEnd")
_FILES_KEPT = 200
_REPLIES_KEPT = 50


class Note(Shape):
    """Notes outlive releases: add fields only with defaults."""

    event: str
    folder: str
    agent: str
    at: float
    transcript: str | None = None
    session: str | None = None
    commit: str | None = None
    branch: str | None = None
    said: str = ""


class Capture:
    def __init__(self, spool: Spool, note: Note) -> None:
        self._spool, self._note = spool, note
        self._path = (
            Path(note.folder, Path(note.transcript).expanduser()) if note.transcript else None
        )
        self._file = self._path and CursorFile(self._path, spool.folder.name, "(hooks)")
        self._cursor = self._file.load() if self._file else None
        here = checkout.repo_key(note.folder)
        # A conversation stays in its repo when the agent steps into another.
        self.repo = self._cursor.repo if self._cursor else self._repo_at_its_start() or here
        self._is_at_home = here == self.repo
        self._blobs = dict(self._cursor.blobs) if self._cursor else {}
        self._replies = list(self._cursor.replies) if self._cursor else []
        self._sessions = dict(self._cursor.sessions) if self._cursor else {}
        self._branch = branch_name(note.branch) if self._is_at_home else None

    def run(self) -> list[str]:
        """Returns the conversation's sessions."""
        note = self._note
        if note.event == "SessionStart":
            return []
        self._distrust_cursor_if_turns_are_lost()
        self._read()
        role = "user" if note.event == "UserPromptSubmit" else "assistant"
        said = typed_text([note.said]) if role == "user" else note.said
        expected = said and early_id(role, said)
        while expected and self._cursor and expected not in self._replies:
            if not 0 <= time.time() - note.at < _LAG_SECONDS:
                break
            time.sleep(0.25)
            self._read()
        if not self._sessions and name_for(note.session) and not self._cursor:
            self._sessions[f"{note.agent}:{name_for(note.session)}"] = 0
        if expected and self._sessions and expected not in self._replies:
            moment = datetime.fromtimestamp(note.at, UTC).isoformat()
            final = {"final": True} if role == "assistant" else {}
            # With no transcript there is no twin to match, and the same words may be said twice.
            turn_id = expected if self._path else f"{role}:{moment}"
            self._queue(
                [Turn([*self._sessions][-1], None, turn_id, role, said, moment, final)], None
            )
        for session in self._sessions if note.event in _ENDINGS else []:
            arguments = {"scopeKey": self.repo, "sessionId": session, "retryFailed": True}
            self._spool.add_request("submit_distill_job", arguments)
        return list(self._sessions)

    def note_delivery(self, connection: Connection) -> None:
        """Once its turns are sent, so that the loss of even the last of them is noticed."""
        if self._file and (cursor := self._file.load()):
            cursor.sessions = {each: self._held(connection, each) for each in cursor.sessions}
            self._file.save(cursor)

    def _held(self, connection: Connection, session: str) -> int:
        asked = {"scopeKey": self.repo, "sessionId": session}
        return int(connection.post("/v1/session_status", asked)["result"]["rawEventCount"])

    def _repo_at_its_start(self) -> str | None:
        if not (self._path and self._path.is_file()):
            return None
        transcript = Transcript(self._path)
        next(transcript.turns(), None)
        began_in = transcript.reader and transcript.reader.state.cwd
        return checkout.repo_key(began_in) if began_in and Path(began_in).is_dir() else None

    def _distrust_cursor_if_turns_are_lost(self) -> None:
        """The team's database may have been restored from a backup."""
        with contextlib.suppress(TeamloreError):
            connection = Connection(timeout=2, as_agent=True, starts_gateway=False)
            if any(self._held(connection, each) < count for each, count in self._sessions.items()):
                self._cursor = None

    def _read(self) -> None:
        if not (self._path and self._file and self._path.is_file()):
            return
        transcript = Transcript(self._path, self._cursor.position if self._cursor else None)
        self._queue(transcript.turns(), transcript)
        if transcript.position:
            self._cursor = Cursor(
                position=transcript.position,
                repo=self.repo,
                sessions=self._sessions,
                blobs=dict([*self._blobs.items()][-_FILES_KEPT:]),
                replies=self._replies[-_REPLIES_KEPT:],
            )
            self._file.save(self._cursor)

    def _queue(self, turns: Iterable[Turn], transcript: Transcript | None) -> None:
        for first, events in batches(self._stamped(turns), Counter()):
            arguments = {
                "scopeKey": self.repo,
                "sessionId": first.session_id,
                "branch": first.branch,
                "forkOf": transcript.parents if transcript else [],
                "events": events,
            }
            self._spool.add_request("append_events", sanitize(arguments))

    def _stamped(self, turns: Iterable[Turn]) -> Iterator[Turn]:
        """The last turn also says how the checkout stood after it."""
        held = None
        for turn in turns:
            if held:
                yield held
            self._sessions.setdefault(turn.session_id, 0)
            if turn.role == "assistant":
                self._replies.append(early_id(turn.role, redact(turn.content)))
            elif file := changed_file(turn):
                self._blobs.pop(file.path, None)
                self._blobs[file.path] = None
            # Codex records the branch only at its start.
            is_codex = turn.session_id.startswith("codex:")
            branch = (self._branch if is_codex else None) or turn.branch or self._branch
            held = replace(turn, branch=branch)
        if held:
            yield replace(held, metadata=held.metadata | self._checkout_state())

    def _checkout_state(self) -> dict[str, object]:
        state: dict[str, object] = {"machine": platform.node()}
        if not (self._is_at_home and (root := checkout.top_level(self._note.folder))):
            return state
        now = freshness.blob_ids(root, [*self._blobs][-_FILES_KEPT:])
        # Claude Code deletes and renames through the shell, which leaves no fact about the file.
        inside = (path for path in self._blobs if not path.startswith(("/", "~")))
        missing = [path for path in inside if not os.path.lexists(Path(root, path))]
        for path in now:
            with contextlib.suppress(OSError):
                if Path(root, path).stat().st_mtime > self._note.at:
                    now[path] = self._blobs[path] or cited_files.OVERWRITTEN
        now |= dict.fromkeys(missing, cited_files.DELETED)
        if news := [[path, blob] for path, blob in now.items() if self._blobs[path] != blob]:
            state["blobs"] = news
        self._blobs |= now
        return state | ({"commit": self._note.commit} if self._note.commit else {})
