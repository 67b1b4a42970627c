"""The `markdown` profile's three MCP tools, on the files of a checkout."""

import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from teamlore import InvalidRequest, NotFound, TeamloreError
from teamlore.common import tool_results
from teamlore.common.tool_schemas import input_schema
from teamlore.local.connection import Connection
from teamlore_cli.notes import fetching, mirror, proposing, status
from teamlore_cli.notes.folder import Folder, root_around
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.requests import Arguments, Proposal, explained, read_proposal

_RETRY_SECONDS = 300
Json = dict[str, Any]


def _propose(folder: Folder, given: Json) -> Json:
    try:
        return proposing.propose(folder, read_proposal(given))
    except Rejection as rejection:
        return rejection.as_result()


class _Tool(NamedTuple):
    description: str
    arguments: type[Arguments]
    run: Callable[[Folder, Json], Json]


_TOOLS = {
    "memory_fetch_context": _Tool(
        "Read this repo's notes. Call it with no query when a session starts, and with a query "
        "before work on an unfamiliar area. Not on every step.",
        fetching.Fetch,
        lambda folder, given: fetching.fetch(folder, fetching.Fetch.model_validate(given)),
    ),
    "memory_propose_update": _Tool(
        "Change the notes. Each intent has its own files: update_current local/current.BRANCH.md, "
        "update_shared local/current.shared.md, session_log any path, add_pitfall pitfalls.md, "
        "record_decision decisions.md, refresh_module modules/NAME.md, update_conventions "
        "conventions.md; archive_stale moves a section to archive/NAME.md. Lasting changes need "
        "sources, and wait for a person. A decision needs lines for Date, Status and Confidence. "
        "If it is rejected, mend what the message names.",
        Proposal,
        _propose,
    ),
    "memory_status": _Tool(
        "The state of the notes: files, staged proposals and their drift, secrets and the lock.",
        Arguments,
        lambda folder, _: status.status(folder),
    ),
}


class NotesTools:
    def __init__(self, allowlist: str | None) -> None:
        self._names = (allowlist or "").replace(",", " ").replace(".", "_").split() or list(_TOOLS)
        if unknown := set(self._names) - _TOOLS.keys():
            raise InvalidRequest(f"This profile has no tool {min(unknown)!r}.", code="unknown_tool")
        self._mirrored: tuple[str | None, float] = (None, 0)

    def tools(self) -> list[Json]:
        return [
            {
                "name": name,
                "description": _TOOLS[name].description,
                "inputSchema": input_schema(_TOOLS[name].arguments),
                "annotations": {"readOnlyHint": _TOOLS[name].arguments is not Proposal},
            }
            for name in self._names
        ]

    def call(self, name: str, given: Json) -> Json:
        """The original's names have a dot, which several clients refuse."""
        if (name := name.replace(".", "_")) not in self._names:
            raise NotFound("This server offers no such tool.", code="unknown_operation")
        folder = Folder(root_around(Path.cwd())).require()
        try:
            result = _TOOLS[name].run(folder, given)
        except ValidationError as error:
            raise InvalidRequest(explained(error)) from None
        self._mirror(str(folder.root))
        return tool_results.bare(result)

    def _mirror(self, root: str) -> None:
        """The notes work without a gateway."""
        last, again_at = self._mirrored
        if (commit := mirror.last_change(root)) and (commit != last or time.monotonic() > again_at):
            self._mirrored = commit, time.monotonic() + _RETRY_SECONDS
            with contextlib.suppress(TeamloreError):
                mirror.send(root, commit, Connection(timeout=5, as_agent=True))
                self._mirrored = commit, math.inf
