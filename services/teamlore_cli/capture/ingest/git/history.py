"""Read a checkout's newest commits."""

import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from teamlore.common.text import storable
from teamlore.local import checkout

MAX_COMMITS = 1_000

# Git ends each header and each path with a NUL. No path starts with a slash, so a header does.
_HEADER_FORMAT = "/%H%n%P%n%at%n%aN%n%aE%n%B"
# Most of these only override what a person's git configuration may say.
_LOG_OPTIONS = (
    "-z",
    "--date-order",
    "--no-merges",
    "--name-only",
    "--no-renames",
    "--root",
    "--no-show-signature",
    "--encoding=UTF-8",
    f"--format={_HEADER_FORMAT}",
    # HEAD names no commit in an empty repo.
    "--ignore-missing",
)
_BOT_NAME = re.compile(r"[-_ ]bot$|^(?:dependabot|renovate|github[- ]actions?)\b", re.IGNORECASE)


@dataclass
class Commit:
    id: str
    at: datetime
    author: str
    is_by_bot: bool
    message: str
    has_parent: bool
    files: list[str] = field(default_factory=list)

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()


@dataclass(frozen=True)
class History:
    # Oldest first, without merges.
    commits: list[Commit]
    is_past_limit: bool
    is_shallow: bool


def read(root: str) -> History:
    """Read the current branch and the default branch. Raise `Conflict` if git fails."""
    tips = ["HEAD"]
    if default_branch := checkout.default_branch(root):
        tips.append(default_branch)
    # One more than the limit shows whether there are older ones.
    limit = f"--max-count={MAX_COMMITS + 1}"
    newest_first = _parse(checkout.git_or_raise(root, "log", *_LOG_OPTIONS, limit, *tips, "--"))

    is_shallow = checkout.git(root, "rev-parse", "--is-shallow-repository") == "true"
    for commit in newest_first:
        if is_shallow and not commit.has_parent:
            # Where a clone is cut off, git reports every file as changed.
            commit.files = []
    return History(
        commits=list(reversed(newest_first[:MAX_COMMITS])),
        is_past_limit=len(newest_first) > MAX_COMMITS,
        is_shallow=is_shallow,
    )


def merged_by(root: str, merge_id: str, parent_id: str) -> list[str]:
    """List the ids of the commits that a merge brought to one of its parents, oldest first."""
    commits = f"{parent_id}..{merge_id}"
    return (checkout.git(root, "rev-list", "--no-merges", "--reverse", commits, "--") or "").split()


def _parse(log: str) -> list[Commit]:
    commits = []
    for entry in log.split("\0"):
        if entry.startswith("/"):
            commits.append(_commit_of(storable(entry.removeprefix("/"))))
        elif entry:
            # A line break comes before a commit's first path.
            commits[-1].files.append(storable(entry.removeprefix("\n")))
    return commits


def _commit_of(header: str) -> Commit:
    commit_id, parents, timestamp, name, address, message = header.split("\n", maxsplit=5)
    # A damaged commit has no time, and a wrong clock gives any.
    seconds = min(int(timestamp or 0), int(time.time()))
    return Commit(
        id=commit_id,
        at=datetime.fromtimestamp(seconds, UTC),
        # Some people give their address as their name.
        author=name.partition("@")[0],
        is_by_bot="[bot]" in name + address or bool(_BOT_NAME.search(name)),
        message=message.replace("\r\n", "\n").strip(),
        has_parent=bool(parents),
    )
