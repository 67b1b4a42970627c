"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from teamlore import checkout
from teamlore.errors import InvalidRequest
from teamlore.scopes.keys import normalise_key

AsJson = Annotated[bool, typer.Option("--json", help="Print the bare result as JSON.")]
Repo = Annotated[
    str | None,
    typer.Option(
        "--repo",
        metavar="KEY",
        help="Such as github.com/acme/api. Default: this checkout's remote.",
    ),
]
OneRepo = Annotated[str | None, typer.Option("--repo", metavar="KEY", help="This repo alone.")]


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
    return normalise_key(option)


def optional_repo(option: str | None) -> str | None:
    return None if option is None else chosen_repo(option)


def parse_usd(text: str) -> float:
    if not re.fullmatch(r"\$?\d{0,9}\.?\d+", text.strip()):
        raise InvalidRequest(f"{text!r} is not an amount in dollars, such as 20 or 0.50.")
    return float(text.strip().removeprefix("$"))
