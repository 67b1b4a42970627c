"""The detached process that hooks hand their work to. There is one for each spool."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

from teamlore import Forbidden, NotFound, RateLimited, TeamloreError, Unauthorized, Unavailable
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.capture import briefings
from teamlore_cli.capture.collect import Capture, CheckedNote
from teamlore_cli.capture.formats import Request
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool, read_entry
from teamlore_cli.notes import mirror

# When these retries are used up, the uploader exits. The next hook starts a new one.
_RETRY_PAUSES_SECONDS = (1, 2, 4, 8, 15, 30)
_UPLOAD_TIMEOUT_SECONDS = 30
_POLL_TIMEOUT_SECONDS = 10
_DISTILLING_WAIT_SECONDS = 120
_DISTILLING_POLL_SECONDS = 0.5
_NOTES_POLL_SECONDS = 0.1
_CACHE_LIFETIME_SECONDS = 30 * 86_400
_CODES_OF_GATEWAY_FAULTS = ("internal_error", "invalid_setting")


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

    def run(self) -> None:
        """Work until the spool is empty or gone. Retry if the gateway is unreachable."""
        pauses = list(_RETRY_PAUSES_SECONDS)
        while self._spool.folder.exists():
            try:
                self.work_off()
                self._refresh_after_distilling()
                if self._spool.is_empty():
                    return
            except TeamloreError as error:
                log_problem("upload", error)
                is_temporary = isinstance(error, Unavailable | RateLimited)
                if not is_temporary or not pauses:
                    return
                self._wait_for_note(pauses.pop(0))

    def work_off(self) -> None:
        """Make one pass over the spool. Raises if a request could not be sent yet."""
        with self._spool.lock("work", wait=True):
            self._collect_notes()
            refusal = self._send_outbox()
            if refusal is None:
                self._record_deliveries()
            while self._folders_to_mirror:
                self._mirror_repo_notes(self._folders_to_mirror.pop())
            for repo, branch in self._outdated_briefings:
                # A token may be allowed to write and not to read.
                with contextlib.suppress(Forbidden):
                    briefings.refresh(self._spool, self._connection, repo, branch)
        if refusal:
            raise refusal

    def _collect_notes(self) -> None:
        for path in self._spool.waiting("notes"):
            try:
                self._collect(CheckedNote.model_validate(read_entry(path)))
                path.unlink()
            except Exception as error:
                self._set_aside(path, error)

    def _collect(self, note: CheckedNote) -> None:
        capture = Capture(self._spool, note)
        sessions_to_wait_for = self._mark_outdated(capture.repo, note.branch)
        sessions_to_wait_for.update(capture.run())
        self._undelivered_captures.append(capture)
        self._folders_to_mirror.add(note.folder)

    def _mark_outdated(self, repo: str, branch: str | None) -> set[str]:
        """Mark a briefing for refresh. Return its set of sessions, which the caller may add to."""
        return self._outdated_briefings.setdefault(_RepoBranch(repo, branch), set())

    def _send_outbox(self) -> Forbidden | None:
        """Send the requests in order. Return the last `Forbidden` error, if there was one."""
        refusal = None
        refused_repos = set()
        for path in self._spool.waiting("outbox"):
            try:
                entry = read_entry(path)
                request = Request(operation=entry["operation"], arguments=entry["arguments"])
                repo = request["arguments"]["scopeKey"]
                if repo not in refused_repos:
                    self._send(request)
                    path.unlink()
            except Forbidden as error:
                # Access may be granted later, so this repo's requests stay queued, in order.
                # Other repos' requests are still sent.
                refusal = error
                refused_repos.add(repo)
            except TeamloreError as error:
                if not _is_fault_of_request(error):
                    raise
                self._set_aside(path, error)
            except (KeyError, ValueError) as error:
                self._set_aside(path, error)
        return refusal

    def _send(self, request: Request) -> None:
        arguments = request["arguments"]
        try:
            self._connection.post(f"/v1/{request['operation']}", arguments)
        except NotFound as error:
            # A fork with no turn of its own has nothing to distill.
            if error.code != "session_not_found":
                raise
        if "branch" in arguments:
            self._mark_outdated(arguments["scopeKey"], arguments["branch"])

    def _set_aside(self, path: Path, error: Exception) -> None:
        """Move a file that can never succeed out of its queue, so that it blocks no others."""
        log_problem(f"set aside {path.name}", error)
        self._spool.set_aside(path)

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
        """Refresh each briefing once its sessions are distilled. Return early if a note arrives."""
        # Polling must not restart a gateway that someone has just stopped.
        connection = Connection(timeout=_POLL_TIMEOUT_SECONDS, as_agent=True, starts_gateway=False)
        deadline = time.monotonic() + _DISTILLING_WAIT_SECONDS
        with contextlib.suppress(TeamloreError):
            while self._outdated_briefings and time.monotonic() < deadline:
                self._refresh_ready_briefings(connection)
                if not self._outdated_briefings:
                    break
                if self._wait_for_note(_DISTILLING_POLL_SECONDS):
                    # The outdated briefings are kept for the next pass.
                    return
        self._outdated_briefings = {}

    def _refresh_ready_briefings(self, connection: Connection) -> None:
        for repo_branch, session_ids in list(self._outdated_briefings.items()):
            repo, branch = repo_branch
            if any(_is_distilling(connection, repo, session_id) for session_id in session_ids):
                continue
            briefings.refresh(self._spool, connection, repo, branch)
            del self._outdated_briefings[repo_branch]

    def _wait_for_note(self, seconds: float) -> bool:
        """Wait at most this long for a new note, and say whether one came."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._spool.folder.exists():
            if self._spool.waiting("notes"):
                return True
            time.sleep(_NOTES_POLL_SECONDS)
        return False


def _is_fault_of_request(error: TeamloreError) -> bool:
    """Say whether the request itself is bad, so that sending it again would fail again."""
    if isinstance(error, Unavailable | Unauthorized | RateLimited):
        return False
    return error.code not in _CODES_OF_GATEWAY_FAULTS


def _is_distilling(connection: Connection, repo: str, session_id: str) -> bool:
    arguments = {"scopeKey": repo, "sessionId": session_id, "operation": "distill", "limit": 1}
    jobs = connection.post("/v1/list_jobs", arguments)["result"]
    return any(job["status"] in ("queued", "running") for job in jobs)


def _delete_old_cache_entries(spool: Spool) -> None:
    for path in spool.waiting("reminded") + spool.waiting("briefings"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _CACHE_LIFETIME_SECONDS:
                path.unlink()


def main() -> None:
    spool = Spool()
    try:
        while spool.folder.exists():
            with spool.lock("uploader", wait=False) as is_the_only_uploader:
                if not is_the_only_uploader:
                    return
                Uploader(spool).run()
                _delete_old_cache_entries(spool)
            # Check once more after releasing the lock. A hook that left a note while the lock was
            # held has not started another uploader.
            if not spool.waiting("notes"):
                return
    except Exception as error:
        log_problem("upload", error)


if __name__ == "__main__":
    main()
