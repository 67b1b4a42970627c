"""The part of a clone's history that some records are about.

Each part is read for all records at once and only when needed, since a hook has little time.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from teamlore.local.branches import commits, records, reflog
from teamlore.local.branches.commits import Changes, Commit, Diff, Graph
from teamlore.local.branches.records import Record
from teamlore.local.checkout import Branches

_DAYS_BEFORE_RECORDS = 30
MAX_MAINLINE_COMMITS = 3_000


class History:
    def __init__(self, root: str, branches: Branches, work: Sequence[Record]) -> None:
        self.root = root
        self.branches = branches
        self._work = work
        self._changes: dict[Diff, Changes] = {}

    def is_mainline(self, record: Record) -> bool:
        """Tell whether a record's branch has no default branch to be merged into."""
        return self.branches.default in (None, record["branch"])

    def name_of(self, record: Record) -> str:
        """Return the name that a record's branch has here, since it may have been renamed."""
        name = record["branch"]
        if self.branches.tips(name) or self.is_mainline(record):
            return name
        return self.past(record).new_name or name

    def tips(self, record: Record) -> list[str]:
        return self.branches.tips(self.name_of(record))

    def past(self, record: Record) -> reflog.Past:
        return self._reflog[record["branch"]]

    def resolve(self, commit_id: str | None) -> str | None:
        """Return the full id of a recorded commit, or None if this clone lacks it."""
        return self._full_ids.get(commit_id or "")

    def recorded_commits(self, record: Record) -> list[str]:
        """List the full ids of those of a record's commits that this clone has."""
        return [full for short in records.commit_ids(record) if (full := self.resolve(short))]

    def made_commits(self, record: Record) -> list[str]:
        """List the full ids of the commits that are known to be made on a record's branch."""
        recorded = [self.resolve(commit["hash"]) for commit in record["commits"]]
        return [*filter(None, recorded), *self.past(record).commits]

    @cached_property
    def mainline(self) -> Graph:
        """The default branch's commits, from some time before the oldest record."""
        oldest = min(records.time_of(record) for record in self._work)
        since = max(oldest - _DAYS_BEFORE_RECORDS * 86_400, 0)
        limits = (f"--max-age={since}", f"--max-count={MAX_MAINLINE_COMMITS}")
        return commits.read(self.root, self._mainline_tips, *limits)

    @cached_property
    def unmerged(self) -> Graph:
        """The commits of the records' branches that the default branch does not have."""
        heads = []
        for record in self._work:
            heads += self.tips(record) + self.recorded_commits(record)
            if not self.is_mainline(record):
                past = self.past(record)
                heads += filter(None, [past.left_tip, *past.commits[-1:]])
        if set(heads) <= set(self._mainline_tips):
            return {}
        return commits.read(self.root, [*heads, *(f"^{tip}" for tip in self._mainline_tips)])

    @cached_property
    def graph(self) -> Graph:
        return self.unmerged | self.mainline

    def own_commits(self, heads: Iterable[str]) -> list[Commit]:
        """List the unmerged commits that lead to these heads, the newest first."""
        ids = commits.ancestry(self.unmerged, heads)
        return [commit for commit in self.unmerged.values() if commit.id in ids]

    def read_changes(self, diffs: Iterable[Diff]) -> None:
        """Read with one process what `changes` will be asked for."""
        unread = {diff for diff in diffs if diff not in self._changes}
        self._changes |= commits.changes(self.root, unread)

    def changes(self, diff: Diff) -> Changes:
        self.read_changes([diff])
        return self._changes[diff]

    @cached_property
    def _mainline_tips(self) -> list[str]:
        if self.branches.default:
            return self.branches.tips(self.branches.default)
        return [tip for record in self._work for tip in self.tips(record)]

    @cached_property
    def _reflog(self) -> dict[str, reflog.Past]:
        return reflog.read(self.root)

    @cached_property
    def _full_ids(self) -> dict[str, str]:
        full_ids = {}
        unknown = set()
        for record in self._work:
            tips = self.branches.tips(record["branch"])
            for short in records.commit_ids(record):
                if matching := [tip for tip in tips if tip.startswith(short)]:
                    full_ids[short] = matching[0]
                else:
                    unknown.add(short)
        return full_ids | commits.object_ids(self.root, unknown, "commit")
