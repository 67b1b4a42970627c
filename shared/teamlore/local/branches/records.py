"""What the gateway knows of a branch's work."""

import re
from datetime import datetime
from typing import TypedDict

from teamlore.common.cited_files import OBJECT_ID, OVERWRITTEN


class RecordedCommit(TypedDict):
    hash: str
    subject: str


class Record(TypedDict):
    """The JSON of `teamlore.briefing.result.BranchWork`, which explains each key.

    It comes from other people's sessions, so nothing in it but a hex id may reach git's arguments.
    """

    branch: str
    leads: bool
    at: str
    commit: str | None
    commits: list[RecordedCommit]
    pullRequest: str | None
    files: dict[str, str | None]
    uncommittedFiles: list[str]
    openLines: list[str]
    uncommittedLines: list[str]


def time_of(record: Record) -> int:
    """Return the time of the record's last turn as git keeps times, in whole seconds."""
    return int(datetime.fromisoformat(record["at"]).timestamp())


def commit_ids(record: Record) -> list[str]:
    """List the ids of the commits that it made, and then of the one that it was last seen at."""
    ids = [*(commit["hash"] for commit in record["commits"]), record["commit"] or ""]
    return [commit_id for commit_id in ids if re.fullmatch(OBJECT_ID, commit_id)]


def known_blobs(record: Record) -> dict[str, str]:
    """Return the blob id of each changed file whose content is known."""
    blobs = {}
    for path, blob in record["files"].items():
        if blob and blob != OVERWRITTEN and re.fullmatch(OBJECT_ID, blob):
            blobs[path] = blob
    return blobs
