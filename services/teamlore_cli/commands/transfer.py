"""`teamlore export` and `teamlore import`."""

import contextlib
import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from teamlore import InvalidRequest
from teamlore.common.text import counted
from teamlore.local.connection import Connection
from teamlore_cli import cx_export, output
from teamlore_cli.options import AsJson

_PATIENCE_SECONDS = 6 * 3_600
_NOUNS = {
    "sessions": ("session", None),
    "events": ("turn", None),
    "checkpoints": ("checkpoint", None),
    "memories": ("memory", "memories"),
    "proposals": ("proposal", None),
}


def export(
    file: Annotated[
        Path | None, typer.Argument(help="Default: standard output.", readable=False)
    ] = None,
) -> None:
    """Write everything stored as JSON Lines, to back it up or to move it."""
    try:
        with _destination(file) as destination:
            destination.writelines(Connection(timeout=_PATIENCE_SECONDS).download("/export"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidRequest(f"Cannot write {file or 'the export'}: {error.strerror}.") from None


def import_(
    file: Annotated[
        Path, typer.Argument(help="An export, or - for standard input.", readable=False)
    ],
    as_json: AsJson = False,
) -> None:
    """Restore an export into an empty store, or add what it holds to one in use.

    It also reads the file of a cx_export.
    """
    rest = _contents(file)
    blocks = itertools.chain([first := next(rest, b"")], rest)
    if cx_export.is_one(first):
        result = cx_export.send(blocks)
        added = counted(result["added"], "entry", "entries")
        report = f"Added {added}, and skipped {result['skipped']:,}."
    else:
        result = Connection(timeout=_PATIENCE_SECONDS).upload("/import", blocks)["result"]
        report = _report(result)
    output.result(result, report, as_json)


def _report(result: dict[str, Any]) -> str:
    added = result["added"]
    listed = ", ".join(counted(added[name], *_NOUNS[name]) for name in _NOUNS if name in added)
    if result["mode"] == "restored":
        return f"Restored {listed or 'an empty store'}."
    return f"Added {listed or 'nothing'}. This store keeps its own tokens and caps."


@contextlib.contextmanager
def _destination(file: Path | None) -> Iterator[IO[bytes]]:
    if file is None or str(file) == "-":
        yield sys.stdout.buffer
    elif file.exists() and not file.is_file():
        with file.open("wb") as device:
            yield device
    else:
        # An export that breaks off must not replace the last good backup.
        target = Path(os.path.realpath(file))
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".teamlore-") as folder:
            (draft := Path(folder, "export")).touch(mode=0o600)
            with draft.open("wb") as written:
                yield written
                written.flush()
                os.fsync(written.fileno())
            draft.replace(target)


def _contents(file: Path) -> Iterator[bytes]:
    from teamlore_cli.capture.transcripts.lines import READ_ERRORS, open_lines

    try:
        with open_lines(Path("/dev/stdin") if str(file) == "-" else file) as lines:
            yield from lines.blocks()
    except READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidRequest(f"Cannot read {file}: {cause}.") from None
