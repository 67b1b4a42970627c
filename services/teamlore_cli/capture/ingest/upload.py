"""Send a transcript's new turns to the gateway, and have them distilled."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from teamlore import Unavailable
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.capture.ingest.reports import FileReport
from teamlore_cli.capture.ingest.workload import Workload
from teamlore_cli.capture.transcripts.batching import Batch, batches
from teamlore_cli.capture.transcripts.cursors import Cursor, CursorFile
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.locations import can_be_read_again
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.client import CommandClient

_MAX_ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5


class _SessionCounts(NamedTuple):
    """How many of a session's turns the gateway has."""

    stored: int
    distilled: int


class TranscriptUploader:
    """Uploads transcripts to `repo`, or each to its own repo if that is None."""

    def __init__(self, repo: str | None, batch_id: str | None = None) -> None:
        self._client = CommandClient()
        self._gateway_url = Connection().configured_url
        self._batch_id = batch_id
        self._repo = repo
        self._repo_by_folder: dict[str, str] = {}

    def upload(
        self, path: Path, on_progress: Callable[[int], None] | None = None, *, live: bool = False
    ) -> FileReport:
        """Upload the turns that were added since the last upload.

        `on_progress` is told how many bytes of the file have been read. A `live` conversation is
        still going on, so it is distilled only when enough turns are waiting.
        """
        report = FileReport(path=storable(str(path)))
        cursor_file = CursorFile(path, self._gateway_url, self._repo)
        cursor = cursor_file.load()
        if cursor and can_be_read_again(path) and self._gateway_still_holds(cursor):
            transcript = Transcript(path, cursor.position)
        else:
            transcript = Transcript(path)

        session_ids = []
        try:
            for batch in batches(transcript.turns(), transcript.skipped):
                report.repo = report.repo or self._choose_repo(transcript, cursor)
                appended = self._append(report.repo, batch, transcript.parents, live=live)
                session_ids.append(batch.session_id)
                report.added += appended["added"]
                report.duplicates += appended["duplicates"]
                if on_progress:
                    on_progress(transcript.bytes_read)
        except READ_ERRORS as error:
            report.note_read_error(error)

        if cursor and transcript.resumed:
            report.repo = cursor.repo
            session_ids = [*cursor.sessions, *session_ids]
        # Drop duplicates, and keep the order.
        report.session_ids = list(dict.fromkeys(session_ids))

        if report.repo:
            stored_counts = self._stored_counts(report.repo, report.session_ids)
            if not live:
                self._distill(report.repo, stored_counts)
            if transcript.position and can_be_read_again(path):
                cursor_file.save(
                    Cursor(position=transcript.position, repo=report.repo, sessions=stored_counts)
                )
        report.note_reading(transcript)
        return report

    def survey(self, path: Path, workload: Workload) -> FileReport:
        """Add to the workload what an upload would leave to be distilled. Nothing is written."""
        report = FileReport(path=storable(str(path)))
        transcript = Transcript(path)
        cursor = CursorFile(path, self._gateway_url, self._repo).load()
        on_gateway: dict[str, _SessionCounts] = {}
        turns_read: Counter[str] = Counter()
        try:
            for turn in transcript.turns():
                session_id = turn.session_id
                report.repo = report.repo or self._choose_repo(transcript, cursor)
                if session_id not in on_gateway:
                    on_gateway[session_id] = self._session_counts(report.repo, session_id)
                turns_read[session_id] += 1
                if turns_read[session_id] > on_gateway[session_id].stored:
                    report.added += 1
                if turns_read[session_id] > on_gateway[session_id].distilled:
                    workload.add(report.repo, session_id, turn.content)
        except READ_ERRORS as error:
            report.note_read_error(error)
        report.session_ids = list(on_gateway)
        report.note_reading(transcript)
        return report

    def repo_of(self, path: Path) -> str | None:
        """Return the repo that the transcript would be filed under, or None if it has no turns."""
        transcript = Transcript(path)
        try:
            first_turn = next(transcript.turns(), None)
            return self._choose_repo(transcript, cursor=None) if first_turn else None
        except READ_ERRORS:
            return None

    def _choose_repo(self, transcript: Transcript, cursor: Cursor | None) -> str:
        """Prefer `--repo`, then the transcript's remote, the cursor's repo, and the folder's."""
        assert transcript.reader, "only a recognised transcript has turns"
        state = transcript.reader.state
        if self._repo:
            return self._repo
        if state.remote:
            return state.remote
        if cursor:
            is_same_session = cursor.position.state["sessionId"] == state.session_id
            if transcript.resumed or is_same_session:
                return cursor.repo

        folder = state.cwd or str(transcript.path.absolute().parent)
        if folder not in self._repo_by_folder:
            self._repo_by_folder[folder] = checkout.repo_key(folder)
        return self._repo_by_folder[folder]

    def _gateway_still_holds(self, cursor: Cursor) -> bool:
        """Say whether the gateway still has the cursor's turns. A reset or restore loses some."""
        return all(
            self._session_counts(cursor.repo, session_id).stored >= count
            for session_id, count in cursor.sessions.items()
        )

    def _append(self, repo: str, batch: Batch, parents: list[str], *, live: bool) -> JsonObject:
        arguments = {
            "scopeKey": repo,
            "sessionId": batch.session_id,
            "branch": batch.branch,
            "events": batch.events,
            "bulk": not live,
            "forkOf": parents,
            "batchId": self._batch_id,
        }
        appended: JsonObject = self._call("append_events", arguments)
        return appended

    def _distill(self, repo: str, stored_counts: dict[str, int]) -> None:
        for session_id, count in stored_counts.items():
            # A fork may have no turn of its own yet.
            if count == 0:
                continue
            arguments = {
                "scopeKey": repo,
                "sessionId": session_id,
                "retryFailed": True,
                "batchId": self._batch_id,
            }
            self._call("submit_distill_job", arguments)

    def _stored_counts(self, repo: str, session_ids: list[str]) -> dict[str, int]:
        return {
            session_id: self._session_counts(repo, session_id).stored for session_id in session_ids
        }

    def _session_counts(self, repo: str, session_id: str) -> _SessionCounts:
        status = self._call("session_status", {"scopeKey": repo, "sessionId": session_id})
        stored = status["rawEventCount"]
        return _SessionCounts(stored, distilled=stored - status["eventsSinceLastCheckpoint"])

    def _call(self, operation: str, arguments: JsonObject) -> Any:
        """Call an operation, with retries in case the gateway restarts. All are idempotent."""
        retrying = Retrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=wait_exponential(_FIRST_PAUSE_SECONDS),
            reraise=True,
        )
        return retrying(self._client.call, operation, arguments)
