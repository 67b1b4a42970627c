"""The detached process that hooks hand their work to. There is one for each spool."""

import contextlib
import time
from pathlib import Path
from typing import Any

from teamlore import Forbidden, NotFound, RateLimited, TeamloreError, Unauthorized, Unavailable
from teamlore.common.home import make_private_directory, read_json_object
from teamlore.local import checkout
from teamlore.local.connection import Connection
from teamlore_cli.capture import briefings
from teamlore_cli.capture.collect import Capture, Note
from teamlore_cli.capture.spool import VERSION, Spool, log_problem
from teamlore_cli.notes import mirror

# After these, the next hook tries again.
_RETRY_SECONDS = (1, 2, 4, 8, 15, 30)
_DISTILLING_SECONDS = 120
_FORGOTTEN_SECONDS = 30 * 86_400
_NOT_THE_REQUESTS_FAULT = ("internal_error", "invalid_setting")

Place = tuple[str, str | None]


class Uploader:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._connection = Connection(timeout=30, as_agent=True)
        # Repos and branches whose cached briefing is out of date, with their sessions.
        self._behind: dict[Place, set[str]] = {}
        self._captures: list[Capture] = []
        self._checkouts: set[str] = set()

    def work_off(self) -> None:
        """One pass. Raises if something is left for later."""
        with self._spool.lock("work", wait=True):
            self._collect()
            refusal = self._send()
            # A token may be allowed to write and not to read.
            while self._captures and not refusal:
                with contextlib.suppress(Forbidden):
                    self._captures.pop().note_delivery(self._connection)
            while self._checkouts:
                self._mirror_notes(self._checkouts.pop())
            for place in self._behind:
                with contextlib.suppress(Forbidden):
                    briefings.refresh(self._spool, self._connection, *place)
        if refusal:
            raise refusal

    def run(self) -> None:
        pauses = iter(_RETRY_SECONDS)
        while self._spool.folder.exists():
            try:
                self.work_off()
                self._refresh_after_distilling()
                if self._spool.is_empty():
                    return
            except TeamloreError as error:
                log_problem("upload", error)
                may_pass = isinstance(error, Unavailable | RateLimited)
                if not (may_pass and (pause := next(pauses, None))):
                    return
                self._rest(pause)

    def _collect(self) -> None:
        for path in self._spool.waiting("notes"):
            try:
                note = Note.model_validate(_readable(path))
                capture = Capture(self._spool, note)
                self._behind.setdefault((capture.repo, note.branch), set()).update(capture.run())
                self._captures.append(capture)
                self._checkouts.add(note.folder)
                path.unlink()
            except Exception as error:
                self._set_aside(path, error)

    def _mirror_notes(self, folder: str) -> None:
        root = checkout.top_level(folder)
        commit = root and mirror.last_change(root)
        if root and commit and self._spool.kept("mirrors", root) != {"key": root, "commit": commit}:
            try:
                mirror.send(root, commit, self._connection)
                self._spool.keep("mirrors", root, {"commit": commit})
            except TeamloreError as error:
                log_problem("mirror", error)

    def _send(self) -> Forbidden | None:
        refusal, refused_repos = None, set()
        for path in self._spool.waiting("outbox"):
            try:
                request = _readable(path)
                arguments = request["arguments"]
                if arguments["scopeKey"] in refused_repos:
                    continue
                self._post(request["operation"], arguments)
                if "branch" in arguments:
                    self._behind.setdefault((arguments["scopeKey"], arguments["branch"]), set())
                path.unlink()
            except Forbidden as error:
                # A grant can still come. Its turns stay in order, and other repos go on.
                refusal = error
                refused_repos.add(arguments["scopeKey"])
            except (Unavailable, Unauthorized, RateLimited):
                raise
            except (TeamloreError, KeyError, ValueError) as error:
                if isinstance(error, TeamloreError) and error.code in _NOT_THE_REQUESTS_FAULT:
                    raise
                self._set_aside(path, error)
        return refusal

    def _post(self, operation: str, arguments: dict[str, Any]) -> None:
        try:
            self._connection.post(f"/v1/{operation}", arguments)
        except NotFound as error:
            # A fork with no turn of its own has nothing to distill.
            if error.code != "session_not_found":
                raise

    def _refresh_after_distilling(self) -> None:
        # It must not bring back a gateway that someone has just stopped.
        watcher = Connection(timeout=10, as_agent=True, starts_gateway=False)
        deadline = time.monotonic() + _DISTILLING_SECONDS
        with contextlib.suppress(TeamloreError):
            while self._behind and time.monotonic() < deadline:
                for place, sessions in [*self._behind.items()]:
                    if not any(_is_distilling(watcher, place[0], each) for each in sessions):
                        briefings.refresh(self._spool, watcher, *place)
                        del self._behind[place]
                if self._behind and self._rest(0.5):
                    return
        self._behind = {}

    def _rest(self, seconds: float) -> bool:
        """Cut short by a new note, which it says."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._spool.folder.exists():
            if self._spool.waiting("notes"):
                return True
            time.sleep(0.1)
        return False

    def _set_aside(self, path: Path, error: Exception) -> None:
        """It would fail again, and hold up the rest."""
        log_problem(f"set aside {path.name}", error)
        path.replace(make_private_directory(self._spool.folder / "refused") / path.name)


def _readable(path: Path) -> dict[str, Any]:
    found = read_json_object(path)
    if not found or found.get("version") != VERSION:
        raise ValueError(path)
    return found


def _is_distilling(connection: Connection, repo: str, session: str) -> bool:
    asked = {"scopeKey": repo, "sessionId": session, "operation": "distill", "limit": 1}
    jobs = connection.post("/v1/list_jobs", asked)["result"]
    return any(job["status"] in ("queued", "running") for job in jobs)


def _forget_old(spool: Spool) -> None:
    for path in (*spool.waiting("reminded"), *spool.waiting("briefings")):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _FORGOTTEN_SECONDS:
                path.unlink()


def main() -> None:
    spool = Spool()
    try:
        # A hook that came just as this was leaving saw the lock taken, and started no other.
        while spool.folder.exists():
            with spool.lock("uploader", wait=False) as is_the_only_one:
                if not is_the_only_one:
                    return
                Uploader(spool).run()
                _forget_old(spool)
            if not spool.waiting("notes"):
                return
    except Exception as error:
        log_problem("upload", error)


if __name__ == "__main__":
    main()
