"""Fetch briefings for a checkout, and keep the latest for when the gateway is away."""

import time
from typing import Any

from teamlore.local.connection import Connection
from teamlore_cli.capture.spool import Spool

Briefing = dict[str, Any]


def refresh(spool: Spool, connection: Connection, repo: str, branch: str | None) -> Briefing:
    asked = {"scopeKey": repo, "branch": branch, "withMarks": True}
    briefing: Briefing = connection.post("/v1/get_briefing", asked)["result"]
    entry = {"at": time.time(), "branch": branch, "briefing": briefing}
    # The second stands in for a branch that has none of its own.
    for key in {f"{repo} {branch or ''}", f"{repo} "}:
        spool.keep("briefings", key, entry)
    return briefing


def cached(spool: Spool, repo: str, branch: str | None) -> dict[str, Any] | None:
    """With the time that it was fetched `at`, and its `branch`."""
    own, newest = (spool.kept("briefings", f"{repo} {name}") for name in (branch or "", ""))
    # One for no branch in particular comes from `ingest`, and may know more.
    is_newer = own and newest and newest["branch"] is None and newest["at"] > own["at"]
    return newest if is_newer else own or newest
