"""Find where a branch's work reached the default branch, under whatever commit ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from teamlore.local.branches import commits, messages, records
from teamlore.local.branches.commits import Commit, Diff
from teamlore.local.branches.history import History
from teamlore.local.branches.records import Record

# How many of the default branch's commits are compared with a branch, around its last turn.
_COMPARED_BEFORE = 50
_COMPARED_AFTER = 250


class MergeSearch:
    """Looks for one record's merge. It gives the time of the merge, in seconds since the epoch."""

    def __init__(self, history: History, record: Record) -> None:
        self._history = history
        self._record = record
        self._past = history.past(record)

    def diffs(self) -> list[Diff]:
        """List the diffs that the search may read, so that all searches can share one process."""
        diffs = [commit.id for commit in self.candidates]
        for head in self.heads:
            own = self._history.own_commits([head])
            diffs += [commit.id for commit in own] + self._squashes(own)
        return diffs

    def merged_at(self) -> int | None:
        """Return when the last of the branch's commits was merged, or None if one was not."""
        times = [commit.committed_at for commit in self._named]
        for head in self.heads:
            if head in self._history.unmerged:
                copied_at = self._copied_at(head)
                if copied_at is None:
                    return None
                if self._is_of_this_branch(head):
                    times.append(copied_at)
            elif self._is_of_this_branch(head):
                times.append(self._joined_at(head))
        # A new branch has no unmerged commit either, so a merge takes evidence.
        return max(times or self._times_of_recorded_work(), default=None)

    @cached_property
    def heads(self) -> list[str]:
        """The branch's tips, or else where it was last seen. An outdated one is left out."""
        history = self._history
        heads = history.tips(self._record)
        if not heads:
            heads = history.recorded_commits(self._record)[-1:]
            if self._past.left_tip and self.was_checked_out():
                heads.append(self._past.left_tip)
        unmerged = [commit for commit in history.unmerged.values() if commit.id in heads]
        merged = [head for head in heads if head not in history.unmerged]
        return merged + self._without_outdated(unmerged)

    @cached_property
    def candidates(self) -> list[Commit]:
        """The default branch's commits that may hold the branch's work."""
        at = records.time_of(self._record)
        before = [commit for commit in self._since_start if commit.committed_at < at]
        after = [commit for commit in self._since_start if commit.committed_at >= at]
        return [*self._named, *after[-_COMPARED_AFTER:], *before[:_COMPARED_BEFORE]]

    def was_checked_out(self) -> bool:
        """Tell whether this clone had the branch, and not an earlier one of the same name."""
        left_at = self._past.left_at
        if left_at is None:
            return False
        left_with_its_work = self._history.resolve(self._record["commit"]) in self._past.commits
        return left_with_its_work or left_at >= records.time_of(self._record)

    def has_all_subjects(self) -> bool:
        """Tell whether the default branch's messages have the subjects of the recorded commits."""
        return bool(self._times_of_subjects())

    def merged_blobs(self) -> dict[str, int]:
        """Return when the default branch got each recorded file, for those that it got as is."""
        blobs = records.known_blobs(self._record)
        times = {}
        for commit in self.candidates:
            for path, _blob in blobs.items() & self._history.changes(commit.id).items():
                times[path] = commit.committed_at
        return times

    @cached_property
    def _since_start(self) -> list[Commit]:
        """The default branch's commits that the branch did not begin with, the newest first."""
        mainline = self._history.mainline
        inherited = commits.ancestry(self._history.graph, filter(None, [self._past.start]))
        return [commit for commit in mainline.values() if commit.id not in inherited]

    @cached_property
    def _named(self) -> list[Commit]:
        return messages.naming_the_work(self._since_start, self._record)

    def _without_outdated(self, newest_first: Sequence[Commit]) -> list[str]:
        """Drop each head whose commits a newer head has too, perhaps rebased."""
        kept: dict[str, Counter[tuple[str, int]]] = {}
        for head in newest_first:
            own = Counter(commit.authorship for commit in self._history.own_commits([head.id]))
            if not any(own <= newer for newer in kept.values()):
                kept[head.id] = own
        return list(kept)

    def _is_of_this_branch(self, head: str) -> bool:
        """Tell whether a head was made on the branch, which may also just have begun there."""
        history = self._history
        if head == self._past.start:
            return False
        if head in history.made_commits(self._record):
            return True
        if head in history.unmerged:
            changed = {
                path
                for commit in history.own_commits([head])
                for path in history.changes(commit.id)
            }
            return head in history.tips(self._record) or bool(
                changed & self._record["files"].keys()
            )
        return head in history.tips(self._record) and bool(self._merges_of(head))

    def _merges_of(self, head: str) -> list[Commit]:
        return [commit for commit in self._since_start if head in commit.parents[1:]]

    def _joined_at(self, commit_id: str) -> int:
        """Return the earliest time at which the default branch can have got one of its commits."""
        if merges := self._merges_of(commit_id):
            return merges[-1].committed_at
        commit = self._history.mainline.get(commit_id)
        # A fast-forward leaves no commit of its own.
        return max(commit.committed_at if commit else 0, self._past.merged_at or 0)

    def _times_of_recorded_work(self) -> list[int]:
        """Date the merge by the record's own commits or files, for lack of a telling tip."""
        made = self._history.made_commits(self._record)
        if made and made[-1] not in self._history.unmerged:
            is_inherited = made[-1] not in {commit.id for commit in self._since_start}
            if not (is_inherited and self._past.start):
                return [self._joined_at(made[-1])]
        elif made and (copied_at := self._copied_at(made[-1])):
            return [copied_at]
        return self._times_of_subjects() or self._times_of_files()

    def _times_of_subjects(self) -> list[int]:
        recorded = [commit["subject"] for commit in self._record["commits"]]
        subjects = messages.telling_subjects(recorded)
        times = {}
        for commit in self.candidates:
            for subject in subjects & messages.subjects_in(commit):
                if self._is_about_recorded_files(commit):
                    times[subject] = commit.committed_at
        return list(times.values()) if times.keys() == subjects else []

    def _is_about_recorded_files(self, commit: Commit) -> bool:
        files = self._record["files"]
        return not files or bool(files.keys() & self._history.changes(commit.id).keys())

    def _times_of_files(self) -> list[int]:
        """Date the recorded files' arrival. A review may have changed up to half of them."""
        paths = records.known_blobs(self._record).keys()
        times = self.merged_blobs()
        if not times or 2 * len(times) < len(paths):
            return []
        first = min(times.values())
        later = [commit for commit in self.candidates if commit.committed_at >= first]
        changed = {path for commit in later for path in self._history.changes(commit.id)}
        return list(times.values()) if paths <= changed else []

    def _copied_at(self, head: str) -> int | None:
        """Return when the default branch got an unmerged head's work, by a squash or a rebase."""
        history = self._history
        own = history.own_commits([head])
        inherited = commits.ancestry(history.graph, [head])
        candidates = [commit for commit in self.candidates if commit.id not in inherited]
        for squash in self._squashes(own):
            # If the default branch was merged back in after the squash, it is inherited too.
            inherited = commits.ancestry(history.graph, squash.split()[:1])
            later = [commit for commit in self.candidates if commit.id not in inherited]
            if copy := self._described(squash, own, later) or self._same_patch(squash, later):
                return copy.committed_at

        times = []
        for commit in own:
            if commit.is_merge or not history.changes(commit.id):
                continue
            copy = _rebased(commit, candidates) or self._same_patch(commit.id, candidates)
            if copy is None:
                return None
            times.append(copy.committed_at)
        return max(times, default=None)

    def _squashes(self, own: Sequence[Commit]) -> list[Diff]:
        """Return the branch as one diff, and also as it was before each merge at its end."""
        diffs = []
        while own:
            own_ids = {commit.id for commit in own}
            bases = [parent for commit in own for parent in commit.parents if parent not in own_ids]
            diffs.append(" ".join([own[0].id, *bases[:1]]))
            if not own[0].is_merge or own[0].parents[1] in own_ids:
                break
            own = self._history.own_commits(own[0].parents[:1])
        return diffs

    def _described(
        self, squash: Diff, own: Sequence[Commit], candidates: Iterable[Commit]
    ) -> Commit | None:
        """Find the squash by its message. A review or a conflict may have changed its content."""
        work = [commit for commit in own if not commit.is_merge]
        subjects = {commit.subject for commit in work}
        last_authored_at = max((commit.authored_at for commit in work), default=0)
        paths = self._history.changes(squash).keys()
        for commit in candidates:
            if commit.committed_at < last_authored_at:
                continue
            if not paths <= self._history.changes(commit.id).keys():
                continue
            if commit in self._named:
                return commit
            if messages.telling_subjects(subjects) and subjects <= messages.subjects_in(commit):
                return commit
        return None

    def _same_patch(self, diff: Diff, candidates: Iterable[Commit]) -> Commit | None:
        history = self._history
        changes = history.changes(diff)
        if not changes:
            return None
        similar = {}
        for commit in candidates:
            if changes.items() <= history.changes(commit.id).items():
                return commit
            if changes.keys() == history.changes(commit.id).keys():
                similar[commit.id] = commit
        if not similar:
            return None
        # The files differ if the default branch had changed them elsewhere before.
        patch_ids = commits.patch_ids(history.root, [diff, *similar])
        wanted = patch_ids.get(diff.split()[0])
        for commit in similar.values():
            if wanted and patch_ids.get(commit.id) == wanted:
                return commit
        return None


def _rebased(original: Commit, candidates: Iterable[Commit]) -> Commit | None:
    """Find a later version of a commit, whose patch may differ after a conflict."""
    for commit in candidates:
        is_same = commit.authorship == original.authorship and commit.subject == original.subject
        if is_same and commit.committed_at > original.committed_at:
            return commit
    return None
