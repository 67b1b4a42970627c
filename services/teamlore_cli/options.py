"""Options that several commands take."""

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


def repo_here() -> str:
    return checkout.repo_key(str(Path.cwd()))


def chosen_repo(option: str | None) -> str:
    if option is None:
        return repo_here()
    if not option.strip():
        raise InvalidRequest("--repo is empty.")
    return normalise_key(option)
