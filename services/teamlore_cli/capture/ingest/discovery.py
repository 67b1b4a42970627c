"""Find the transcripts among files and folders."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teamlore_cli.agents import all_agents
from teamlore_cli.capture.transcripts import known_readers
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.records import decode_line

_TRANSCRIPT_SUFFIXES = (".jsonl", ".jsonl.zst")
_NEVER_SEARCHED = frozenset({".git", "node_modules"})
_EXAMINED_LINES = 50
# A byte order mark or some white space may come before the first `{`.
_FIRST_BRACE_WITHIN_BYTES = 8


@dataclass
class Discovery:
    """What a search for transcripts turned up."""

    files: list[Path] = field(default_factory=list)
    subagent_files: int = 0
    # Each names a path that could not be used.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def discover(paths: Sequence[Path]) -> Discovery:
    """Search the folders among the paths. Any other path is taken to be a transcript."""
    discovery = Discovery()
    files = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  `Path.is_dir` raises when it may not look.
            files_inside = list(_search_folder(path, discovery))
            if not files_inside:
                discovery.warnings.append(f"{path} holds no transcripts.")
            files += files_inside
        else:
            files.append(path)

    files_by_real_path = {os.path.realpath(file): file for file in files}
    discovery.files = list(files_by_real_path.values())
    return discovery


def _search_folder(root: Path, discovery: Discovery) -> Iterator[Path]:
    def note_error(error: OSError) -> None:
        discovery.errors.append(f"Cannot read {error.filename}: {error.strerror}.")

    subagent_folders = _subagent_folder_names()
    for folder, subfolders, names in os.walk(root, onerror=note_error):
        subfolders[:] = sorted(set(subfolders) - _NEVER_SEARCHED)
        if subagent_folders.intersection(Path(folder).relative_to(root).parts):
            discovery.subagent_files += len(names)
            continue
        for name in sorted(names):
            path = Path(folder, name)
            if name.endswith(_TRANSCRIPT_SUFFIXES) or _has_transcript_content(path):
                yield path


def _subagent_folder_names() -> set[str]:
    names: set[str] = set()
    for agent in all_agents():
        if agent.transcripts:
            names.update(agent.transcripts.subagent_folders)
    return names


def _has_transcript_content(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        if known_readers.reader_of_whole_file(path):
            return True
        with path.open("rb") as file:
            head = file.read(known_readers.HEAD_BYTES)
    except READ_ERRORS:
        return False
    return _has_known_record(head)


def _has_known_record(head: bytes) -> bool:
    if b"{" not in head[:_FIRST_BRACE_WITHIN_BYTES]:
        return False
    for line in head.split(b"\n", _EXAMINED_LINES)[:_EXAMINED_LINES]:
        if any(known_readers.reader_of_record(record) for record in decode_line(line).records):
            return True
    return False
