"""Find the transcripts among files and folders."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from teamlore_cli.capture.transcripts.records import decode
from teamlore_cli.capture.transcripts.transcript import READERS

_SUFFIXES = (".jsonl", ".jsonl.zst")
_NOT_CONVERSATIONS = frozenset({"subagents", "tool-results"})
_NEVER_SEARCHED = frozenset({".git", "node_modules"})
_SNIFFED_BYTES = 256 * 1024


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    subagent_files: int = 0
    # Each names a path that could not be used.
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def discover(paths: Sequence[Path]) -> Found:
    found = Found()
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  `Path.is_dir` raises when it may not look.
            inside = list(_walk(path, found))
            found.files += inside
            if not inside:
                found.warnings.append(f"{path} holds no transcripts.")
        else:
            found.files.append(path)
    found.files = list({os.path.realpath(file): file for file in found.files}.values())
    return found


def _walk(root: Path, found: Found) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        found.errors.append(f"Cannot read {error.filename}: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=unreadable):
        subfolders[:] = sorted(set(subfolders) - _NEVER_SEARCHED)
        if _NOT_CONVERSATIONS.intersection(Path(folder).relative_to(root).parts):
            found.subagent_files += len(names)
            continue
        for name in sorted(names):
            path = Path(folder, name)
            if name.endswith(_SUFFIXES) or _looks_like_one(path):
                yield path


def _looks_like_one(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    return b"{" in head[:8] and any(
        reader.recognises(record)
        for line in head.split(b"\n", 50)[:50]
        for record in decode(line).records
        for reader in READERS.values()
    )
