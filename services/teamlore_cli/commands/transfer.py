"""`teamlore export` and `teamlore import`."""

import contextlib
import itertools
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Annotated, NotRequired, TypedDict

import typer

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common import limits
from teamlore.common.export_lines import checked_lines
from teamlore.common.text import counted
from teamlore.local.connection import Connection
from teamlore_cli import cx_import, output
from teamlore_cli.importing.erased_in_export import refusing_erased_text
from teamlore_cli.options import AsJson, optional_repo
from teamlore_cli.wording import list_counts

_TIMEOUT_SECONDS = 6 * 3_600
_REPORTED_KINDS = ("sessions", "events", "checkpoints", "memories", "proposals")
_WHY_IT_WAITS = {
    "deactivated": "was deactivated there",
    "purged": "was purged there. To erase its words here too, use `teamlore purge --memory`",
    "source_purged": "came from something that was purged there",
}


class WaitingMemory(TypedDict):
    scopeKey: str
    key: str
    # A key of `_WHY_IT_WAITS`.
    why: str


class Retracted(TypedDict):
    sessions: int
    purgedMemories: int
    deactivatedMemories: int
    rewritten: int
    forReview: list[WaitingMemory]


class ImportResult(TypedDict):
    # "restored" if the store was empty.
    mode: str
    # Counts, by the kind of record.
    added: dict[str, int]
    # An older gateway sends neither.
    retracted: NotRequired[Retracted]
    warnings: NotRequired[list[str]]


def export(
    file: Annotated[
        Path | None, typer.Argument(help="Default: standard output.", readable=False)
    ] = None,
) -> None:
    """Write everything stored as JSON Lines, to back it up or to move it."""
    try:
        with _open_destination(file) as destination:
            connection = Connection(timeout=_TIMEOUT_SECONDS)
            destination.writelines(connection.download("/export"))
    except BrokenPipeError:
        # The reader, such as `head`, closed the pipe. Typer then exits quietly.
        raise
    except OSError as error:
        raise InvalidRequest(f"Cannot write {file or 'the export'}: {error.strerror}.") from None


def import_(
    file: Annotated[
        Path,
        typer.Argument(help="A file, a folder, or - for standard input.", readable=False),
    ],
    repo: Annotated[
        str | None,
        typer.Option(
            "--repo",
            metavar="KEY",
            help="The repo or MemForge agent to import into. Of a ContextForge database, the only "
            "repo to import.",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Say what another system's data would add. Store nothing."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Restore an export, or bring in the data of another memory system.

    It reads teamlore's own export, a ContextForge database, a MemForge export, a Context Continuity
    folder, and the file of a cx_export. A second run adds only what is new.
    """
    # Imported here, so that other commands start without the readers.
    from teamlore_cli.importing import files, sources

    repo_key = optional_repo(repo)
    if report := sources.import_path(file, repo_key, dry_run=dry_run):
        output.result(report.as_json(), report.as_text(), as_json)
        return

    # Peek at the first block to detect the format, and then put it back.
    later_blocks = files.read_blocks(file)
    first_block = next(later_blocks, b"")
    blocks = itertools.chain([first_block], later_blocks)
    if report := sources.import_lines(first_block, blocks, repo_key, dry_run=dry_run):
        output.result(report.as_json(), report.as_text(), as_json)
    elif dry_run or repo_key:
        raise InvalidRequest(
            "--dry-run and --repo work only with a ContextForge database, a MemForge export or a "
            f"Context Continuity folder, and {file} is none of these. Nothing was imported."
        )
    elif cx_import.is_cx_export(first_block):
        _import_cx_export(blocks, as_json)
    else:
        _import_export(blocks, as_json)


def _import_cx_export(blocks: Iterable[bytes], as_json: bool) -> None:
    counts = cx_import.import_entries(_within_cx_limit(blocks))
    added = counted(counts["added"], "entry", "entries")
    output.result(counts, f"Added {added}, and skipped {counts['skipped']:,}.", as_json)


def _within_cx_limit(blocks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > limits.CX_EXPORT_BYTES:
            megabytes = limits.CX_EXPORT_BYTES // (1024 * 1024)
            raise LimitExceeded(f"The file of a cx_export is over the limit of {megabytes} MB.")
        yield block


def _import_export(blocks: Iterable[bytes], as_json: bool) -> None:
    later_lines = checked_lines(blocks)
    # Read the first line now, so that a wrong file is refused before a gateway is called.
    try:
        first_line = next(later_lines)
    except InvalidRequest as error:
        message = f"{error.message} `teamlore import --help` lists what else it reads."
        raise InvalidRequest(message, code=error.code) from None
    lines_to_send: Iterable[bytes] = itertools.chain([first_line], later_lines)
    connection = Connection(timeout=_TIMEOUT_SECONDS)
    if connection.configured_url:
        lines_to_send = refusing_erased_text(lines_to_send)
    result: ImportResult = connection.upload("/import", lines_to_send)["result"]
    kinds = [kind for kind in _REPORTED_KINDS if kind in result["added"]]
    added = list_counts(result["added"], kinds)
    if result["mode"] == "restored":
        text = f"Restored {added or 'an empty store'}."
    else:
        text = f"Added {added or 'nothing'}. This store keeps its own tokens and caps."
    lines = [text]
    if "retracted" in result and any(result["retracted"].values()):
        # Imported here, because it loads every agent's reader.
        from teamlore_cli.capture import forgetting

        forgetting.drop_caches()
        lines += _retraction_lines(result["retracted"])
    output.result(result, "\n".join(lines), as_json)
    for warning in result.get("warnings", []):
        output.warn(warning)


def _retraction_lines(retracted: Retracted) -> list[str]:
    done = []
    if count := retracted["sessions"]:
        done.append(f"erased {counted(count, 'session')}")
    if count := retracted["purgedMemories"]:
        done.append(f"purged {counted(count, 'memory', 'memories')}")
    if count := retracted["deactivatedMemories"]:
        done.append(f"deactivated {counted(count, 'memory', 'memories')}")
    if count := retracted["rewritten"]:
        done.append(f"erased a leaked string from {counted(count, 'record')}")

    lines = []
    if done:
        lines.append(f"As in the other store, this {', '.join(done)}.")
    if retracted["forReview"]:
        lines.append("These memories stay active until `teamlore review` decides:")
    for memory in retracted["forReview"]:
        why = _WHY_IT_WAITS[memory["why"]]
        lines.append(f"  - {memory['key']}, in {memory['scopeKey']}, {why}.")
    return lines


def _open_destination(file: Path | None) -> contextlib.AbstractContextManager[IO[bytes]]:
    if file is None or str(file) == "-":
        return contextlib.nullcontext(sys.stdout.buffer)
    if file.exists() and not file.is_file():
        # A device or a named pipe, which must not be replaced.
        return file.open("wb")
    # If the path is a symlink, its target is replaced and the link stays.
    target = Path(os.path.realpath(file))
    return _replace_when_complete(target)


@contextlib.contextmanager
def _replace_when_complete(target: Path) -> Iterator[IO[bytes]]:
    """Write to a temporary file and rename it, so that a failed export keeps the old backup."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".teamlore-") as folder:
        draft = Path(folder, "export")
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
