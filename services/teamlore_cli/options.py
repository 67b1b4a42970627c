"""Options that several commands take, and how their values are read."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from teamlore.common.scope_keys import normalise_key
from teamlore.errors import InvalidRequest
from teamlore.local import checkout
from teamlore_cli import periods

AsJson = Annotated[bool, typer.Option("--json", help="Print the bare result as JSON.")]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo",
        metavar="KEY",
        help="Such as github.com/acme/api, or ./a/folder. Default: this checkout's remote.",
    ),
]
# A filter: without it, the command covers every repo.
OneRepo = Annotated[str | None, typer.Option("--repo", metavar="KEY", help="This repo alone.")]
Branch = Annotated[str | None, typer.Option(help="Default: this checkout's branch.")]
Folder = Annotated[
    Path,
    typer.Option(
        "--repo", exists=True, file_okay=False, resolve_path=True, help="A folder of the repo."
    ),
]
Shared = Annotated[bool, typer.Option("--shared", help="The team-wide scope, and not a repo.")]
Repeatable = Annotated[list[str] | None, typer.Option(help="Repeatable.")]
# The filters on a repo's history. `history_filters` turns them into an operation's arguments.
Person = Annotated[str | None, typer.Option("--person", metavar="NAME", help="Only their work.")]
EditedFile = Annotated[
    str | None, typer.Option("--file", metavar="PATH", help="Only conversations that edited it.")
]
OnBranch = Annotated[str | None, typer.Option("--branch", metavar="NAME", help="Only work on it.")]
Since = Annotated[
    str | None, typer.Option("--since", metavar="DAY", help="Such as 2026-01-31, yesterday or 2w.")
]
Until = Annotated[
    str | None, typer.Option("--until", metavar="DAY", help="The last day to include.")
]

# The default of a `Folder`.
HERE = Path()
DEFAULT_BUDGET_TOKENS = 1_800

# ".", "..", or a text that starts with "/", "./" or "../".
_FOLDER_PATH = re.compile(r"\.{1,2}$|\.{0,2}/")
# Such as 20, 0.50, .5 or $20.
_DOLLARS = re.compile(r"\$?\d{0,9}\.?\d+")


class RepoBranch(NamedTuple):
    """The repo and branch that a command is about."""

    repo: str
    branch: str | None
    # The root of the repo's local checkout, if the command runs in one or names one.
    root: str | None = None

    def as_arguments(self) -> dict[str, str | None]:
        return {"scopeKey": self.repo, "branch": self.branch}


def chosen_repo(option: str | None) -> str:
    """Return the key that `--repo` names, by default that of the working directory."""
    if option is None:
        return checkout.repo_key(str(Path.cwd()))
    if not option.strip():
        raise InvalidRequest("--repo is empty.")
    if _FOLDER_PATH.match(option):
        if not Path(option).is_dir():
            raise InvalidRequest(f"--repo {option} reads as a folder, and there is none.")
        return checkout.key_of_folder(option)
    return normalise_key(option)


def optional_repo(option: str | None) -> str | None:
    """Return the key that `--repo` names, or None if it was left out."""
    if option is None:
        return None
    return chosen_repo(option)


def chosen_scope(repo: str | None, shared: bool) -> dict[str, str]:
    """Turn `--repo` and `--shared` into an operation's scope arguments."""
    if shared:
        return {"scope": "shared"}
    return {"scopeKey": chosen_repo(repo)}


def chosen_branch(repo: str | None, branch: str | None) -> RepoBranch:
    """Read `--repo` and `--branch`. The branch defaults to that of the repo's checkout."""
    key = chosen_repo(repo)
    root = _local_checkout_root(repo, key)
    if branch is None and root:
        branch = checkout.current_branch(root)
    return RepoBranch(repo=key, branch=branch or None, root=root)


def history_filters(
    person: str | None, file: str | None, branch: str | None, since: str | None, until: str | None
) -> dict[str, str]:
    """Turn the filters that were given into an operation's arguments."""
    filters = {
        "person": person,
        "file": checkout.path_in_repo(file, str(Path.cwd())) if file else file,
        "branch": branch,
        "since": periods.start_of(since),
        "until": periods.end_of(until),
    }
    return {name: value for name, value in filters.items() if value is not None}


def parse_usd(text: str) -> float:
    """Read an amount in dollars."""
    amount = text.strip()
    if not _DOLLARS.fullmatch(amount):
        raise InvalidRequest(f"{text!r} is not an amount in dollars, such as 20 or 0.50.")
    return float(amount.removeprefix("$"))


def _local_checkout_root(option: str | None, key: str) -> str | None:
    """Return the root of the checkout that `--repo` names, or else of the working directory's.

    Return None if there is no checkout, or if it belongs to another repo than `key`.
    """
    folder = HERE
    if option and Path(option).is_dir():
        folder = Path(option)
    root = checkout.top_level(str(folder.resolve()))
    if root and option is not None and checkout.repo_key(root) != key:
        return None
    return root
