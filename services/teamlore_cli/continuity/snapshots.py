"""Take a snapshot: a note of a milestone, stored with the checkout's git status."""

from teamlore import Client
from teamlore.common.text import excerpt
from teamlore.local import checkout, uncommitted
from teamlore_cli.replies import Snapshot

_MAX_OUTPUT_CHARS = 20_000


def describe_checkout(folder: str) -> str:
    """Describe the branch, the commit and the uncommitted changes, in Markdown."""
    root = checkout.top_level(folder)
    if not root:
        return "It is no git checkout."
    branch = checkout.current_branch(root) or "none"
    commit = checkout.head_commit(root) or "none"
    blocks = [f"Branch: {branch}\nHEAD: {commit}"]
    sections = {
        "Status": uncommitted.short_status(root),
        "Staged": checkout.git(root, "diff", "--cached", "--name-only"),
        "Unstaged": checkout.git(root, "ls-files", "--modified", "--deduplicate"),
        "Diff": uncommitted.diffstat(root),
    }
    for title, printed in sections.items():
        if printed:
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
