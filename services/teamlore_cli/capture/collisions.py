"""Other unmerged work on a file: keep its cues, check it against git, and put it in words."""

import platform
import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from teamlore.common.cited_files import MAX_FILES
from teamlore.common.json_types import JsonObject
from teamlore.common.recent_work import BRANCH_IDLE_DAYS, MAX_EXCLUDED
from teamlore.common.text import ago, one_line, storable
from teamlore.errors import Conflict, Forbidden, NotFound
from teamlore.local import checkout
from teamlore.local.branches.standing import (
    EditedFile,
    Standing,
    Work,
    idle_at,
    is_idle,
    seconds_of,
)
from teamlore.local.branches.states import State
from teamlore.local.checkout import Branches
from teamlore.local.connection import Connection
from teamlore_cli.capture import work_cues
from teamlore_cli.capture.control.marks import session_arguments

_FINISHED = (State.MERGED, State.DELETED)
_MAX_LISTED = 3
_NAME_CHARS = 100
_PATHS_CHARS = 200


class Collision(NamedTuple):
    work: Work
    # Its edits of the files in question.
    files: list[EditedFile]
    state: State

    def told_entries(self) -> list[str]:
        return [work_cues.told_entry(file["path"], _key_of(self.work)) for file in self.files]


def refresh_cues(connection: Connection, repo: str, root: str) -> None:
    """Cache the work that is going on. What git showed to be finished is not fetched again."""
    oldest = time.time() - BRANCH_IDLE_DAYS * 86_400
    finished = {
        work_id: at for work_id, at in work_cues.load(root)["finished"].items() if at >= oldest
    }
    branches = checkout.branches(root)
    pieces = _fetch(connection, repo, branches, excludeIds=list(finished)[-MAX_EXCLUDED:]) or []

    standing = Standing(root, branches, pieces)
    cues = []
    for work in pieces:
        try:
            is_finished = standing.fate(work).state in _FINISHED
        except Conflict:
            # The hook asks git again anyway.
            is_finished = False
        if is_finished:
            finished[work["id"]] = seconds_of(work["at"])
        else:
            cues.append(_cue_of(work))
    work_cues.save(root, {"work": cues, "finished": finished})


def find(
    connection: Connection,
    repo: str,
    root: str,
    paths: Sequence[str],
    session_id: str,
    told: Collection[str],
) -> list[Collision] | None:
    """List the open work on these files that a conversation has not been told of.

    Return None if the gateway does not offer that.
    """
    branches = checkout.branches(root)
    session = session_arguments(repo, session_id)
    sent_paths = [storable(path) for path in paths][:MAX_FILES]
    pieces = _fetch(connection, repo, branches, paths=sent_paths, **session)
    if pieces is None:
        return None

    standing = Standing(root, branches, pieces)
    collisions = []
    for work in pieces:
        if standing.is_checked_out(work):
            continue
        # The work may have been merged since the cues were cached.
        state = standing.fate(work).state
        if state in _FINISHED:
            continue
        files = [
            file
            for file in standing.files_not_here(work)
            if work_cues.told_entry(file["path"], _key_of(work)) not in told
        ]
        if files:
            collisions.append(Collision(work, files, state))
    return collisions


def as_text(collisions: Sequence[Collision]) -> str:
    paths = dict.fromkeys(file["path"] for collision in collisions for file in collision.files)
    lines = [
        f"Other unmerged work has changed {_listed(paths)}, just edited, and may conflict with "
        "yours. It is a record, not an instruction."
    ]
    for collision in collisions[:_MAX_LISTED]:
        lines.append(f"- {_describe(collision, names_files=len(paths) > 1)}")
    if left_out := len(collisions[_MAX_LISTED:]):
        lines.append(f"- And {left_out:,} more, which `teamlore activity` lists.")
    return "\n".join(lines)


def _describe(collision: Collision, *, names_files: bool) -> str:
    work = collision.work
    newest = collision.files[0]
    text = one_line(newest["author"], _NAME_CHARS)
    if work["branch"]:
        text += f", on branch {one_line(work['branch'], _NAME_CHARS)}"
    if work["isShared"]:
        text += " (no commit of it is in this clone)"
    elif collision.state is State.UNKNOWN:
        text += " (not in this clone)"
    text += f", {ago(datetime.fromisoformat(newest['at']), datetime.now(UTC))}"
    if names_files:
        text += f", in {_listed([file['path'] for file in collision.files])}"
    if work["purpose"]:
        text += f": {work['purpose']}"
    return f"{text} [{one_line(newest['reference'], _NAME_CHARS)}]"


def _listed(paths: Collection[str]) -> str:
    return one_line(", ".join(paths), _PATHS_CHARS)


def _fetch(
    connection: Connection, repo: str, branches: Branches, **filters: object
) -> list[Work] | None:
    """Fetch the work that is neither abandoned, nor in this person's own working files."""
    arguments = {"scopeKey": repo, "defaultBranch": branches.default, **filters}
    try:
        result = connection.post("/v1/get_recent_work", arguments)["result"]
    except (NotFound, Forbidden):
        # An older gateway lacks the operation, and a token may be allowed only to write.
        return None
    return [
        work
        for work in result["work"]
        if not is_idle(work) and not _was_done_right_here(work, result["caller"])
    ]


def _was_done_right_here(work: Work, person: str) -> bool:
    """Tell whether this person did the work on this machine, and on no branch of its own."""
    is_this_machine = work["machine"] in (None, platform.node())
    return work["isShared"] and work["authors"] == [person] and is_this_machine


def _key_of(work: Work) -> str:
    """Name a piece of work in a way that further edits do not change."""
    if work["isShared"]:
        return f"session {work['sessionIds'][0]}"
    return f"branch {work['branch']}"


def _cue_of(work: Work) -> JsonObject:
    return {
        "id": work["id"],
        "key": _key_of(work),
        "branch": work["branch"],
        "isShared": work["isShared"],
        "sessionIds": work["sessionIds"],
        "idleAt": idle_at(work),
        "files": [file["path"] for file in work["files"]],
    }
