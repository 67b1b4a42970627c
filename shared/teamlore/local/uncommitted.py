"""A checkout's uncommitted changes, read without locking or rewriting git's index.

`git diff` against the working tree does both, even with optional locks turned off. The user's own
git commands fail while the index is locked.
"""

from teamlore.local import checkout


def paths(folder: str) -> list[str]:
    """Return the tracked files that have changed, staged or not, relative to the root."""
    options = ("--porcelain", "-z", "--branch", "--no-renames", "--untracked-files=no")
    listing = checkout.git(folder, "status", *options) or ""
    # The branch comes first, so that no file loses the space that its entry may begin with.
    entries = listing.split("\0")[1:]
    # An entry is two letters of status, a space and the path.
    return [entry[3:] for entry in entries if entry]


def short_status(root: str) -> str:
    """Return what `git status --short` prints."""
    # The branch comes first, so that no file loses the space that its line may begin with.
    listing = checkout.git(root, "-c", "color.status=false", "status", "--short", "--branch") or ""
    _branch, _, files = listing.partition("\n")
    return files


def diffstat(root: str) -> str | None:
    """Return what `git diff --stat HEAD` prints."""
    changed = paths(root)
    if not changed:
        return None
    # Without the paths, a binary file that was only touched would be listed too.
    options = ("--stat", "--find-renames")
    stat = checkout.git(root, "--literal-pathspecs", "diff-index", *options, "HEAD", "--", *changed)
    # Each line starts with a space, which `checkout.git` has stripped from the first.
    return f" {stat}" if stat else None
