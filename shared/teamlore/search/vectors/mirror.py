"""A gateway's own Edge folder, filled from the vectors in SQL."""

import contextlib
import itertools
import shutil
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from teamlore.common.home import make_private_directory, read_json_object, write_private_json
from teamlore.db.database import Tx
from teamlore.errors import first_line
from teamlore.logs import log
from teamlore.search import embeddings
from teamlore.search.models import Source
from teamlore.search.vectors.edge import EdgeStore
from teamlore.search.vectors.store import partition

# Kept beside the positions: how many erasures the store had seen when they were copied.
_EPOCH = "erasures"


class Mirror:
    def __init__(self, root: Path, model: str, epoch: int) -> None:
        self._model = model
        folder, self._folder_lock = _free_folder(root)
        self._shard_folder = folder / "shard"
        self._positions_file = folder / "positions.json"
        self._filling = threading.Lock()
        self._positions: dict[str, int] = read_json_object(self._positions_file) or {}
        try:
            if self._positions and not self._shard_folder.is_dir():
                raise FileNotFoundError(self._shard_folder)
            self.store = EdgeStore(self._shard_folder)
        except Exception as error:  # Edge raises no narrower type.
            log.warning("vectors_rebuilt", cause=first_line(error))
            self._start_over()
        self.forget_before(epoch)

    def forget_before(self, epoch: int) -> None:
        with self._filling:
            if self._positions.get(_EPOCH, 0) != epoch:
                self.store.close()
                self._start_over()
                self._positions[_EPOCH] = epoch

    def is_at(self, progress: embeddings.Progress) -> bool:
        return all(self._position(*stream) == through for stream, through in progress.items())

    def catch_up(self, tx: Tx, scope_ids: Sequence[int], sources: Collection[Source]) -> None:
        """Copy what was embedded meanwhile. A scope's ids commit in order: none is missed."""
        with self._filling:
            progress = embeddings.progress(tx, self._model, scope_ids)
            if any(self._position(*stream) > through for stream, through in progress.items()):
                # The database was restored from a backup, and will hand out these ids again.
                self.store.close()
                self._start_over()
            for (scope_id, source), through in progress.items():
                if source in sources and self._position(scope_id, source) < through:
                    self._copy(tx, scope_id, source, through)
                    write_private_json(self._positions_file, self._positions)

    def close(self) -> None:
        self.store.close()
        self._folder_lock.release()

    def _position(self, scope_id: int, source: Source) -> int:
        return self._positions.get(partition(scope_id, source), 0)

    def _copy(self, tx: Tx, scope_id: int, source: Source, through: int) -> None:
        stream = partition(scope_id, source)
        while points := embeddings.points_after(
            tx, self._model, scope_id, source, self._position(scope_id, source), through
        ):
            self.store.upsert(points)
            self._positions[stream] = points[-1].chunk_id
        self._positions[stream] = through

    def _start_over(self) -> None:
        self._positions_file.unlink(missing_ok=True)
        shutil.rmtree(self._shard_folder, ignore_errors=True)
        self._positions = {}
        self.store = EdgeStore(self._shard_folder)


def empty_idle_folders(root: Path, epoch: int) -> None:
    """Those from before the epoch that no gateway has open, such as an earlier model's."""
    for shard in root.glob("*/*/shard"):
        positions = shard.with_name("positions.json")
        with contextlib.suppress(Timeout), FileLock(shard.with_name("lock"), timeout=0):
            if (read_json_object(positions) or {}).get(_EPOCH, 0) != epoch:
                positions.unlink(missing_ok=True)
                shutil.rmtree(shard, ignore_errors=True)


def _free_folder(root: Path) -> tuple[Path, FileLock]:
    """Edge admits one process, so gateways that share a home each take a numbered folder."""
    for number in itertools.count(1):
        folder = make_private_directory(root / str(number))
        lock = FileLock(folder / "lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
            break
        except Timeout:
            continue
    return folder, lock
