"""Tell when a conversation last changed, without reading it."""

from pathlib import Path

from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, wrap_reader_errors


def changed_at(path: Path) -> float | None:
    """Return the time in seconds since the epoch, or None if the conversation cannot be read."""
    try:
        with wrap_reader_errors():
            if reader := known_readers.reader_of_database(path.parent):
                return reader.changed_at(path)
            return path.stat().st_mtime
    except READ_ERRORS:
        return None
