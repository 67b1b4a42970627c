"""Find the folder in which a Gemini CLI conversation ran. A transcript has only a hash of it."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from teamlore_cli.capture.transcripts.known_readers import HEAD_BYTES
from teamlore_cli.capture.transcripts.lines import read_start

# Holds the folder's path. Transcripts are in `~/.gemini/tmp/<project>/chats`, and this file is in
# `<project>`, except where an older version named that by the hash.
_MARKER = ".project_root"
# An absolute path inside a JSON string, with whatever follows it on its line.
_ABSOLUTE_PATH = re.compile(r'(?<=[" ])/[^"\\]{1,500}')


def project_folder(transcript: Path, project_hash: str) -> str | None:
    project = transcript.absolute().parent.parent
    if (project / _MARKER).is_file():
        return _read_marker(project / _MARKER)

    for path in _paths_to_try(transcript, project):
        for folder in [path, *path.parents]:
            if hashlib.sha256(bytes(folder)).hexdigest() == project_hash:
                return str(folder)
    return None


def _paths_to_try(transcript: Path, project: Path) -> Iterator[PurePath]:
    """Yield paths that may be the folder, or lie inside it."""
    yield Path.cwd()
    if transcript.is_file():
        head = read_start(transcript, HEAD_BYTES).decode(errors="replace")
        yield from map(PurePath, _ABSOLUTE_PATH.findall(head))
    if transcript.parent.name == "chats":
        # An upgrade copies a project that is named by its hash to a new one, which has the marker.
        for marker in project.parent.glob(f"*/{_MARKER}"):
            yield PurePath(_read_marker(marker))


def _read_marker(marker: Path) -> str:
    return marker.read_text(encoding="utf-8", errors="replace").strip()
