"""What git's reflogs remember of this clone's branches, including those that are gone."""

import re
from collections import defaultdict

from teamlore.local import checkout

_MAX_ENTRIES = 3_000
_ENTRY = re.compile(r"^(\w+) (\S+)@\{(\d+)\} (.*)$", re.MULTILINE)


class Past:
    """What happened to a branch in this clone. Times are in seconds since the epoch."""

    # Not a dataclass, because hooks have no time to import that module.
    def __init__(self, start: str | None = None) -> None:
        # The commit that it was made from, unless it was made from its namesake on a remote.
        self.start = start
        # The ids of the commits that were made on it, the oldest first.
        self.commits: list[str] = []
        # When it was last left for another branch, and its tip then.
        self.left_at: int | None = None
        self.left_tip: str | None = None
        self.merged_at: int | None = None
        self.new_name: str | None = None


def read(root: str) -> defaultdict[str, Past]:
    """Return each branch's past, by its name."""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    listing = checkout.git(root, "log", *options, f"-{_MAX_ENTRIES}", "HEAD", "--branches", "--")

    pasts: defaultdict[str, Past] = defaultdict(Past)
    checked_out = None
    head = None
    for commit_id, ref, time, action in reversed(_ENTRY.findall(listing or "")):
        # A deleted branch's own reflog goes with it. Then HEAD's still has its commits.
        branch = checked_out if ref == "HEAD" else ref
        if action.startswith("commit") and branch:
            pasts[branch].commits.append(commit_id)
        elif match := re.fullmatch(r"branch: Created from (.+)", action):
            is_tracking = match[1].endswith(f"/{ref}")
            pasts[ref] = Past(start=None if is_tracking else commit_id)
        elif match := re.fullmatch(r"checkout: moving from (\S+) to (\S+)", action):
            pasts[match[1]].left_at = int(time)
            pasts[match[1]].left_tip = head
            checked_out = match[2]
        elif match := re.match(r"merge (\S+): ", action):
            pasts[match[1]].merged_at = int(time)
        elif match := re.fullmatch(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)", action):
            pasts[match[1]].new_name = match[2]
        if ref == "HEAD":
            head = commit_id
    return pasts
