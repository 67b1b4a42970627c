"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from teamlore.common.scope_keys import normalise_key
from teamlore.errors import InvalidRequest
from teamlore.local import checkout

AsJson = Annotated[bool, typer.Option("--json", help="Print the bare result as JSON.")]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo",
        metavar="KEY",
        help="Such as github.com/acme/api, or ./a/folder. Default: this checkout's remote.",
    ),
]
OneRepo = Annotated[str | None, typer.Option("--repo", metavar="KEY", help="This repo alone.")]
Branch = Annotated[str | None, typer.Option(help="Default: this checkout's branch.")]
Folder = Annotated[
    Path,
    typer.Option(
        "--repo", exists=True, file_okay=False, resolve_path=True, help="A folder of the repo."
    ),
]
HERE = Path()
Shared = Annotated[bool, typer.Option("--shared", help="The team-wide scope, and not a repo.")]


def chosen_scope(repo: str | None, shared: bool) -> dict[str, str]:
    return {"scope": "shared"} if shared else {"scopeKey": chosen_repo(repo)}


def repo_here() -> str:
    return checkout.repo_key(str(Path.cwd()))


def chosen_repo(option: str | None) -> str:
    if option is None:
        return repo_here()
    if not option.strip():
        raise InvalidRequest("--repo is empty.")
    if re.match(r"\.{1,2}$|\.{0,2}/", option):
        if not Path(option).is_dir():
            raise InvalidRequest(f"--repo {option} reads as a folder, and there is none.")
        return checkout.key_of_folder(option)
    return normalise_key(option)


def on_branch(repo: str | None, branch: str | None) -> tuple[dict[str, str | None], str | None]:
    """The arguments for a repo and branch, and the root of its checkout if one is at hand."""
    key = chosen_repo(repo)
    folder = repo if repo and Path(repo).is_dir() else "."
    root = checkout.top_level(str(Path(folder).resolve()))
    root = root if root and (repo is None or checkout.repo_key(root) == key) else None
    if branch is None and root:
        branch = checkout.current_branch(root)
    return {"scopeKey": key, "branch": branch or None}, root


def optional_repo(option: str | None) -> str | None:
    return None if option is None else chosen_repo(option)


def parse_usd(text: str) -> float:
    if not re.fullmatch(r"\$?\d{0,9}\.?\d+", text.strip()):
        raise InvalidRequest(f"{text!r} is not an amount in dollars, such as 20 or 0.50.")
    return float(text.strip().removeprefix("$"))
