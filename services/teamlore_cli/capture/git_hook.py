"""`teamlore git-hook NAME`. It leaves an event for the uploader, so git never waits."""

import os
from datetime import UTC, datetime
from pathlib import Path

from teamlore.common.json_types import JsonObject
from teamlore.common.sanitize import sanitize
from teamlore.local import checkout
from teamlore_cli.agents.spec import HookEvent
from teamlore_cli.capture.control import state
from teamlore_cli.capture.control.exclusions import Exclusions
from teamlore_cli.capture.control.sites import Site
from teamlore_cli.capture.formats import Note
from teamlore_cli.capture.problems import log_problem
from teamlore_cli.capture.spool import Spool

_MAX_PATHS = 30
_EVENT_ID_BYTES = 16
_EVENT_KINDS = {
    "pre-commit": "pre-commit",
    "post-commit": "commit",
    "post-merge": "merge",
    "post-checkout": "checkout",
}
# For each hook, the git command that lists the files concerned.
_DIFF_COMMANDS = {
    "pre-commit": ["diff", "--cached"],
    "post-commit": ["diff-tree", "--root", "--no-commit-id", "-r", "HEAD"],
    "post-merge": ["diff", "ORIG_HEAD", "HEAD"],
    "post-checkout": None,
}


def main(hook_name: str) -> None:
    try:
        root = str(Path.cwd())
        spool = Spool()
        current = state.at(Site(root))
        if current.is_capturing:
            event = _event(root, hook_name, current.exclusions)
            spool.add_request("record_event", sanitize(event | current.scope))
        if hook_name == "post-merge":
            _request_notes_mirror(spool, root)
        spool.wake_uploader()
    except Exception as error:
        log_problem("git hook", error)


def _request_notes_mirror(spool: Spool, root: str) -> None:
    """Make the uploader send the repo's Markdown notes, which a pull may have changed.

    The uploader does that for the folder of every `Note`, which is an entry in the spool. An entry
    for `SESSION_START` captures no turns, so its agent and time are unused.
    """
    spool.add_note(Note(event=HookEvent.SESSION_START, folder=root, agent="git", at=0))


def _event(root: str, hook_name: str, exclusions: Exclusions) -> JsonObject:
    return {
        "scopeKey": checkout.repo_key(root),
        "id": os.urandom(_EVENT_ID_BYTES).hex(),
        "createdAt": datetime.now(UTC).isoformat(),
        "kind": _EVENT_KINDS[hook_name],
        "source": "git-hook",
        "task": "git-history",
        "summary": exclusions.clean(_summary(root, hook_name)),
        "paths": _changed_paths(root, hook_name, exclusions),
    }


def _summary(root: str, hook_name: str) -> str:
    if hook_name == "pre-commit":
        return "About to commit"
    head = checkout.git(root, "log", "-1", "--format=%h %s") or "no commit"
    if hook_name == "post-commit":
        return f"Committed {head}"
    if hook_name == "post-merge":
        return f"Merged, now at {head}"
    return f"Checked out {checkout.current_branch(root) or head}"


def _changed_paths(root: str, hook_name: str, exclusions: Exclusions) -> list[str]:
    command = _DIFF_COMMANDS[hook_name]
    if command is None:
        return []
    listing = checkout.git(root, *command, "--name-only", "-z", "--") or ""
    paths = [path for path in listing.split("\0") if path and not exclusions.has_file(path)]
    return paths[:_MAX_PATHS]
