"""`teamlore git-hook NAME`. It leaves an event for the uploader, so git never waits."""

import os
from datetime import UTC, datetime
from pathlib import Path

from teamlore.common.sanitize import sanitize
from teamlore.local import checkout
from teamlore_cli.capture.spool import Spool, log_problem

_MOST_PATHS = 30


def main(name: str) -> None:
    try:
        root, spool = str(Path.cwd()), Spool()
        event = {
            "scopeKey": checkout.repo_key(root),
            "id": os.urandom(16).hex(),
            "createdAt": datetime.now(UTC).isoformat(),
            "kind": name.removeprefix("post-"),
            "source": "git-hook",
            "task": "git-history",
        }
        spool.add_request("record_event", sanitize(event | _what_happened(root, name)))
        if name == "post-merge":
            # It has the uploader mirror the repo's notes, which a pull may have changed.
            spool.add_note({"event": "SessionStart", "folder": root, "agent": "git", "at": 0})
        spool.wake_uploader()
    except Exception as error:
        log_problem("git hook", error)


def _what_happened(root: str, name: str) -> dict[str, object]:
    head = checkout.git(root, "log", "-1", "--format=%h %s") or "no commit"
    summary, listing = {
        "post-commit": (f"Committed {head}", "diff-tree --root --no-commit-id -r HEAD"),
        "post-merge": (f"Merged, now at {head}", "diff ORIG_HEAD HEAD"),
        "pre-commit": ("About to commit", "diff --cached"),
        "post-checkout": (f"Checked out {checkout.current_branch(root) or head}", ""),
    }[name]
    paths = (listing and checkout.git(root, *listing.split(), "--name-only", "-z", "--")) or ""
    return {"summary": summary, "paths": [*filter(None, paths.split("\0"))][:_MOST_PATHS]}
