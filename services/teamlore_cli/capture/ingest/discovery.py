"""Find the transcripts among files and folders."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teamlore_cli.agents import all_agents
from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, ReaderFailed, wrap_reader_errors
from teamlore_cli.capture.transcripts.records import decode_line

_TRANSCRIPT_SUFFIXES = (".jsonl", ".jsonl.zst")
_NEVER_SEARCHED = frozenset({".git", "node_modules"})
_EXAMINED_LINES = 50
# A byte order mark or some white space may come before the first `{`.
_FIRST_BRACE_WITHIN_BYTES = 8


@dataclass
class Discovery:
    """What a search for transcripts turned up."""

    # A conversation in a database is listed as `<database>/<session id>`.
    files: list[Path] = field(default_factory=list)
    subagent_files: int = 0
    # Each names a path that could not be used.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def discover(paths: Sequence[Path]) -> Discovery:
    """Search the folders among the paths. Any other path is taken to hold conversations."""
    discovery = Discovery()
    files = []
    for path in paths:
        # `Path.is_dir` would raise if permission is denied.
        if os.path.isdir(path):  # noqa: PTH112
            files_inside = list(_search_folder(path, discovery))
            if not files_inside:
                discovery.warnings.append(f"{path} holds no transcripts.")
            files += files_inside
        else:
            files.append(path)

    # A file that is reached by two paths is read once.
    files_by_real_path = {os.path.realpath(file): file for file in files}
    for file in files_by_real_path.values():
        discovery.files += _conversations_in(file, discovery)
    return discovery


def _conversations_in(file: Path, discovery: Discovery) -> list[Path]:
    """Return a path for each conversation of a database, or else the file itself."""
    try:
        with wrap_reader_errors():
            reader = known_readers.reader_of_database(file)
            if reader is None:
                return [file]
            session_ids = reader.session_ids(file)
    except ReaderFailed as error:
        discovery.errors.append(f"Cannot read {file}: {error}.")
        return []
    except OSError:
        # Reading it reports the error.
        return [file]
    if not session_ids:
        discovery.warnings.append(f"{file} holds no conversations.")
    return [file / session_id for session_id in session_ids]


def _search_folder(root: Path, discovery: Discovery) -> Iterator[Path]:
    def note_error(error: OSError) -> None:
        discovery.errors.append(f"Cannot read {error.filename}: {error.strerror}.")

    subagent_folders = _subagent_folder_names()
    for folder, subfolders, names in os.walk(root, onerror=note_error):
        # `os.walk` enters only the subfolders that are left in this list.
        subfolders[:] = sorted(set(subfolders) - _NEVER_SEARCHED)
        folder_names = Path(folder).relative_to(root).parts
        if subagent_folders.intersection(folder_names):
            discovery.subagent_files += len(names)
            continue
        for name in sorted(names):
            path = Path(folder, name)
            if _should_be_read(path):
                yield path


def _subagent_folder_names() -> set[str]:
    names: set[str] = set()
    for agent in all_agents():
        if agent.transcripts:
            names.update(agent.transcripts.subagent_folders)
    return names


def _should_be_read(path: Path) -> bool:
    if path.name.endswith(_TRANSCRIPT_SUFFIXES):
        return True
    if any(path.match(reader.database_name) for reader in known_readers.database_readers()):
        return True
    try:
        with wrap_reader_errors():
            return _has_transcript_content(path)
    except ReaderFailed:
        # It may be a damaged transcript. Reading it reports the error, with the file's name.
        return True
    except READ_ERRORS:
        return False


def _has_transcript_content(path: Path) -> bool:
    if not path.is_file():
        return False
    if known_readers.reader_of_whole_file(path):
        return True
    with path.open("rb") as file:
        head = file.read(known_readers.HEAD_BYTES)
    return _has_known_record(head)


def _has_known_record(head: bytes) -> bool:
    if b"{" not in head[:_FIRST_BRACE_WITHIN_BYTES]:
        return False
    lines = head.split(b"\n", maxsplit=_EXAMINED_LINES)
    for line in lines[:_EXAMINED_LINES]:
        if any(known_readers.reader_of_record(record) for record in decode_line(line).records):
            return True
    return False
