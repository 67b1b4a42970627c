"""Fetch briefings for a checkout, and cache them for when the gateway is unreachable."""

import contextlib
import time
from typing import TYPE_CHECKING, cast

from teamlore.common.json_types import JsonObject
from teamlore.errors import InvalidRequest
from teamlore_cli.capture.formats import CachedBriefing
from teamlore_cli.capture.spool import Spool

if TYPE_CHECKING:
    from teamlore.local.connection import Connection


def fetch(
    connection: "Connection", repo: str, branch: str | None, leading_session: str | None = None
) -> JsonObject:
    """Fetch the briefing for a branch. With `leading_session`, that session's state comes first."""
    arguments = {"scopeKey": repo, "branch": branch, "withMarks": True}
    if leading_session:
        # An older gateway refuses the argument.
        with contextlib.suppress(InvalidRequest):
            return _get_briefing(connection, arguments | {"sessionId": leading_session})
    return _get_briefing(connection, arguments)


def refresh(spool: Spool, connection: "Connection", repo: str, branch: str | None) -> None:
    """Fetch the briefing for a branch, and cache it."""
    briefing = fetch(connection, repo, branch)
    entry = CachedBriefing(at=time.time(), branch=branch, briefing=briefing)
    if branch:
        spool.save("briefings", _key(repo, branch), entry)
    # The repo's newest briefing is the fallback for a branch that has none cached.
    spool.save("briefings", _key(repo, None), entry)


def cached(spool: Spool, repo: str, branch: str | None) -> CachedBriefing | None:
    """Return the best cached briefing for a branch, which may be that of another branch."""
    of_branch = _load(spool, repo, branch)
    newest = _load(spool, repo, None)
    if of_branch is None:
        return newest
    # `ingest` caches a briefing without a branch. If that is newer, it covers the ingested turns.
    if newest and newest["branch"] is None and newest["at"] > of_branch["at"]:
        return newest
    return of_branch


def _get_briefing(connection: "Connection", arguments: JsonObject) -> JsonObject:
    briefing: JsonObject = connection.post("/v1/get_briefing", arguments)["result"]
    return briefing


def _load(spool: Spool, repo: str, branch: str | None) -> CachedBriefing | None:
    return cast(CachedBriefing | None, spool.load("briefings", _key(repo, branch)))


def _key(repo: str, branch: str | None) -> str:
    return f"{repo} {branch or ''}"
