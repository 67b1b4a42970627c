"""`teamlore notes`: set up the repo's Markdown notes, and review what agents propose.

Each command imports what it uses, so that the other commands start without the Markdown parser.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from teamlore import InvalidRequest, NotFound
from teamlore.common.text import counted
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.notes import display
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.notes.results import Initialised, Mirrored
from teamlore_cli.options import HERE, AsJson

if TYPE_CHECKING:
    from teamlore_cli.notes.folder import Folder

app = typer.Typer(help="The repo's Markdown notes in .agent-memory/.", no_args_is_help=True)

Root = Annotated[Path, typer.Option(exists=True, file_okay=False, help="A folder of the repo.")]
ProposalId = Annotated[str | None, typer.Argument(metavar="[ID]", help="Or a unique start of it.")]
Latest = Annotated[bool, typer.Option("--latest", help="The newest proposal.")]

# Such as 7d or 1h30m, or a bare number of seconds.
_TTL = re.compile(r"(?:\d{1,9}[smhd])+|\d{1,9}")
_NUMBER_AND_UNIT = re.compile(r"(\d+)([smhd]?)")
_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_SHOWN_COMMIT_CHARS = 12


@app.command()
def init(root: Root = HERE, as_json: AsJson = False) -> None:
    """Make .agent-memory/, or add what it lacks."""
    from teamlore_cli.notes import layout
    from teamlore_cli.notes.folder import Folder, root_around

    folder = Folder(root_around(root))
    created = layout.init(folder)
    text = f"Made {counted(len(created), 'file')} in {folder.path}."
    if created:
        text += " Commit it, and give your agent `teamlore mcp --profile markdown`."
    output.result(Initialised(path=str(folder.path), created=created), text, as_json)


@app.command()
def status(root: Root = HERE, as_json: AsJson = False) -> None:
    """Count the files, and list what is staged or wrong."""
    from teamlore_cli.notes.status import read_status

    result = read_status(_find_folder(root))
    output.result(result, display.describe_status(result), as_json)


@app.command()
def review(
    name: ProposalId = None,
    latest: Latest = False,
    show: Annotated[bool, typer.Option("--show", help="Print the files as they would be.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print the diff, as without --show.")
    ] = False,
    root: Root = HERE,
    as_json: AsJson = False,
) -> None:
    """List the staged proposals, or show what one would change."""
    from teamlore_cli.notes import reviewing

    folder = _find_folder(root)
    if name is None and not latest:
        summaries = reviewing.summaries(folder)
        output.result(summaries, display.describe_staged(summaries), as_json)
        return

    with _print_rejection_as_json(as_json):
        # A name of None selects the newest proposal.
        preview = reviewing.preview(folder, name)
    text = display.describe_preview(preview, with_files=show, with_diff=diff or not show)
    output.result(preview, text, as_json)


@app.command()
def apply(
    name: ProposalId = None, latest: Latest = False, root: Root = HERE, as_json: AsJson = False
) -> None:
    """Approve a staged proposal, and change the files."""
    from teamlore_cli.notes import reviewing

    with _print_rejection_as_json(as_json):
        result = reviewing.apply(_find_folder(root), _chosen_id(name, latest))
    files = ", ".join(result["files"])
    output.result(result, f"Applied {result['staging_id']} to {files}.", as_json)


@app.command()
def reject(
    name: ProposalId = None, latest: Latest = False, root: Root = HERE, as_json: AsJson = False
) -> None:
    """Discard a staged proposal."""
    from teamlore_cli.notes import reviewing

    with _print_rejection_as_json(as_json):
        result = reviewing.reject(_find_folder(root), _chosen_id(name, latest))
    output.result(result, f"Rejected {result['staging_id']}.", as_json)


@app.command()
def rebase(
    name: ProposalId = None,
    latest: Latest = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let it replace what has changed.")
    ] = False,
    root: Root = HERE,
    as_json: AsJson = False,
) -> None:
    """Plan a staged proposal again, against the files as they are now."""
    from teamlore_cli.notes import reviewing

    with _print_rejection_as_json(as_json):
        result = reviewing.rebase(_find_folder(root), _chosen_id(name, latest), force=force)
    text = "Rebased. Review it again." if result["status"] == "rebased" else "It has not drifted."
    output.result(result, text, as_json)


@app.command()
def sweep(
    ttl: Annotated[
        str | None, typer.Option(help="Such as 36h or 7d. Default: the manifest's.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False,
    root: Root = HERE,
    as_json: AsJson = False,
) -> None:
    """Discard staged proposals that have waited too long."""
    from teamlore_cli.notes import reviewing

    ttl_seconds = None if ttl is None else _parse_ttl(ttl)
    with _print_rejection_as_json(as_json):
        result = reviewing.sweep(_find_folder(root), ttl_seconds, dry_run=dry_run)
    expired = result["expired"]
    verb = "Would discard" if dry_run else "Discarded"
    lines = [f"{verb} {counted(len(expired), 'proposal')}.", *expired]
    output.result(result, "\n".join(lines), as_json)


@app.command()
def mirror(root: Root = HERE, as_json: AsJson = False) -> None:
    """Send the default branch's notes to the gateway now."""
    from teamlore_cli.notes.folder import root_around
    from teamlore_cli.notes.mirror import last_change, send

    notes_root = str(root_around(root))
    commit = last_change(notes_root)
    if not commit:
        message = "The default branch has no notes. Commit .agent-memory/ there, and push it."
        raise NotFound(message, code="notes_not_found")
    counts = send(notes_root, commit, Connection())
    written = counted(counts["written"], "section")
    text = f"At {commit[:_SHOWN_COMMIT_CHARS]}: {written} written, {counts['removed']:,} removed."
    output.result(Mirrored(**counts, commit=commit), text, as_json)


@app.command()
def pull(root: Root = HERE, as_json: AsJson = False) -> None:
    """Stage the team's reviewed decisions and pitfalls as sections."""
    from teamlore_cli.notes import pulling

    results = pulling.pull(_find_folder(root), CommandClient())
    output.result(results, display.describe_pulled(results), as_json)


def _find_folder(root: Path) -> "Folder":
    from teamlore_cli.notes.folder import Folder

    return Folder.find(root)


def _chosen_id(name: str | None, latest: bool) -> str | None:
    """Return the id that was given, or None for `--latest`. Exactly one of them is needed."""
    if name and not latest:
        return name
    if latest and not name:
        return None
    raise InvalidRequest("Give an id, or --latest. `teamlore notes review` lists them.")


def _parse_ttl(ttl: str) -> int:
    """Return the seconds in a duration such as 36h."""
    if not _TTL.fullmatch(ttl):
        raise InvalidRequest("--ttl is a time such as 90m, 36h or 7d.")
    seconds = 0
    for number, unit in _NUMBER_AND_UNIT.findall(ttl):
        seconds += int(number) * _SECONDS_PER_UNIT[unit]
    return seconds


@contextlib.contextmanager
def _print_rejection_as_json(as_json: bool) -> Iterator[None]:
    """With `--json`, print a rejection as the command's result. The command still fails."""
    try:
        yield
    except Rejection as rejection:
        if as_json:
            output.print_json(rejection.as_result())
        raise
