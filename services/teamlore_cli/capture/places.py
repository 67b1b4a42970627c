"""Where a briefing is for."""

from typing import NamedTuple

from teamlore.local import checkout
from teamlore.local.packages import package_of
from teamlore_cli.capture import cues


class Place(NamedTuple):
    repo: str
    branch: str | None = None
    default_branch: str | None = None
    # The folder of a monorepo's package.
    package: str | None = None
    # True if it is for a private conversation.
    is_private: bool = False


def of_folder(folder: str, branches: checkout.Branches) -> Place:
    """Return the place of a conversation in this folder, whose clone has these branches."""
    return Place(
        repo=checkout.repo_key(folder),
        # A branch that has no commit yet is not listed.
        branch=branches.current or checkout.current_branch(folder),
        default_branch=branches.default,
        package=package_of(folder, cues.root_of(folder) or folder),
    )
