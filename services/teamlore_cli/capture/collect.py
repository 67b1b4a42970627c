"""Turn a hook's note into requests in the outbox. This works while the gateway is unreachable.

A hook can report a prompt or reply before the transcript holds it. That text is queued as an "early
turn", with an id made from its content, so that the gateway can match the transcript's copy to it.
"""

import platform
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from teamlore import TeamloreError
from teamlore.common import limits
from teamlore.common.early_turns import early_id
from teamlore.common.json_types import JsonObject
from teamlore.common.redaction import redact_edges
from teamlore.common.sanitize import sanitize
from teamlore.common.shapes import Shape
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.changed_files import ChangedFiles
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.capture.formats import RECORD_LINES
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.cursors import Cursor, CursorFile
from teamlore_cli.capture.transcripts.filing import Filing, Start
from teamlore_cli.capture.transcripts.locations import can_be_read_again
from teamlore_cli.capture.transcripts.records import as_branch, as_id
from teamlore_cli.capture.transcripts.screening import Screen
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.capture.transcripts.turns import Turn
from teamlore_cli.capture.transcripts.typed_text import typed_text

# How long a transcript may take to catch up with the reply that a hook reported.
_MAX_TRANSCRIPT_LAG_SECONDS = 1.5
_LAG_POLL_SECONDS = 0.25
_GATEWAY_TIMEOUT_SECONDS = 2
_MAX_REPLY_IDS = 50
_EVENTS_THAT_DISTILL = (HookEvent.BEFORE_COMPACTION, HookEvent.SESSION_END)


class CheckedNote(Shape):
    """A `formats.Note` as it is read back from the spool, with defaults for its optional keys."""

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
    """Handles one note: reads its transcript, and queues the new turns in the outbox."""

    def __init__(self, spool: Spool, note: CheckedNote) -> None:
        self._spool = spool
        self._note = note
        self._transcript_path: Path | None = None
        self._cursor_file: CursorFile | None = None
        cursor = None
        if note.transcript:
            self._transcript_path = Path(note.folder, Path(note.transcript).expanduser())
            self._cursor_file = CursorFile.of_hooks(self._transcript_path, spool)
            cursor = self._cursor_file.load()

        # None until the transcript has been read.
        self._position = cursor.position if cursor else None
        self._changed_files = ChangedFiles(cursor.blobs if cursor else {})
        # The early ids of the replies that were read from the transcript.
        self._reply_ids = cursor.replies if cursor else []
        # How many events the gateway is known to hold, for each of the conversation's sessions.
        self._stored_counts = cursor.sessions if cursor else {}

        # True if the transcript ends in a stretch that must not be sent.
        self._is_withholding = False

        self._repo_of_hook = checkout.repo_key(note.folder)
        if cursor:
            start = Start(cursor.repo, cursor.position.state.get("cwd"))
        else:
            start = self._start_in_transcript() or Start(self._repo_of_hook, note.folder)
        self._filing = Filing(start, cursor.moved_to if cursor else None, only_set_up=True)
        # The repo that `_stored_counts` is about.
        self.repo = self._filing.repo

    def run(self) -> list[str]:
        """Queue the conversation's new turns, and return the ids of its sessions."""
        note = self._note
        if note.event == HookEvent.SESSION_START:
            return []
        if self._gateway_has_lost_turns():
            # Read the transcript again from the start.
            self._position = None
            self._filing.moved_to = None
        self._queue_new_turns()

        if note.event == HookEvent.PROMPT:
            role = "user"
            text = typed_text([note.said])
        else:
            role = "assistant"
            text = note.said
        if text:
            self._wait_for_transcript(early_id(role, text))
        if not self._is_withholding:
            self._fall_back_on_session_in_note()
            if text:
                self._queue_early_turn(role, text)

        if note.event in _EVENTS_THAT_DISTILL:
            self._queue_distilling()
        return list(self._stored_counts)

    def record_delivery(self, connection: Connection) -> None:
        """Save how many turns the gateway now holds, so that a later loss can be detected."""
        if self._cursor_file is None:
            return
        cursor = self._cursor_file.load()
        if cursor is None:
            return
        for session_id in cursor.sessions:
            cursor.sessions[session_id] = self._count_stored(connection, session_id)
        self._cursor_file.save(cursor)

    def _start_in_transcript(self) -> Start | None:
        """Return where the transcript says that the conversation began, if that folder exists."""
        if self._transcript_path is None or not can_be_read_again(self._transcript_path):
            return None
        transcript = Transcript(self._transcript_path)
        # Reading the first turn makes the reader set `state.cwd`.
        next(transcript.turns(), None)
        folder = transcript.reader.state.cwd if transcript.reader else None
        if not folder or not Path(folder).is_dir():
            return None
        return Start(checkout.repo_key(folder), folder)

    def _gateway_has_lost_turns(self) -> bool:
        """Check the cursor against the gateway, whose database may have been restored."""
        try:
            connection = Connection(
                timeout=_GATEWAY_TIMEOUT_SECONDS, as_agent=True, starts_gateway=False
            )
            return any(
                self._count_stored(connection, session_id) < count
                for session_id, count in self._stored_counts.items()
            )
        except TeamloreError:
            return False

    def _count_stored(self, connection: Connection, session_id: str) -> int:
        arguments = session_arguments(self.repo, session_id)
        status = connection.post("/v1/session_status", arguments)["result"]
        return int(status["rawEventCount"])

    def _queue_new_turns(self) -> None:
        path = self._transcript_path
        if path is None or self._cursor_file is None or not can_be_read_again(path):
            return
        transcript = Transcript(path, self._position)
        screen = Screen(transcript)
        self._queue(self._filing.file(screen.turns()), transcript)
        self._is_withholding = screen.is_withholding
        self._enter(self._filing.repo)
        if transcript.position is None:
            return
        self._position = transcript.position
        cursor = Cursor(
            position=transcript.position,
            repo=self._filing.start.repo,
            moved_to=self._filing.moved_to,
            sessions=self._stored_counts,
            blobs=self._changed_files.most_recent(),
            replies=self._reply_ids[-_MAX_REPLY_IDS:],
        )
        self._cursor_file.save(cursor)

    def _enter(self, repo: str) -> None:
        """Follow the conversation into a repo, if it is not there already."""
        if repo != self.repo:
            self.repo = repo
            self._stored_counts = {}
            self._changed_files = ChangedFiles({})

    def _wait_for_transcript(self, reply_id: str) -> None:
        """Poll the transcript briefly, until it holds the reply that the hook reported."""
        while self._position and reply_id not in self._reply_ids:
            age = time.time() - self._note.at
            # The age is negative if the clock was set back.
            if age < 0 or age >= _MAX_TRANSCRIPT_LAG_SECONDS:
                return
            time.sleep(_LAG_POLL_SECONDS)
            self._queue_new_turns()

    def _fall_back_on_session_in_note(self) -> None:
        """Take the session from the note if no transcript has named one."""
        session = as_id(self._note.session)
        if session and not self._stored_counts and self._position is None:
            self._stored_counts[f"{self._note.agent}:{session}"] = 0

    def _queue_early_turn(self, role: str, text: str) -> None:
        """Queue the text that the hook reported, unless the transcript already had it."""
        turn_id = early_id(role, text)
        if not self._stored_counts or turn_id in self._reply_ids:
            return
        created_at = datetime.fromtimestamp(self._note.at, UTC).isoformat()
        if self._transcript_path is None:
            # No transcript copy will need matching. An id from the content would drop a repeated
            # message, such as a second "yes", so the id comes from the time.
            turn_id = f"{role}:{created_at}"
        latest_session_id = list(self._stored_counts)[-1]
        turn = Turn(
            session_id=latest_session_id,
            branch=None,
            id=turn_id,
            role=role,
            content=text,
            created_at=created_at,
            metadata={"final": True} if role == "assistant" else {},
            repo=self.repo,
        )
        self._queue([turn], transcript=None)

    def _queue_distilling(self) -> None:
        for session_id in self._stored_counts:
            arguments = session_arguments(self.repo, session_id) | {"retryFailed": True}
            self._spool.add_request("submit_distill_job", arguments)

    def _queue(self, turns: Iterable[Turn], transcript: Transcript | None) -> None:
        annotated_turns = self._with_checkout_state(turns, transcript)
        for batch in batches(annotated_turns, skipped=Counter()):
            arguments = {
                **session_arguments(batch.repo, batch.session_id),
                "branch": batch.branch,
                "forkOf": transcript.parents if transcript else [],
                "events": batch.events,
            }
            self._spool.add_request("append_events", sanitize(arguments))
            if batch.written:
                self._spool.add_request(RECORD_LINES, batch.line_arguments())

    def _with_checkout_state(
        self, turns: Iterable[Turn], transcript: Transcript | None
    ) -> Iterator[Turn]:
        """Set each turn's branch, and add the checkout's state to the last turn's metadata."""
        # Each turn is held back until the next arrives, which is how the last one is known.
        previous_turn = None
        for turn in turns:
            if previous_turn:
                yield previous_turn
            self._track(turn)
            previous_turn = replace(turn, branch=self._branch_of(turn, transcript))
        if previous_turn:
            yield replace(previous_turn, metadata=previous_turn.metadata | self._checkout_state())

    def _track(self, turn: Turn) -> None:
        self._enter(turn.repo)
        self._stored_counts.setdefault(turn.session_id, 0)
        if turn.role == "assistant":
            reply = redact_edges(turn.content, limits.TEXT_BYTES // 2)
            self._reply_ids.append(early_id(turn.role, reply))
        elif file := turn.changed_file():
            self._changed_files.note_change(file.path)

    def _branch_of(self, turn: Turn, transcript: Transcript | None) -> str | None:
        reader = transcript.reader if transcript else None
        branch_of_hook = as_branch(self._note.branch) if turn.repo == self._repo_of_hook else None
        if reader and reader.knows_current_branch:
            return turn.branch or branch_of_hook
        return branch_of_hook or turn.branch

    def _checkout_state(self) -> JsonObject:
        """Return the machine's name, the commit, and the changed files' unsent blob ids."""
        state: JsonObject = {"machine": platform.node()}
        root = checkout.top_level(self._note.folder) if self.repo == self._repo_of_hook else None
        if not root:
            return state
        if blobs := self._changed_files.take_unsent_blobs(root, self._note.at):
            state["blobs"] = [[path, blob] for path, blob in blobs.items()]
        if self._note.commit:
            state["commit"] = self._note.commit
        return state
