"""`teamlore notes`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from teamlore import Client, InvalidRequest, NotFound
from teamlore.common.text import counted, duration, one_line
from teamlore.local.connection import Connection
from teamlore_cli import output
from teamlore_cli.notes.rejection import Rejection
from teamlore_cli.options import HERE, AsJson

if TYPE_CHECKING:
    from teamlore_cli.notes.folder import Folder

app = typer.Typer(help="The repo's Markdown notes in .agent-memory/.", no_args_is_help=True)

Root = Annotated[Path, typer.Option(exists=True, file_okay=False, help="A folder of the repo.")]
Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="Or a unique start of it.")]
Latest = Annotated[bool, typer.Option("--latest", help="The newest proposal.")]
Result = dict[str, Any]
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3_600, "d": 86_400}


@app.command()
def init(root: Root = HERE, as_json: AsJson = False) -> None:
    """Make .agent-memory/, or add what it lacks."""
    from teamlore_cli.notes import layout
    from teamlore_cli.notes.folder import Folder, root_around

    created = layout.init(folder := Folder(root_around(root)))
    text = f"Made {counted(len(created), 'file')} in {folder.path}."
    hint = " Commit it, and give your agent `teamlore mcp --profile markdown`." * bool(created)
    output.result({"path": str(folder.path), "created": created}, text + hint, as_json)


@app.command()
def status(root: Root = HERE, as_json: AsJson = False) -> None:
    """Count the files, and list what is staged or wrong."""
    from teamlore_cli.notes import status as health

    state = health.status(_open(root))
    lines = [
        f"{counted(state['durable_files'], 'file')} of lasting notes, {state['archive_files']:,} "
        f"archived, and {counted(state['local_sessions'], 'session log')}.",
        _listed(state["staged_updates"]),
        *(f"Its branch is gone: {path}" for path in state["orphan_local_files"]),
        *(f"Marked stale: {each}" for each in state["stale_notes"]),
        *state["problems"],
    ]
    output.result(state, "\n".join(lines), as_json)


@app.command()
def review(
    name: Id = None,
    latest: Latest = False,
    show: Annotated[bool, typer.Option("--show", help="Print the files as they would be.")] = False,
    diff: Annotated[
        bool, typer.Option("--diff", help="Print the diff, as without --show.")
    ] = False,
    root: Root = HERE,
    as_json: AsJson = False,
) -> None:
    """List the staged proposals, or show what one would change."""
    from teamlore_cli.notes import reviewing, staging

    folder = _open(root)
    if name is None and not latest:
        staged = [reviewing.summary(folder, each) for each in staging.ids(folder)]
        output.result(staged, _listed(staged), as_json)
        return

    def describe(found: Result) -> str:
        lines = [_listed([found])]
        lines += (
            one_line(f"Source: {each['type']} {each['ref']}", 200)
            for each in found.get("sources", [])
        )
        lines += (f"Changed since: {each['path']} {each['section_id']}" for each in found["drift"])
        lines += (f"\n== {path}\n{text}" for path, text in found["contents"].items() if show)
        return "\n".join([*lines, *["", found["diff"]] * (diff or not show)])

    _report(lambda: reviewing.details(folder, name), describe, as_json)


@app.command()
def apply(
    name: Id = None, latest: Latest = False, root: Root = HERE, as_json: AsJson = False
) -> None:
    """Approve a staged proposal, and change the files."""
    from teamlore_cli.notes import reviewing

    _report(
        lambda: reviewing.apply(_open(root), _chosen(name, latest)),
        lambda done: f"Applied {done['staging_id']} to {', '.join(done['files'])}.",
        as_json,
    )


@app.command()
def reject(
    name: Id = None, latest: Latest = False, root: Root = HERE, as_json: AsJson = False
) -> None:
    """Discard a staged proposal."""
    from teamlore_cli.notes import reviewing

    _report(
        lambda: reviewing.reject(_open(root), _chosen(name, latest)),
        lambda done: f"Rejected {done['staging_id']}.",
        as_json,
    )


@app.command()
def rebase(
    name: Id = None,
    latest: Latest = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let it replace what has changed.")
    ] = False,
    root: Root = HERE,
    as_json: AsJson = False,
) -> None:
    """Plan a staged proposal again, against the files as they are now."""
    from teamlore_cli.notes import reviewing

    _report(
        lambda: reviewing.rebase(_open(root), _chosen(name, latest), force=force),
        lambda done: "Rebased. Review it again." if "drift" in done else "It has not drifted.",
        as_json,
    )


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

    if ttl is not None and not re.fullmatch(r"(?:\d{1,9}[smhd])+|\d{1,9}", ttl):
        raise InvalidRequest("--ttl is a time such as 90m, 36h or 7d.")
    seconds = (
        sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(\D?)", ttl)) if ttl else None
    )
    did = "Would discard" if dry_run else "Discarded"
    _report(
        lambda: reviewing.sweep(_open(root), seconds, dry_run=dry_run),
        lambda done: "\n".join(
            [f"{did} {counted(len(done['expired']), 'proposal')}.", *done["expired"]]
        ),
        as_json,
    )


@app.command()
def mirror(root: Root = HERE, as_json: AsJson = False) -> None:
    """Send the default branch's notes to the gateway now."""
    from teamlore_cli.notes import mirror as copy
    from teamlore_cli.notes.folder import root_around

    if not (commit := copy.last_change(top := str(root_around(root)))):
        message = "The default branch has no notes. Commit .agent-memory/ there, and push it."
        raise NotFound(message, code="notes_not_found")
    done = copy.send(top, commit, Connection()) | {"commit": commit}
    written = counted(done["written"], "section")
    text = f"At {commit[:12]}: {written} written, {done['removed']:,} removed."
    output.result(done, text, as_json)


@app.command()
def pull(root: Root = HERE, as_json: AsJson = False) -> None:
    """Stage the team's reviewed decisions and pitfalls as sections."""
    from teamlore_cli.notes import pulling

    results = pulling.pull(_open(root), Client())
    lines = (
        f"Staged {each['staging_id']}"
        if "staging_id" in each
        else f"Left out {each['key']}: {each['message']}"
        for each in results
    )
    output.result(results, "\n".join(lines) or "The team has nothing new.", as_json)


def _open(root: Path) -> "Folder":
    from teamlore_cli.notes.folder import Folder, root_around

    return Folder(root_around(root)).require()


def _chosen(name: str | None, latest: bool) -> str | None:
    if bool(name) == latest:
        raise InvalidRequest("Give an id, or --latest. `teamlore notes review` lists them.")
    return name or None


def _listed(staged: list[Result]) -> str:
    def line(each: Result) -> str:
        age = f", {duration(each['age_seconds'])} old"
        about = f"{each['intent']} on {', '.join(each['target_files'])}{age}"
        words = filter(
            None,
            [
                about + ", drifted" * each["drift_detected"],
                each.get("rationale"),
                each.get("error"),
            ],
        )
        return "\n  ".join([each["id"], *(one_line(text, 400) for text in words)])

    return "\n".join(map(line, staged)) or "Nothing is staged."


def _report(act: Callable[[], Result], describe: Callable[[Result], str], as_json: bool) -> None:
    try:
        result = act()
    except Rejection as rejection:
        if as_json:
            output.print_json(rejection.as_result())
        raise
    output.result(result, describe(result), as_json)
