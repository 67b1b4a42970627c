"""Send a spool's requests, in order within each conversation.

A request that fails holds back only its own conversation. If the gateway crashes on it, that may
be an outage, so it is set aside only after the gateway has stored another conversation's turns.
"""

import time
from pathlib import Path
from typing import NamedTuple

from teamlore import (
    Conflict,
    Forbidden,
    InvalidRequest,
    NotFound,
    RateLimited,
    TeamloreError,
    Unauthorized,
    Unavailable,
)
from teamlore.common.json_types import JsonObject
from teamlore.local.connection import Connection
from teamlore_cli.capture import health
from teamlore_cli.capture.formats import OPTIONAL_REQUESTS
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool, read_entry

_TRIES_BEFORE_SETTING_ASIDE = 3
# A pass ends when nothing has got through for this long. One request's timeout is shorter.
_OUTAGE_SECONDS = 45
_TOO_OLD = "gateway_too_old"


class _Conversation(NamedTuple):
    repo: str
    # None for the events of git hooks.
    session_id: str | None


class _Queued(NamedTuple):
    path: Path
    operation: str
    arguments: JsonObject
    conversation: _Conversation


class Delivery:
    """One pass over the outbox."""

    def __init__(self, spool: Spool, connection: Connection) -> None:
        self._spool = spool
        self._connection = connection
        # The repo and branch of each batch of turns that the gateway took.
        self.updated_branches: set[tuple[str, str | None]] = set()
        # Access may be granted later, or a lock released, so these repos' requests stay queued.
        self._held_repos: dict[str, TeamloreError] = {}
        self._failed_conversations: dict[_Conversation, TeamloreError] = {}
        # The requests that the gateway has crashed on since it last stored turns.
        self._crashed_requests: list[_Queued] = []
        self._last_success = time.monotonic()

    def run(self) -> TeamloreError | None:
        """Send what can be sent. If requests are left, return an error that says why."""
        while self._send_queued():
            while self._crashed_requests:
                self._retry_or_set_aside(self._crashed_requests.pop())
        errors = [*self._failed_conversations.values(), *self._held_repos.values()]
        return errors[0] if errors else None

    def _send_queued(self) -> bool:
        """Go through the outbox. Stop and return True once a crash is known to be no outage."""
        for path in self._spool.waiting("outbox"):
            request = self._read(path)
            if request is None or self._is_held_back(request.conversation):
                continue
            has_stored_turns = self._try(request) and request.operation == "append_events"
            if has_stored_turns and self._crashed_requests:
                return True
        return False

    def _read(self, path: Path) -> _Queued | None:
        try:
            entry = read_entry(path)
            arguments = entry["arguments"]
            conversation = _Conversation(arguments["scopeKey"], arguments.get("sessionId"))
            return _Queued(path, entry["operation"], arguments, conversation)
        except (KeyError, TypeError, ValueError) as error:
            set_aside(self._spool, path, error)
            return None

    def _is_held_back(self, conversation: _Conversation) -> bool:
        if conversation.repo in self._held_repos:
            return True
        return conversation in self._failed_conversations

    def _try(self, request: _Queued) -> bool:
        """Send a request, and say whether the gateway took it."""
        try:
            self._send(request)
        except Forbidden as error:
            self._held_repos[request.conversation.repo] = error
        except TeamloreError as error:
            self._note_failure(request, error)
        else:
            return True
        return False

    def _note_failure(self, request: _Queued, error: TeamloreError) -> None:
        if error.code == "busy":
            self._held_repos[request.conversation.repo] = error
            return
        if isinstance(error, Unauthorized | RateLimited) or error.code == "invalid_setting":
            # Every other request would fail as well.
            raise error
        if _is_refusal_of_private(request, error):
            message = "The gateway is too old for private conversations. They wait for its upgrade."
            self._failed_conversations[request.conversation] = Conflict(message, code=_TOO_OLD)
            return
        if not isinstance(error, Unavailable) and not is_crash(error):
            set_aside(self._spool, request.path, error)
            return
        if time.monotonic() - self._last_success > _OUTAGE_SECONDS:
            raise error
        self._failed_conversations[request.conversation] = error
        if is_crash(error):
            self._crashed_requests.append(request)

    def _retry_or_set_aside(self, request: _Queued) -> None:
        for attempt in range(1, _TRIES_BEFORE_SETTING_ASIDE + 1):
            try:
                self._send(request)
                break
            except TeamloreError as error:
                if not is_crash(error):
                    return
                if attempt == _TRIES_BEFORE_SETTING_ASIDE:
                    set_aside(self._spool, request.path, error)
        del self._failed_conversations[request.conversation]

    def _send(self, request: _Queued) -> None:
        repo, session_id = request.conversation
        try:
            self._connection.post(f"/v1/{request.operation}", request.arguments)
        except NotFound as error:
            # A fork with no turn of its own has nothing to distill, and an older gateway keeps
            # no log of uses and no digests of lines.
            if error.code != "session_not_found" and request.operation not in OPTIONAL_REQUESTS:
                raise
        request.path.unlink()
        self._last_success = time.monotonic()
        if request.operation == "append_events":
            self.updated_branches.add((repo, request.arguments.get("branch")))
            health.record_capture(self._spool, str(session_id))


def _is_refusal_of_private(request: _Queued, error: TeamloreError) -> bool:
    is_about_scope = isinstance(error, InvalidRequest) and "scope: " in error.message
    return is_about_scope and request.arguments.get("scope") == "private"


def is_crash(error: TeamloreError) -> bool:
    """Say whether the gateway failed in a way that it has no name for."""
    return error.code == "internal_error"


def set_aside(spool: Spool, path: Path, error: Exception) -> None:
    """Move a file that can never succeed out of its queue, and log why."""
    log_problem(f"set aside {path.name}", error)
    spool.set_aside(path)
