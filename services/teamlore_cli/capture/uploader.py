"""Turn a spool's notes into requests, send them, and refresh the cached briefings and cues."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple, cast

from teamlore import Forbidden, RateLimited, TeamloreError, Unavailable
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture import briefings, collisions, conversations, cues, outbox, spool_limits
from teamlore_cli.capture.collect import Capture, CheckedNote
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool, read_entry
from teamlore_cli.notes import mirror

# When these retries are used up, the uploader exits. The next hook starts a new one.
_RETRY_PAUSES_SECONDS = (1, 2, 4, 8, 15, 30)
_UPLOAD_TIMEOUT_SECONDS = 30
_POLL_TIMEOUT_SECONDS = 10
_DISTILLING_WAIT_SECONDS = 120
_DISTILLING_POLL_SECONDS = 0.5
_SPOOL_POLL_SECONDS = 0.1


class _RepoBranch(NamedTuple):
    repo: str
    branch: str | None


class Uploader:
    """Empties a spool, and then brings its cached briefings up to date."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._connection = Connection(timeout=_UPLOAD_TIMEOUT_SECONDS, as_agent=True)
        # The briefings to refresh, each with the ids of the sessions that must be distilled first.
        self._outdated_briefings: dict[_RepoBranch, set[str]] = {}
        self._undelivered_captures: list[Capture] = []
        self._folders_to_mirror: set[str] = set()
        # By repo: the folders that its notes came from.
        self._folders: dict[str, set[str]] = {}
        self._tried_requests: set[Path] = set()

    def run(self) -> bool:
        """Work until the spool is empty, and say whether it is. Retry if the gateway is away."""
        pauses = list(_RETRY_PAUSES_SECONDS)
        while self._spool.folder.exists():
            try:
                self.work_off()
                self._refresh_after_distilling()
                if self._spool.is_empty():
                    return True
            except TeamloreError as error:
                log_problem("upload", error)
                if isinstance(error, Forbidden):
                    # Only that repo's requests wait. The other repos' have been sent.
                    self._refresh_after_distilling()
                if not _is_temporary(error) or not pauses:
                    break
                if isinstance(error, RateLimited):
                    # New work must not cut this pause short.
                    time.sleep(min(error.retry_after, max(_RETRY_PAUSES_SECONDS)))
                self._wait_for_new_work(pauses.pop(0))
        return False

    def work_off(self) -> None:
        """Make one pass over the spool. Raises if a request could not be sent yet."""
        with self._spool.lock("work", wait=True):
            self._collect_notes()
            failure = self._send_outbox()
            # This comes second, so that the hooks' own notes go first and the outbox has room.
            if missed_notes := conversations.missed_notes(self._spool):
                for note in missed_notes:
                    self._spool.add_note(note)
                self._collect_notes()
                failure = self._send_outbox()
            if failure is None:
                self._record_deliveries()
            while self._folders_to_mirror:
                self._mirror_repo_notes(self._folders_to_mirror.pop())
            for repo, branch in self._outdated_briefings:
                # A token may be allowed to write and not to read.
                with contextlib.suppress(Forbidden):
                    self._refresh_caches(self._connection, repo, branch)
        if failure:
            raise failure

    def _collect_notes(self) -> None:
        repos_without_room = spool_limits.repos_without_room(self._spool)
        for path in self._spool.finished_notes():
            try:
                self._collect(cast(Note, read_entry(path)), repos_without_room)
                path.unlink()
            except Exception as error:
                outbox.set_aside(self._spool, path, error)

    def _collect(self, note: Note, repos_without_room: set[str]) -> None:
        checked_note = CheckedNote.model_validate(note)
        if checked_note.transcript:
            # This comes first, so that a transcript that cannot be read is not tried for ever.
            conversations.mark_read(self._spool, note)
        capture = Capture(self._spool, checked_note)
        sessions_to_wait_for = self._mark_outdated(capture.repo, checked_note.branch)
        self._folders_to_mirror.add(checked_note.folder)
        self._folders.setdefault(capture.repo, set()).add(checked_note.folder)
        is_start = checked_note.event == HookEvent.SESSION_START
        if checked_note.transcript and (is_start or capture.repo in repos_without_room):
            # The turns stay in the transcript, and are caught up from there.
            conversations.remember(self._spool, note)
            return
        try:
            sessions_to_wait_for.update(capture.run())
        except UnusableSetting as error:
            # These turns too are caught up from the transcript, once the file is mended.
            log_problem("upload", error)
            conversations.remember(self._spool, note)
            return
        self._undelivered_captures.append(capture)

    def _mark_outdated(self, repo: str, branch: str | None) -> set[str]:
        """Mark a briefing for refresh. Return its set of sessions, which the caller may add to."""
        return self._outdated_briefings.setdefault(_RepoBranch(repo, branch), set())

    def _send_outbox(self) -> TeamloreError | None:
        self._tried_requests = set(self._spool.waiting("outbox"))
        delivery = outbox.Delivery(self._spool, self._connection)
        failure = delivery.run()
        for repo, branch in delivery.updated_branches:
            self._mark_outdated(repo, branch)
        return failure

    def _record_deliveries(self) -> None:
        while self._undelivered_captures:
            capture = self._undelivered_captures.pop()
            # A token may be allowed to write and not to read.
            with contextlib.suppress(Forbidden):
                capture.record_delivery(self._connection)

    def _mirror_repo_notes(self, folder: str) -> None:
        """Send a checkout's committed Markdown notes, if they changed since they were last sent."""
        root = checkout.top_level(folder)
        if not root:
            return
        commit = mirror.last_change(root)
        last_mirrored = self._spool.load("mirrors", root) or {}
        if not commit or commit == last_mirrored.get("commit"):
            return
        try:
            mirror.send(root, commit, self._connection)
            self._spool.save("mirrors", root, {"commit": commit})
        except TeamloreError as error:
            log_problem("mirror", error)

    def _refresh_after_distilling(self) -> None:
        """Refresh each briefing once its sessions are distilled. Return early for new work."""
        # Polling must not restart a gateway that someone has just stopped.
        connection = Connection(timeout=_POLL_TIMEOUT_SECONDS, as_agent=True, starts_gateway=False)
        deadline = time.monotonic() + _DISTILLING_WAIT_SECONDS
        with contextlib.suppress(TeamloreError):
            while self._outdated_briefings and time.monotonic() < deadline:
                self._refresh_ready_briefings(connection)
                if not self._outdated_briefings:
                    break
                if self._wait_for_new_work(_DISTILLING_POLL_SECONDS):
                    # The outdated briefings are kept for the next pass.
                    return
        self._outdated_briefings = {}

    def _refresh_ready_briefings(self, connection: Connection) -> None:
        for repo_branch, session_ids in list(self._outdated_briefings.items()):
            repo, branch = repo_branch
            if any(_is_distilling(connection, repo, session_id) for session_id in session_ids):
                continue
            self._refresh_caches(connection, repo, branch)
            del self._outdated_briefings[repo_branch]

    def _refresh_caches(self, connection: Connection, repo: str, branch: str | None) -> None:
        folders = self._folders.get(repo, set())
        if not folders:
            briefings.refresh(self._spool, connection, repo, branch)
        for folder in folders:
            briefings.refresh(self._spool, connection, repo, branch, folder)
            # A conversation keeps its repo when it moves into another checkout.
            repo_of_folder = checkout.repo_key(folder)
            cues.refresh(connection, repo_of_folder, folder)
            if root := cues.root_of(folder):
                collisions.refresh_cues(connection, repo_of_folder, root)

    def _wait_for_new_work(self, seconds: float) -> bool:
        """Wait at most this long for a new note or request, and say whether one came."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._spool.folder.exists():
            new_requests = set(self._spool.waiting("outbox")) - self._tried_requests
            if new_requests or self._spool.waiting("notes"):
                return True
            time.sleep(_SPOOL_POLL_SECONDS)
        return False


def _is_temporary(error: TeamloreError) -> bool:
    return isinstance(error, Unavailable | RateLimited) or outbox.is_crash(error)


def _is_distilling(connection: Connection, repo: str, session_id: str) -> bool:
    arguments = session_arguments(repo, session_id) | {"operation": "distill", "limit": 1}
    jobs = connection.post("/v1/list_jobs", arguments)["result"]
    return any(job["status"] in ("queued", "running") for job in jobs)
