"""Size up transcripts without uploading them: how new they are, and what is to be distilled."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from teamlore.common import limits
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, open_lines

_TAIL_BYTES = 256 * 1024
_FORKED = re.compile(rb'"forked_from_id": ?"')
_TIMESTAMP = re.compile(rb'"timestamp": ?"(\d{4}-\d\d-\d\dT[\d:]{8})')


def last_active(path: Path) -> str:
    """For ordering. Copying a file resets its own time, so the last record's is preferred."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                times = _TIMESTAMP.findall(file.read())
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
            return max(times).decode() if times else written
    return ""


def parents_first(files: Sequence[Path]) -> list[Path]:
    """A replay is recognised only once its parent is stored, so forks go last, oldest first."""
    forks = sorted(filter(_is_fork, files), key=lambda path: path.name)
    return [*(path for path in files if path not in forks), *forks]


def _is_fork(path: Path) -> bool:
    with contextlib.suppress(*READ_ERRORS):
        if path.is_file():
            with open_lines(path) as lines:
                head = next(lines.blocks(), b"")[:_TAIL_BYTES]
            return bool(_FORKED.search(head)) or head.count(b'"session_meta"') > 1
    return False


@dataclass
class Workload:
    """The turns that wait to be distilled, cut into windows as the gateway will cut them."""

    turns: int = 0
    windows: int = 0
    text_bytes: int = 0
    sessions: Counter[tuple[str, str]] = field(default_factory=Counter)
    _room: tuple[int, int] = (0, 0)

    def add(self, repo: str, session_id: str, content: str) -> None:
        events, chars = self._room
        if not self.sessions[repo, session_id] or not events or len(content) > chars:
            self.windows += 1
            events, chars = limits.WINDOW_EVENTS, limits.WINDOW_CHARS
        self._room = events - 1, chars - len(content)
        self.sessions[repo, session_id] += 1
        self.turns += 1
        # A model is shown only so much of one turn.
        self.text_bytes += len(content[: limits.PROMPT_CHARS].encode())
