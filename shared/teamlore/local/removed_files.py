"""Ask git which files have been removed from a repo for good."""

import glob
from collections.abc import Iterable
from datetime import datetime

from teamlore.local import checkout


def removal_times(root: str, names: Iterable[str]) -> dict[str, datetime]:
    """Return when the default branch lost each of these files, which are paths or their ends.

    A file that this checkout has, or that was renamed or never merged, is left out.
    """
    wanted = {name for name in names if name.strip("./")}
    branch = checkout.default_branch(root) if wanted else None
    if branch is None:
        return {}
    on_branch = checkout.git(root, "ls-tree", "-r", "-z", "--name-only", branch)
    here = checkout.git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if on_branch is None:
        return {}

    present = _between_slashes(f"{on_branch}\0{here or ''}")
    times = {}
    for name in wanted:
        path = name.removeprefix("./").strip("/")
        if f"/{path}/" not in present and (time := _removal_time(root, branch, path)):
            times[name] = time
    return times


def _between_slashes(listing: str) -> str:
    """Put slashes around each path that git listed, so that a search finds only whole names."""
    return "/" + listing.replace("\0", "/\0/") + "/"


def _removal_time(root: str, branch: str, path: str) -> datetime | None:
    """Date the branch's last commit to touch a path that it no longer has."""
    patterns = [f":(glob)**/{glob.escape(path)}", f":(glob)**/{glob.escape(path)}/**"]
    last = checkout.git(
        root, "log", "-1", "--first-parent", "--format=%H %cI", branch, "--", *patterns
    )
    if last is None:
        return None
    commit, time = last.split()
    # A renamed file is not listed as deleted. What was learned about it may still hold.
    deleted = checkout.git(
        root, "diff-tree", "-r", "-z", "-M", "--name-only", "--diff-filter=D", f"{commit}^", commit
    )
    if f"/{path}/" not in _between_slashes(deleted or ""):
        return None
    return datetime.fromisoformat(time)
