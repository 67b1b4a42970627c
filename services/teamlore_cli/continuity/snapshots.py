"""Take a snapshot: a note of a milestone, stored with the checkout's git status."""

from teamlore import Client
from teamlore.common.text import excerpt
from teamlore.local import checkout
from teamlore_cli.replies import Snapshot

_GIT_COMMAND_BY_TITLE = {
    "Status": ("status", "--short"),
    "Staged": ("diff", "--cached", "--name-only"),
    "Unstaged": ("diff", "--name-only"),
    "Diff": ("diff", "--stat", "HEAD", "--"),
}
_MAX_OUTPUT_CHARS = 20_000


def describe_checkout(folder: str) -> str:
    """Describe the branch, the commit and the uncommitted changes, in Markdown."""
    root = checkout.top_level(folder)
    if not root:
        return "It is no git checkout."
    branch = checkout.current_branch(root) or "none"
    commit = checkout.head_commit(root) or "none"
    blocks = [f"Branch: {branch}\nHEAD: {commit}"]
    for title, command in _GIT_COMMAND_BY_TITLE.items():
        # Without --no-optional-locks, git locks the index, and the user's own commands may fail.
        if printed := checkout.git(root, "--no-optional-locks", *command):
            blocks.append(f"## {title}\n\n```\n{excerpt(printed, _MAX_OUTPUT_CHARS)}\n```")
    return "\n\n".join(blocks)


def take(
    client: Client, folder: str, *, slug: str, note: str | None = None, source: str | None = None
) -> Snapshot:
    """Store a snapshot of the folder's repo. An argument of None gets the gateway's default."""
    snapshot: Snapshot = client.call(
        "take_snapshot",
        slug=slug,
        note=note,
        source=source,
        cwd=folder,
        state=describe_checkout(folder),
    )
    return snapshot
