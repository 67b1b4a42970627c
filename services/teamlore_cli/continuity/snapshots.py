"""Take a snapshot, with what git says of the checkout."""

from typing import Any

from teamlore import Client
from teamlore.common.text import excerpt
from teamlore.local import checkout

_VIEWS = {
    "Status": ("status", "--short"),
    "Staged": ("diff", "--cached", "--name-only"),
    "Unstaged": ("diff", "--name-only"),
    "Diff": ("diff", "--stat", "HEAD", "--"),
}


def state_of(folder: str) -> str:
    if not (root := checkout.top_level(folder)):
        return "It is no git checkout."
    blocks = [
        f"Branch: {checkout.current_branch(root) or 'none'}\n"
        f"HEAD: {checkout.head_commit(root) or 'none'}"
    ]
    for title, arguments in _VIEWS.items():
        # Without the option, git would lock the index against the person's own commands.
        if shown := checkout.git(root, "--no-optional-locks", *arguments):
            blocks.append(f"## {title}\n\n```\n{excerpt(shown, 20_000)}\n```")
    return "\n\n".join(blocks)


def take(client: Client, folder: str, **about: Any) -> Any:
    return client.call("take_snapshot", about, cwd=folder, state=state_of(folder))
