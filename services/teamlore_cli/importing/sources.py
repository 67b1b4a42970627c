"""Tell which other memory system a file or folder comes from, and import it."""

from collections.abc import Iterator
from pathlib import Path

from teamlore import InvalidRequest
from teamlore.common.export_lines import HEADER_KEY
from teamlore_cli.capture.transcripts.databases import is_database
from teamlore_cli.importing import contextforge, continuity, memforge
from teamlore_cli.importing.files import first_objects, unreadable
from teamlore_cli.importing.report import Report
from teamlore_cli.options import chosen_repo


def import_path(path: Path, repo: str | None, *, dry_run: bool) -> Report | None:
    """Import a folder or a database. Return None for any other file, which is read as a stream."""
    try:
        database = path / contextforge.FILE_NAME if path.is_dir() else path
        if is_database(database):
            return contextforge.import_database(database, repo, dry_run=dry_run)
        if not path.is_dir():
            return None
        if continuity.is_folder(path):
            return continuity.import_folder(path, repo, dry_run=dry_run)
    except OSError as error:
        raise unreadable(path, error) from None
    raise InvalidRequest(
        f"The folder {path} holds neither {contextforge.FILE_NAME} nor one repo's files of "
        "Context Continuity, such as ACTIVE_TASK.md.",
        code="invalid_export",
    )


def import_lines(
    first_block: bytes, blocks: Iterator[bytes], repo: str | None, *, dry_run: bool
) -> Report | None:
    """Import another system's JSON Lines. Return None, with `blocks` unread, for any other file."""
    for fields in first_objects(first_block):
        if HEADER_KEY in fields:
            return None
        if continuity.is_event(fields):
            return continuity.import_log(blocks, repo, dry_run=dry_run)
        if memforge.is_export_line(fields):
            return memforge.import_export(blocks, repo or chosen_repo(None), dry_run=dry_run)
    return None
