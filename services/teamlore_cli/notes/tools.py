"""The `markdown` profile's three MCP tools, on the files of a checkout."""

import math
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pydantic import ValidationError

from teamlore import InvalidRequest, TeamloreError
from teamlore.common import tool_results
from teamlore.common.json_types import JsonObject
from teamlore.common.tool_schemas import input_schema
from teamlore.local import working_directory
from teamlore.local.connection import Connection
from teamlore_cli.notes import fetching, mirror, proposing, status
from teamlore_cli.notes.folder import Folder
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Arguments, Proposal, explain, read_proposal
from teamlore_cli.notes.results import Applied, AwaitingReview, Pack, Rejected, Status

_MIRROR_TIMEOUT_SECONDS = 5
_MIRROR_RETRY_SECONDS = 300


class _Tool(NamedTuple):
    description: str
    arguments: type[Arguments]
    run: Callable[[Folder, JsonObject], Mapping[str, object]]
    read_only: bool


def _fetch_context(folder: Folder, arguments: JsonObject) -> Pack:
    return fetching.fetch(folder, fetching.Fetch.model_validate(arguments))


def _propose_update(folder: Folder, arguments: JsonObject) -> Applied | AwaitingReview | Rejected:
    try:
        return proposing.propose(folder, read_proposal(arguments))
    except Rejection as rejection:
        return rejection.as_result()


def _status(folder: Folder, _arguments: JsonObject) -> Status:
    return status.read_status(folder)


_TOOLS = {
    "memory_fetch_context": _Tool(
        "Read this repo's notes. Call it with no query when a session starts, and with a query "
        "before work on an unfamiliar area. Not on every step.",
        arguments=fetching.Fetch,
        run=_fetch_context,
        read_only=True,
    ),
    "memory_propose_update": _Tool(
        "Change the notes. Each intent has its own files: update_current local/current.BRANCH.md, "
        "update_shared local/current.shared.md, session_log any path, add_pitfall pitfalls.md, "
        "record_decision decisions.md, refresh_module modules/NAME.md, update_conventions "
        "conventions.md; archive_stale moves a section to archive/NAME.md. Lasting changes need "
        "sources, and wait for a person. A decision needs lines for Date, Status and Confidence. "
        "If it is rejected, mend what the message names.",
        arguments=Proposal,
        run=_propose_update,
        read_only=False,
    ),
    "memory_status": _Tool(
        "The state of the notes: files, staged proposals and their drift, secrets and the lock.",
        arguments=Arguments,
        run=_status,
        read_only=True,
    ),
}


def definitions() -> list[JsonObject]:
    """Describe the tools, as MCP lists them."""
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": input_schema(tool.arguments),
            "annotations": {"readOnlyHint": tool.read_only, "openWorldHint": False},
        }
        for name, tool in _TOOLS.items()
    ]


class NotesTools:
    """Runs the tools on the notes around the working directory."""

    def __init__(self) -> None:
        # The last commit that we tried to send to the gateway, and when to retry.
        self._attempted_commit: str | None = None
        self._retry_at = 0.0

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        """Run a tool, bring the gateway's copy of the notes up to date, and return MCP's result."""
        folder = Folder.find(working_directory.require())
        try:
            result = _TOOLS[name].run(folder, arguments)
        except ValidationError as error:
            raise InvalidRequest(explain(error)) from None
        self._mirror(str(folder.root))
        return tool_results.bare(dict(result))

    def _mirror(self, root: str) -> None:
        commit = mirror.last_change(root)
        if not commit:
            return
        if commit == self._attempted_commit and time.monotonic() <= self._retry_at:
            return
        self._attempted_commit = commit
        self._retry_at = time.monotonic() + _MIRROR_RETRY_SECONDS
        try:
            mirror.send(root, commit, Connection(timeout=_MIRROR_TIMEOUT_SECONDS, as_agent=True))
        except TeamloreError:
            # The notes work without a gateway, so a failure here is not an error.
            return
        # The commit was delivered, so never retry it.
        self._retry_at = math.inf
