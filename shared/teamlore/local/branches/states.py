"""Decide what has become of each record's branch."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from teamlore.local import checkout
from teamlore.local.branches import commits, later_work, records
from teamlore.local.branches.history import History
from teamlore.local.branches.merges import MergeSearch
from teamlore.local.branches.records import Record


class State(Enum):
    OPEN = auto()
    MERGED = auto()
    # This clone had the branch. Now it is gone, and its work is not in the default branch.
    DELETED = auto()
    # Such as a teammate's branch that is not pushed, or not fetched.
    UNKNOWN = auto()


class Fate(NamedTuple):
    state: State
    # In seconds since the epoch, if the state is `MERGED`.
    merged_at: int | None = None


def of(history: History, work: Sequence[Record]) -> dict[str, State]:
    """Return each record's state, by its branch."""
    return {branch: fate.state for branch, fate in fates(history, work).items()}


def fates(history: History, work: Sequence[Record]) -> dict[str, Fate]:
    """Return each record's state and the time of its merge, by its branch."""
    found = {}
    searches = []
    for record in work:
        if not history.is_mainline(record):
            searches.append((record, MergeSearch(history, record)))
        elif history.tips(record) or record["branch"] == history.branches.current:
            found[record["branch"]] = Fate(State.OPEN)
        else:
            found[record["branch"]] = Fate(State.UNKNOWN)
    history.read_changes(diff for _, search in searches for diff in search.diffs())
    for record, search in searches:
        found[record["branch"]] = _fate(history, record, search)
    return found


def _fate(history: History, record: Record, search: MergeSearch) -> Fate:
    merged_at = search.merged_at()
    if merged_at is not None and not _went_on(history, record, search, merged_at):
        return Fate(State.MERGED, merged_at)
    if history.tips(record):
        return Fate(State.OPEN)
    if merged_at is None and _was_here(history, record, search):
        return Fate(State.DELETED)
    return Fate(State.UNKNOWN)


def _went_on(history: History, record: Record, search: MergeSearch, merged_at: int) -> bool:
    """Tell whether a conversation after the merge left work that the merge cannot have."""
    if records.time_of(record) < merged_at:
        return False
    merged_blobs = search.merged_blobs().keys()
    if _uncommitted_files(history, record, search) - merged_blobs:
        return True
    if _lacks_its_commit(history, record):
        blobs = records.known_blobs(record).keys()
        has_all_blobs = bool(blobs) and blobs <= merged_blobs
        return not (has_all_blobs or search.has_all_subjects())
    # A name such as `fix` is used again, and the new branch may have had only talk so far.
    has_work = record["files"] or record["commits"] or record["pullRequest"]
    return not has_work and not history.tips(record)


def _uncommitted_files(history: History, record: Record, search: MergeSearch) -> set[str]:
    paths = later_work.uncommitted_files(history, record, search.heads)
    # After a true merge, the branch's later commits are among the default branch's.
    recorded = history.resolve(record["commit"])
    if paths and recorded:
        later = commits.ancestry(history.graph, search.heads)
        later -= commits.ancestry(history.graph, [recorded])
        for commit_id in later.intersection(history.made_commits(record)):
            paths -= history.changes(commit_id).keys()
    return paths


def _lacks_its_commit(history: History, record: Record) -> bool:
    ids = records.commit_ids(record)
    return bool(ids) and history.resolve(ids[-1]) is None


def _was_here(history: History, record: Record, search: MergeSearch) -> bool:
    """Tell whether this clone had the branch as it is recorded."""
    if _lacks_its_commit(history, record):
        return False
    if search.was_checked_out():
        return True
    # A fetched branch, or one of a worktree, leaves only its commits behind.
    own = history.own_commits(search.heads)
    made = history.made_commits(record)
    blobs = records.known_blobs(record).items()
    has_its_work = any(
        commit.id in made or blobs & history.changes(commit.id).items() for commit in own
    )
    if not has_its_work:
        return False
    # The commits may also have come under another name, as with a pull request's checkout.
    return not checkout.git(history.root, "for-each-ref", "--count=1", "--contains", own[0].id)
