"""Tell from git what has become of recent work, file by file. It raises `Conflict` if git fails."""

import platform
import time
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TypedDict

from teamlore.common.recent_work import BRANCH_IDLE_DAYS, SHARED_IDLE_DAYS
from teamlore.local import checkout
from teamlore.local.branches import commits, later_work, records, states
from teamlore.local.branches.commits import Commit, Graph
from teamlore.local.branches.history import History
from teamlore.local.branches.records import Record
from teamlore.local.branches.states import Fate, State
from teamlore.local.checkout import Branches

# How many commits after an edit are searched for it.
_MAX_COMMITS_READ = 250
_DAYS_SEARCHED = 60


class EditedFile(TypedDict):
    path: str
    author: str
    at: str
    reference: str
    blob: str | None


class Work(TypedDict):
    """The JSON of `teamlore.briefing.recent_work.Work`, which explains each key."""

    id: str
    branch: str | None
    isShared: bool
    authors: list[str]
    sessionIds: list[str]
    machine: str | None
    purpose: str
    at: str
    reference: str
    files: list[EditedFile]
    fileCount: int
    record: Record


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def idle_at(work: Work) -> float:
    """Return when the work counts as abandoned, unless it gets another edit."""
    days = SHARED_IDLE_DAYS if work["isShared"] else BRANCH_IDLE_DAYS
    return seconds_of(work["at"]) + days * 86_400


def is_idle(work: Work) -> bool:
    return idle_at(work) < time.time()


class Standing:
    """How some pieces of work stand in one checkout."""

    def __init__(self, root: str, branches: Branches, pieces: Sequence[Work]) -> None:
        self._root = root
        self._pieces = pieces
        # In a repo with no default branch, work counts as merged once the current branch has it.
        self._branches = branches._replace(default=branches.default or branches.current)
        self._history = History(root, self._branches, [work["record"] for work in pieces])

    def fate(self, work: Work) -> Fate:
        """Tell what became of a piece of work. On a shared branch, a commit counts as its merge."""
        if not work["isShared"]:
            fate = self._fates[work["record"]["branch"]]
            if fate.state is State.UNKNOWN and self._left_only_its_files(work["record"]):
                return Fate(State.DELETED)
            return fate
        heads = self._default_tips + self._history.tips(work["record"])
        times = self._arrivals(work, heads, self._history.graph)
        if len(times) < len(work["files"]):
            return Fate(State.OPEN)
        return Fate(State.MERGED, max(times.values()))

    def is_checked_out(self, work: Work) -> bool:
        """Tell whether the work is on this checkout's own branch, perhaps under a new name."""
        if work["isShared"]:
            return False
        return self._history.name_of(work["record"]) == self._branches.current

    def files_not_here(self, work: Work) -> list[EditedFile]:
        """List the edits that neither the default branch nor this checkout's branch has.

        A branch that is stacked on another has that one's edits.
        """
        heads = self._default_tips + self._head
        if work["isShared"]:
            heads += self._history.tips(work["record"])
        arrived = self._arrivals(work, heads, self._own_commits | self._history.graph)
        return [file for file in work["files"] if file["path"] not in arrived]

    def _arrivals(self, work: Work, heads: Sequence[str], graph: Graph) -> dict[str, int]:
        """Return when these heads got each of the work's edits, for those that they have."""
        history = self._history
        had_ids = commits.ancestry(graph, heads)
        its_ids = self._possible_commits(work)
        waiting_ids = its_ids - had_ids

        first_edit_at = min(int(seconds_of(file["at"])) for file in work["files"])
        had = [graph[commit_id] for commit_id in had_ids]
        had.sort(key=lambda commit: commit.committed_at)
        later = [commit for commit in had if commit.committed_at >= first_edit_at]
        later = later[:_MAX_COMMITS_READ]
        history.read_changes([*(commit.id for commit in later), *waiting_ids])
        waiting_paths = {path for commit_id in waiting_ids for path in history.changes(commit_id)}
        paths = {file["path"] for file in work["files"] if file["blob"]}
        blobs_at_heads = later_work.blobs_at(history, heads, paths)

        times = {}
        for file in work["files"]:
            path = file["path"]
            changing = [commit for commit in later if path in history.changes(commit.id)]
            holders = [
                commit for commit in changing if history.changes(commit.id)[path] == file["blob"]
            ]
            if not holders and path not in waiting_paths:
                # The content is unknown, or was changed by hand before the commit.
                holders = [
                    commit
                    for commit in changing
                    if commit.id in its_ids and self._follows(commit, file, work["record"])
                ]
            if holders:
                times[path] = holders[0].committed_at
            elif (path, file["blob"]) in blobs_at_heads:
                times[path] = int(seconds_of(file["at"]))
        return times

    def _possible_commits(self, work: Work) -> set[str]:
        """Return the ids of the commits that may have been made of this work."""
        history = self._history
        record = work["record"]
        reported_ids = self._reported_commits(record)
        if not work["isShared"]:
            heads = history.tips(record) + history.recorded_commits(record)
            # What the branch took from the default branch is other people's work.
            own_ids = commits.ancestry(history.graph, heads) - self._default_line
            return own_ids | reported_ids

        ids = commits.ancestry(history.graph, self._default_tips + history.tips(record))
        if all(file["blob"] for file in work["files"]):
            # A hook saw the files after these commits, so their content alone must decide.
            ids -= commits.ancestry(history.graph, history.recorded_commits(record))
        if work["machine"] not in (None, platform.node()):
            ids -= set(history.past(record).commits)
        return ids | reported_ids

    def _reported_commits(self, record: Record) -> set[str]:
        """Return the ids of the commits that a record's conversations made."""
        ids = (self._history.resolve(commit["hash"]) for commit in record["commits"])
        return {commit_id for commit_id in ids if commit_id}

    def _follows(self, commit: Commit, file: EditedFile, record: Record) -> bool:
        """Tell whether a commit came after an edit. Git keeps only whole seconds."""
        edited_at = int(seconds_of(file["at"]))
        if commit.committed_at == edited_at:
            return commit.id in self._reported_commits(record)
        return commit.committed_at > edited_at

    def _left_only_its_files(self, record: Record) -> bool:
        """Tell whether this clone once fetched a branch's files, and no ref holds them now.

        Nothing else shows that a branch was here, if its commits were made by hand.
        """
        blobs = list(records.known_blobs(record).values())
        if not blobs or commits.object_ids(self._root, blobs, "blob").keys() != set(blobs):
            return False
        since = max(records.time_of(record) - _DAYS_SEARCHED * 86_400, 0)
        search = ("--all", "-1", "--format=%H", f"--max-age={since}", f"--find-object={blobs[-1]}")
        return not checkout.ask(self._root, "log", *search, lines=[])

    @cached_property
    def _default_line(self) -> set[str]:
        """The default branch's own commits, without those that its merges brought in."""
        mainline = self._history.mainline
        ids = set()
        waiting = list(self._default_tips)
        while waiting:
            commit_id = waiting.pop()
            if commit_id in mainline and commit_id not in ids:
                ids.add(commit_id)
                waiting += mainline[commit_id].parents[:1]
        return ids

    @cached_property
    def _fates(self) -> dict[str, Fate]:
        on_branches = [work["record"] for work in self._pieces if not work["isShared"]]
        return states.fates(self._history, on_branches)

    @cached_property
    def _default_tips(self) -> list[str]:
        return self._branches.tips(self._branches.default or "")

    @cached_property
    def _head(self) -> list[str]:
        """The commit that is checked out, unless there is none yet."""
        head = self._branches.local_tip(self._branches.current or "")
        head = head or checkout.head_commit(self._root)
        return [head] if head else []

    @cached_property
    def _own_commits(self) -> Graph:
        """The commits of this checkout that the default branch does not have."""
        if set(self._head) <= set(self._default_tips):
            return {}
        revisions = [*self._head, *(f"^{tip}" for tip in self._default_tips)]
        return commits.read(self._root, revisions, f"--max-count={_MAX_COMMITS_READ}")
