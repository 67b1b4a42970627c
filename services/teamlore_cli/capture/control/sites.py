"""Tell whether a folder belongs to the repo that a choice was made for."""
# Hooks have no time to import `pathlib`.
# ruff: noqa: PTH112

import os
from functools import cached_property

from teamlore_cli.capture import cues


class Site:
    """A folder in which an agent works or has worked. Git is asked only if that is needed."""

    def __init__(self, folder: str, known_repo: str | None = None) -> None:
        self.folder = os.path.realpath(folder)
        # None outside a checkout, and for a folder that is named as on another system.
        self.root = cues.root_of(folder) if os.path.isabs(folder) else None  # noqa: PTH117
        self._known_repo = known_repo

    @cached_property
    def repo(self) -> str:
        if self._known_repo:
            return self._known_repo

        from teamlore.local import checkout

        return checkout.repo_key(self.folder)

    @property
    def top(self) -> str:
        """The root of its checkout, or else the folder itself."""
        return self.root or self.folder

    @property
    def is_untraceable(self) -> bool:
        """True for a folder that is gone, and may have been any repo's worktree."""
        return not (self.root or self._known_repo or os.path.isdir(self.folder))

    def may_belong_to(self, repo: str, roots: list[str]) -> bool:
        """Say whether work here may be on a repo, which was checked out at these roots."""
        if any(_is_inside(self.folder, root) for root in roots):
            return True
        # An agent that is started above a checkout often works in it.
        if self.root is None and any(_is_inside(root, self.folder) for root in roots):
            return True
        return self.repo == repo


def of_hook(folder: str) -> Site:
    """Return a hook's site, with the repo's key from the cues, so that no git has to start."""
    root = cues.root_of(folder)
    cached = cues.cached(root) if root else None
    return Site(folder, cached["repo"] if cached else None)


def _is_inside(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder
