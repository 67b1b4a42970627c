"""Keep a person's own settings out of git, without changing any file that the team shares."""

from pathlib import Path

from teamlore.local import checkout


def keep_out_of_git(root: Path, name: str) -> None:
    """Have this clone ignore a file, unless it does already. Raises `OSError`."""
    if checkout.git(str(root), "check-ignore", "--no-index", name):
        return
    exclude_file = root / checkout.git_or_raise(
        str(root), "rev-parse", "--git-path", "info/exclude"
    )
    exclude_file.parent.mkdir(exist_ok=True)
    with exclude_file.open("a") as file:
        # The last line may have no line end.
        file.write(f"\n/{name}\n")
