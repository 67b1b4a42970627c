"""Take a snapshot: a note of a milestone, stored with the checkout's git status."""

from teamlore import Client
from teamlore.common.text import excerpt
from teamlore.local import checkout, uncommitted
from teamlore_cli.capture.control import repo_file
from teamlore_cli.capture.control.state import State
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
    client: Client,
    folder: str,
    *,
    slug: str,
    note: str | None = None,
    source: str | None = None,
    capture: State | None = None,
) -> Snapshot:
    """Store a snapshot of the folder's repo. An argument of None gets the gateway's default.

    `capture` is given for a snapshot that no person asked for.
    """
    exclusions = repo_file.read(checkout.top_level(folder)).exclusions
    lines = describe_checkout(folder).split("\n")
    kept_lines = [line for line in lines if not exclusions.are_named_in(line)]
    snapshot: Snapshot = client.call(
        "take_snapshot",
        capture.scope if capture else {},
        slug=slug,
        note=note,
        source=source,
        cwd=folder,
        state=exclusions.without_texts("\n".join(kept_lines)),
    )
    return snapshot
