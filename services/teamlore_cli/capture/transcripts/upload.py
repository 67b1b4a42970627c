"""Send a transcript's new turns to the gateway, and have them distilled."""

import contextlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import Field
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from teamlore import Client, Unavailable
from teamlore.common.shapes import Shape
from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.capture.transcripts.batching import batches
from teamlore_cli.capture.transcripts.cursors import Cursor, CursorFile
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.survey import Workload
from teamlore_cli.capture.transcripts.transcript import Transcript


class FileReport(Shape):
    path: str
    agent: str | None = None
    repo: str | None = None
    session_ids: list[str] = Field(default_factory=list)
    added: int = 0
    duplicates: int = 0
    skipped: dict[str, int] = Field(default_factory=dict)
    warning: str | None = None
    error: str | None = None


class Uploader:
    def __init__(self, repo: str | None, batch_id: str | None = None) -> None:
        self._client = Client()
        self._gateway = Connection().configured_url
        self._batch_id = batch_id
        self._repo = repo
        self._repo_by_folder: dict[str, str] = {}

    def upload(
        self, path: Path, on_progress: Callable[[int], None] = lambda _: None, *, live: bool = False
    ) -> FileReport:
        """A `live` conversation is still going on, so it is distilled at the usual thresholds."""
        report = FileReport(path=storable(str(path)))
        cursor_file = CursorFile(path, self._gateway, self._repo)
        cursor = cursor_file.load()
        trusted = (
            cursor if cursor and path.is_file() and self._gateway_still_holds(cursor) else None
        )
        transcript = Transcript(path, trusted.position if trusted else None)
        sessions: dict[str, None] = {}
        try:
            for first, events in batches(transcript.turns(), transcript.skipped):
                report.repo = report.repo or self._repo_of(transcript, cursor)
                appended = self._call(
                    "append_events",
                    scopeKey=report.repo,
                    sessionId=first.session_id,
                    branch=first.branch,
                    events=events,
                    bulk=not live,
                    forkOf=transcript.parents,
                    batchId=self._batch_id,
                )
                sessions[first.session_id] = None
                report.added += appended["added"]
                report.duplicates += appended["duplicates"]
                on_progress(transcript.bytes_read)
        except READ_ERRORS as error:
            report.error = _unreadable(report, error)

        if trusted and transcript.resumed:
            report.repo, sessions = trusted.repo, dict.fromkeys(trusted.sessions) | sessions
        report.session_ids = list(sessions)
        held = {each: self._event_count(report.repo or "", each) for each in sessions}
        # A fork may have no turn of its own yet.
        for session_id in [] if live else filter(held.get, sessions):
            self._call(
                "submit_distill_job",
                scopeKey=report.repo,
                sessionId=session_id,
                retryFailed=True,
                batchId=self._batch_id,
            )
        if report.repo and transcript.position and path.is_file():
            cursor_file.save(Cursor(position=transcript.position, repo=report.repo, sessions=held))
        _describe(report, transcript)
        return report

    def survey(self, path: Path, workload: Workload) -> FileReport:
        """Add to the workload what an upload would leave to be distilled. Nothing is written."""
        report, transcript = FileReport(path=storable(str(path))), Transcript(path)
        cursor = CursorFile(path, self._gateway, self._repo).load()
        held: dict[str, tuple[int, int]] = {}
        seen: Counter[str] = Counter()
        try:
            for turn in transcript.turns():
                report.repo = report.repo or self._repo_of(transcript, cursor)
                if turn.session_id not in held:
                    status = self._call(
                        "session_status", scopeKey=report.repo, sessionId=turn.session_id
                    )
                    held[turn.session_id] = (
                        status["rawEventCount"],
                        status["eventsSinceLastCheckpoint"],
                    )
                stored, waiting = held[turn.session_id]
                seen[turn.session_id] += 1
                report.added += seen[turn.session_id] > stored
                if seen[turn.session_id] > stored - waiting:
                    workload.add(report.repo, turn.session_id, turn.content)
        except READ_ERRORS as error:
            report.error = _unreadable(report, error)
        report.session_ids = list(held)
        _describe(report, transcript)
        return report

    def repo_of(self, path: Path) -> str | None:
        """Where the transcript would be filed. None if it has no turns."""
        transcript = Transcript(path)
        with contextlib.suppress(*READ_ERRORS):
            if next(transcript.turns(), None):
                return self._repo_of(transcript, None)
        return None

    def _gateway_still_holds(self, cursor: Cursor) -> bool:
        """A cursor must not hide turns from a database that was reset or restored."""
        return all(
            self._event_count(cursor.repo, session_id) >= count
            for session_id, count in cursor.sessions.items()
        )

    def _event_count(self, repo: str, session_id: str) -> int:
        return int(
            self._call("session_status", scopeKey=repo, sessionId=session_id)["rawEventCount"]
        )

    def _repo_of(self, transcript: Transcript, cursor: Cursor | None) -> str:
        assert transcript.reader, "only a recognised transcript has turns"
        state = transcript.reader.state
        same_session = cursor and cursor.position.state["sessionId"] == state.session_id
        if known := self._repo or state.remote:
            return known
        if cursor and (transcript.resumed or same_session):
            return cursor.repo
        folder = state.cwd or str(transcript.path.absolute().parent)
        if folder not in self._repo_by_folder:
            self._repo_by_folder[folder] = checkout.repo_key(folder)
        return self._repo_by_folder[folder]

    def _call(self, operation: str, **arguments: Any) -> Any:
        """Everything here is safe to repeat, so a gateway's restart is ridden out."""
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(3),
            wait=wait_exponential(0.5),
            reraise=True,
        )
        return retrying(self._client.call, operation, arguments)


def _unreadable(report: FileReport, error: Exception) -> str:
    return f"Cannot read {report.path}: {getattr(error, 'strerror', None) or error}."


def _describe(report: FileReport, transcript: Transcript) -> None:
    reader = transcript.reader
    report.agent = reader.agent if reader else None
    report.skipped = dict(+transcript.skipped)
    if report.session_ids or report.error:
        return
    if reader and reader.state.is_subagent:
        report.skipped = {"subagent_files": 1}
        why = "it is a subagent's, not a conversation"
    elif reader:
        why = "nobody says anything in it"
    elif transcript.is_exec_output:
        why = "it is the output of `codex exec --json`; use the rollout in ~/.codex/sessions"
    elif transcript.bytes_read:
        why = "no line of it is a Claude Code or Codex message"
    else:
        why = "it is empty"
    report.warning = f"{report.path} has no turns: {why}."
