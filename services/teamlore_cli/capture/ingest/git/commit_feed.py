"""Compare a checkout's commits with the stored ones, and say what to add and what to erase."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import COMMITS_SESSION
from teamlore_cli.capture.ingest.git import messages, reverts
from teamlore_cli.capture.ingest.git.history import Commit
from teamlore_cli.capture.ingest.git.reverts import Revert
from teamlore_cli.capture.transcripts.turns import Turn

_MAX_FILES = 20


class Changes(NamedTuple):
    new: list[Turn]
    # The ids of the stored commits that were reverted since.
    reverted_ids: list[str]
    already_stored: int
    # How many of the checkout's commits are left out because they were reverted.
    undone: int


class _Likeness(NamedTuple):
    """What stays the same when a rebase or a cherry-pick gives a commit a new id."""

    at: datetime
    content: str
    files: str


def changes(root: str, commits: Sequence[Commit], stored: Sequence[JsonObject]) -> Changes:
    """`commits` are oldest first, and `stored` are the feed's events."""
    reverts_by_id = reverts.find(root, commits)
    targets = {commit_id: revert.undone_ids for commit_id, revert in reverts_by_id.items()}
    for event in stored:
        # A teammate may have stored a revert that this clone has not fetched.
        targets.setdefault(event["id"], event["metadata"].get("reverts", []))
    undone_ids = reverts.undone_ids(targets)

    turns = _turns_of(commits, reverts_by_id)
    undone = [turn for turn in turns if turn.id in undone_ids]
    standing = [turn for turn in turns if turn.id not in undone_ids]
    reverted_ids = _stored_ids_of(undone, standing, stored)

    stored_ids = {event["id"] for event in stored}
    seen = {_likeness_of_event(event) for event in stored if event["id"] not in reverted_ids}
    new = []
    for turn in standing:
        if turn.id not in stored_ids and _likeness_of_turn(turn) not in seen:
            new.append(turn)
    return Changes(new, reverted_ids, len(standing) - len(new), len(undone))


def _turns_of(commits: Sequence[Commit], reverts_by_id: dict[str, Revert]) -> list[Turn]:
    turns = []
    for commit in commits:
        revert = reverts_by_id.get(commit.id)
        # A bot's revert is kept, since it stands for the commit that it undoes.
        if commit.is_by_bot and revert is None:
            continue
        turn = _turn_of(commit, revert)
        if turn.content:
            turns.append(turn)
    return turns


def _turn_of(commit: Commit, revert: Revert | None) -> Turn:
    metadata: JsonObject = {
        "commitMessage": True,
        "commit": commit.id,
        "author": commit.author,
        "files": commit.files[:_MAX_FILES],
    }
    message = commit.message
    if revert:
        message = reverts.worded(commit, revert)
        metadata["reverts"] = revert.undone_ids
        if not revert.restores:
            metadata["revert"] = True
    return Turn(
        session_id=COMMITS_SESSION,
        branch=None,
        id=commit.id,
        role="assistant",
        content=messages.cleaned(message),
        created_at=commit.at.isoformat(),
        metadata=metadata,
    )


def _stored_ids_of(
    undone: Sequence[Turn], standing: Sequence[Turn], stored: Sequence[JsonObject]
) -> list[str]:
    """Find the undone commits among the stored ones, where they may have an earlier id."""
    undone_ids = {turn.id for turn in undone}
    likenesses = {_likeness_of_turn(turn) for turn in undone}
    # A change that was picked again after its revert looks the same as the undone one.
    standing_ids = {turn.id for turn in standing}
    ids = []
    for event in stored:
        is_copy = _likeness_of_event(event) in likenesses and event["id"] not in standing_ids
        if event["id"] in undone_ids or is_copy:
            ids.append(event["id"])
    return ids


def _likeness_of_turn(turn: Turn) -> _Likeness:
    assert turn.created_at, "every commit has a time"
    return _likeness(turn.created_at, turn.content, turn.metadata)


def _likeness_of_event(event: JsonObject) -> _Likeness:
    return _likeness(event["createdAt"], event["content"], event["metadata"])


def _likeness(created_at: str, content: str, metadata: JsonObject) -> _Likeness:
    return _Likeness(datetime.fromisoformat(created_at), content, str(metadata.get("files")))
