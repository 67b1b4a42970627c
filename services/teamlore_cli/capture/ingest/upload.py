"""Send a transcript's new turns to the gateway, and have them distilled."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from teamlore import Conflict, Forbidden, NotFound
from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.local.connection import Connection
from teamlore_cli import paging
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.capture.formats import RECORD_LINES
from teamlore_cli.capture.ingest import healing
from teamlore_cli.capture.ingest.filed_reading import FiledReading
from teamlore_cli.capture.ingest.progress import ShowProgress
from teamlore_cli.capture.ingest.read_ahead import read_ahead
from teamlore_cli.capture.ingest.reports import FileReport
from teamlore_cli.capture.ingest.retrying import call_with_retries
from teamlore_cli.capture.ingest.workload import Workload
from teamlore_cli.capture.spool import Spool
from teamlore_cli.capture.transcripts.batching import Batch, batches
from teamlore_cli.capture.transcripts.cursors import READING_VERSION, Cursor, CursorFile
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.locations import can_be_read_again
from teamlore_cli.capture.transcripts.transcript import Transcript
from teamlore_cli.client import CommandClient

# Enough to keep reading while an embedded gateway starts. A step holds at most one batch.
_STEPS_READ_AHEAD = 64
# These stop one file. The others can still go in.
_FILE_ERRORS = (*READ_ERRORS, UnusableSetting)


class _Step(NamedTuple):
    """The calls that a part of a file needs, once it has been read."""

    send: Callable[[], None]
    path: Path
    bytes_read: int


class _SessionCounts(NamedTuple):
    """How many of a session's turns the gateway has."""

    stored: int
    distilled: int


class TranscriptUploader:
    """Uploads transcripts to `repo`, or each to its own repo if that is None."""

    def __init__(
        self, repo: str | None, batch_id: str | None = None, *, only_set_up: bool = False
    ) -> None:
        """`only_set_up` is as for `Filing`."""
        self._client = CommandClient()
        self._gateway_url = Connection().configured_url
        self._batch_id = batch_id
        self._repo = repo
        self._only_set_up = only_set_up
        self._takes_lines = cache(self._ask_if_lines_are_taken)

    def upload(self, path: Path, *, live: bool = False) -> FileReport:
        """Upload the turns that were added since the last upload.

        A `live` conversation is still going on, so it is distilled only when enough turns wait.
        """
        report = FileReport(path=storable(str(path)))
        for step in self._steps(path, report, live=live):
            step.send()
        return report

    def upload_all(self, paths: Sequence[Path], show_progress: ShowProgress) -> list[FileReport]:
        """Upload the files in order. The next ones are read while the gateway stores this one."""
        reports = {path: FileReport(path=storable(str(path))) for path in paths}
        steps = chain.from_iterable(self._steps(path, reports[path], live=False) for path in paths)
        with read_ahead(steps, _STEPS_READ_AHEAD) as ready_steps:
            for step in ready_steps:
                step.send()
                show_progress(step.path, step.bytes_read)
        return list(reports.values())

    def _steps(self, path: Path, report: FileReport, *, live: bool) -> Iterator[_Step]:
        """Read a file. Only the steps write, so the cursor never moves past what is stored."""
        cursor = self._load_cursor(path)
        if cursor and can_be_read_again(path) and self._can_resume(cursor):
            transcript = Transcript(path, cursor.position)
        else:
            transcript = Transcript(path)
        reading = self._read(transcript, cursor)

        def send(batch: Batch, parents: list[str]) -> None:
            if report.error:
                return
            try:
                if not transcript.resumed and not report.has(batch.repo, batch.session_id):
                    self._heal(path, cursor, batch, report)
                self._append(batch, parents, report, live=live)
            except _FILE_ERRORS as error:
                report.note_error(error)

        try:
            for batch in batches(reading.turns(), transcript.skipped):
                parents = list(transcript.parents)
                yield _Step(partial(send, batch, parents), path, transcript.bytes_read)
        except _FILE_ERRORS as error:
            yield _Step(partial(report.note_error, error), path, transcript.bytes_read)
        finish = partial(self._finish, reading, cursor, report, live=live)
        yield _Step(finish, path, transcript.bytes_read)

    def _finish(
        self, reading: FiledReading, cursor: Cursor | None, report: FileReport, *, live: bool
    ) -> None:
        """Have a file's sessions distilled, and save its cursor."""
        transcript = reading.transcript
        if cursor and transcript.resumed:
            for session_id in cursor.sessions:
                report.count(cursor.current_repo, session_id)
        stored_counts = {
            repo: self._stored_counts(repo, counts.session_ids)
            for repo, counts in report.by_repo.items()
        }
        if not live:
            for repo, counts in stored_counts.items():
                self._distill(repo, counts)
        has_sent_lines = all(map(self._takes_lines, stored_counts))
        next_cursor = reading.next_cursor(stored_counts, has_sent_lines=has_sent_lines)
        if next_cursor and can_be_read_again(transcript.path) and not report.error:
            CursorFile(transcript.path, self._gateway_url, self._repo).save(next_cursor)
        report.note_reading(transcript)

    def survey(self, path: Path, workload: Workload) -> FileReport:
        """Add to the workload what an upload would leave to be distilled. Nothing is written."""
        report = FileReport(path=storable(str(path)))
        cursor = self._load_cursor(path)
        reading = self._read(Transcript(path), cursor, is_dry_run=True)
        session_counts = cache(self._session_counts)
        turns_read: Counter[tuple[str, str]] = Counter()
        try:
            for turn in reading.turns():
                on_gateway = session_counts(turn.repo, turn.session_id)
                turns_read[turn.repo, turn.session_id] += 1
                number = turns_read[turn.repo, turn.session_id]
                added = 1 if number > on_gateway.stored else 0
                report.count(turn.repo, turn.session_id, added=added)
                if number > on_gateway.distilled:
                    workload.add(turn.repo, turn.session_id, turn.content)
        except _FILE_ERRORS as error:
            report.note_error(error)
        report.note_reading(reading.transcript)
        return report

    def repo_of(self, path: Path) -> str | None:
        """Return the repo of the transcript's first turn, or None if it has no turns."""
        reading = self._read(Transcript(path), cursor=None, is_dry_run=True)
        try:
            first_turn = next(reading.turns(), None)
        except _FILE_ERRORS:
            return None
        return first_turn.repo if first_turn else None

    def _load_cursor(self, path: Path) -> Cursor | None:
        cursor = CursorFile(path, self._gateway_url, self._repo).load()
        # That of the hooks still says in which repo the conversation is stored.
        return cursor or CursorFile.of_hooks(path, Spool()).load()

    def _read(
        self, transcript: Transcript, cursor: Cursor | None, *, is_dry_run: bool = False
    ) -> FiledReading:
        return FiledReading(
            transcript, cursor, self._repo, only_set_up=self._only_set_up, is_dry_run=is_dry_run
        )

    def _can_resume(self, cursor: Cursor) -> bool:
        if cursor.reading_version < READING_VERSION:
            return False
        if not cursor.has_sent_lines and self._takes_lines(cursor.current_repo):
            return False
        # The gateway loses turns if its database is reset or restored.
        return all(
            self._session_counts(cursor.current_repo, session_id).stored >= count
            for session_id, count in cursor.sessions.items()
        )

    def _heal(self, path: Path, cursor: Cursor | None, first: Batch, report: FileReport) -> None:
        """Before a session's first batch is sent, correct the turns that the gateway has of it."""
        repo = first.repo
        session_id = first.session_id
        if not can_be_read_again(path) or self._session_counts(repo, session_id).stored == 0:
            return
        reading = self._read(Transcript(path), cursor)
        session = (repo, session_id)
        turns = [turn for turn in reading.turns() if (turn.repo, turn.session_id) == session]

        named = session_arguments(repo, session_id)
        shared = {
            **named,
            "forkOf": reading.transcript.parents,
            "batchId": self._batch_id,
        }
        stored = paging.every(self._client, "list_events", **named)
        try:
            for arguments in healing.corrections(reading.transcript, turns, list(stored)):
                done = self._call("correct_events", shared | arguments)
                corrected = done["replaced"] + done["removed"]
                # The lost turns are about to be sent again, and would count as duplicates.
                added = done["added"]
                report.count(repo, session_id, added=added, duplicates=-added, corrected=corrected)
        except (Conflict, Forbidden, NotFound) as error:
            # `NotFound` comes from a gateway that is too old to have the operation.
            report.warning = f"{session_id} cannot be corrected. {error.message}"

    def _append(self, batch: Batch, parents: list[str], report: FileReport, *, live: bool) -> None:
        arguments = {
            **session_arguments(batch.repo, batch.session_id),
            "branch": batch.branch,
            "events": batch.events,
            "bulk": not live,
            "forkOf": parents,
            "batchId": self._batch_id,
        }
        done = self._call("append_events", arguments)
        report.count(
            batch.repo, batch.session_id, added=done["added"], duplicates=done["duplicates"]
        )
        # Also for turns that were stored before, which may have no digests yet.
        if batch.written and self._takes_lines(batch.repo):
            self._call(RECORD_LINES, batch.line_arguments())

    def _ask_if_lines_are_taken(self, repo: str) -> bool:
        """Say whether the gateway is new enough to store the digests of lines."""
        try:
            self._call("list_line_salts", {"scopeKey": repo})
        except NotFound:
            return False
        return True

    def _distill(self, repo: str, stored_counts: dict[str, int]) -> None:
        for session_id, count in stored_counts.items():
            # A fork may have no turn of its own yet.
            if count == 0:
                continue
            arguments = {
                **session_arguments(repo, session_id),
                "retryFailed": True,
                "batchId": self._batch_id,
            }
            # A session that was purged has nothing to distill.
            with contextlib.suppress(NotFound):
                self._call("submit_distill_job", arguments)

    def _stored_counts(self, repo: str, session_ids: set[str]) -> dict[str, int]:
        return {
            session_id: self._session_counts(repo, session_id).stored
            for session_id in sorted(session_ids)
        }

    def _session_counts(self, repo: str, session_id: str) -> _SessionCounts:
        status = self._call("session_status", session_arguments(repo, session_id))
        stored = status["rawEventCount"]
        return _SessionCounts(stored, distilled=stored - status["eventsSinceLastCheckpoint"])

    def _call(self, operation: str, arguments: JsonObject) -> Any:
        return call_with_retries(self._client, operation, arguments)
