"""`teamlore blame`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from teamlore.common.text import one_line
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson, Repo, optional_repo
from teamlore_cli.wording import day_of

if TYPE_CHECKING:
    from teamlore.local.blamed_file import BlamedFile

_COLUMNS = 96
_MAX_SOURCE_CHARS = 200


class Details(TypedDict):
    reference: str
    branch: str | None
    lines: str


class Blamed(TypedDict):
    match: str
    author: str
    at: str
    request: str
    explanation: str
    details: Details


def blame(
    place: Annotated[
        str, typer.Argument(metavar="PATH[:LINE[-END]]", help="A file, a line or a range of lines.")
    ],
    repo: Repo = None,
    as_json: AsJson = False,
) -> None:
    """Find the conversation that wrote some lines, the request behind them and its reasons."""
    from teamlore.local import blamed_file

    file = blamed_file.locate(place, lines=None, folder=str(Path.cwd()))
    key = optional_repo(repo)
    found: list[Blamed] = CommandClient().call(
        "blame", path=place, scopeKey=key, includeDetails=not as_json
    )
    if not found and not blamed_file.exists(file):
        raise blamed_file.no_such_file(file)
    if as_json:
        output.print_json(found)
    elif found:
        output.say(_describe(file, found, key))
    else:
        output.say(f"No stored conversation wrote {_subject(file)}, or edited that file.")
        output.say("`teamlore ingest` adds conversations from before teamlore was set up.")


def _describe(file: "BlamedFile", found: list[Blamed], repo: str | None) -> str:
    heading = file.path
    if found[0]["match"] == "file":
        heading = f"No conversation is known to have written {_subject(file)}.\n"
        heading += "These edited the file, newest first:"
    session, _, seq = found[0]["details"]["reference"].rpartition("#")
    read_on = f"Read on: teamlore show {shlex.quote(session)}#{seq}"
    if repo:
        read_on += f" --repo {shlex.quote(repo)}"
    return "\n\n".join([heading, *map(_paragraph, found), read_on])


def _paragraph(blamed: Blamed) -> str:
    details = blamed["details"]
    source = f"{blamed['author']}, {day_of(blamed['at'])}"
    if details["branch"]:
        source += f", on {details['branch']}"
    if details["lines"]:
        source = f"{details['lines'].capitalize()}: {source}"
    lines = [f"{one_line(source, _MAX_SOURCE_CHARS)}  [{details['reference']}]"]
    for label, text in (("  Asked: ", blamed["request"]), ("  Agent: ", blamed["explanation"])):
        lines += textwrap.wrap(
            text,
            _COLUMNS,
            initial_indent=label,
            subsequent_indent=" " * len(label),
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def _subject(file: "BlamedFile") -> str:
    from teamlore.common.line_digests import LineRange

    if file.lines is None:
        return f"a line of {file.path}"
    return f"{file.path}:{LineRange.parse(file.lines)}"
