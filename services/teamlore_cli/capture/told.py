"""What a conversation has been told, so that it is told nothing twice.

Each conversation has a file with one entry a line, such as `memory <id>`. Like the cues, these
files are outside the spool, so that a tool hook can read them quickly.
"""
# ruff: noqa: PTH108, PTH118, PTH120, PTH123

import contextlib
import os
from collections.abc import Iterator

from teamlore.common.home import file_name_for, home_path, make_private_directory

FOLDER = "told"
# The gateway takes no more in `excludeIds`.
_MAX_MEMORY_IDS = 200
_MEMORY = "memory "


class Told:
    def __init__(self, conversation: str) -> None:
        self._path = os.path.join(home_path(), FOLDER, file_name_for(conversation))

    def entries(self) -> list[str]:
        try:
            with open(self._path, encoding="utf-8", errors="replace") as file:
                return file.read().splitlines()
        except FileNotFoundError:
            return []

    def memory_ids(self) -> list[str]:
        """List the memories that were said most recently."""
        ids = [entry.removeprefix(_MEMORY) for entry in self.entries() if entry.startswith(_MEMORY)]
        return ids[-_MAX_MEMORY_IDS:]

    def add(self, entries: list[str]) -> None:
        make_private_directory(os.path.dirname(self._path))
        with open(self._path, "a", encoding="utf-8") as file:
            file.writelines(f"{entry}\n" for entry in entries)

    def add_memories(self, memory_ids: list[str]) -> None:
        self.add([_MEMORY + memory_id for memory_id in memory_ids])

    def forget(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Keep this conversation's other tool hooks waiting. Agents run several at once."""
        import fcntl

        make_private_directory(os.path.dirname(self._path))
        with open(self._path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
