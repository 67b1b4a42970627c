"""A gateway's own Edge folder, filled from the vectors in SQL."""

import contextlib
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
from teamlore.search.models import Source, Stream
from teamlore.search.vectors.edge import EdgeStore
from teamlore.search.vectors.store import partition

# What a mirror's folder holds.
_SHARD = "shard"
_POSITIONS = "positions.json"
_LOCK = "lock"
# A key among the positions: how many erasures the store had seen when the vectors were copied.
_EPOCH_KEY = "erasures"


class Mirror:
    """An Edge store that copies the vectors in SQL. If it is damaged or stale, it is rebuilt."""

    def __init__(self, root: Path, model: str, epoch: int) -> None:
        self._model = model
        folder, self._folder_lock = _claim_folder(root)
        self._shard_folder = folder / _SHARD
        self._positions_file = folder / _POSITIONS
        self._write_lock = threading.Lock()
        # By partition: the chunk id up to which it has been copied.
        self._positions: dict[str, int] = read_json_object(self._positions_file) or {}
        try:
            if self._positions and not self._shard_folder.is_dir():
                # The vectors are gone but their positions remain. The handler below rebuilds both.
                raise FileNotFoundError(self._shard_folder)
            self.store = EdgeStore(self._shard_folder)
        except Exception as error:  # Edge raises no narrower type.
            log.warning("vectors_rebuilt", cause=first_line(error))
            self._start_over()
        self.forget_before(epoch)

    def forget_before(self, epoch: int) -> None:
        """Empty the store if it is from another `epoch`, which is the count of erasures."""
        with self._write_lock:
            if self._positions.get(_EPOCH_KEY, 0) != epoch:
                self.store.close()
                self._start_over()
                self._positions[_EPOCH_KEY] = epoch

    def is_at(self, progress: embeddings.Progress) -> bool:
        """Say whether exactly this much has been copied."""
        return all(self._position(stream) == through for stream, through in progress.items())

    def catch_up(self, tx: Tx, scope_ids: Sequence[int], sources: Collection[Source]) -> None:
        """Copy what was embedded meanwhile. A scope's ids commit in order, so none is missed."""
        with self._write_lock:
            progress = embeddings.progress(tx, self._model, scope_ids)
            if any(self._position(stream) > through for stream, through in progress.items()):
                # The database was restored from a backup, and will hand out these ids again.
                self.store.close()
                self._start_over()
            for stream, through in progress.items():
                if stream.source in sources and self._position(stream) < through:
                    self._copy(tx, stream, through)
                    write_private_json(self._positions_file, self._positions)

    def close(self) -> None:
        self.store.close()
        self._folder_lock.release()

    def _position(self, stream: Stream) -> int:
        return self._positions.get(partition(stream.scope_id, stream.source), 0)

    def _copy(self, tx: Tx, stream: Stream, through: int) -> None:
        key = partition(stream.scope_id, stream.source)
        position = self._position(stream)
        while points := embeddings.points_after(tx, self._model, stream, position, through):
            self.store.upsert(points)
            position = points[-1].chunk_id
            self._positions[key] = position
        self._positions[key] = through

    def _start_over(self) -> None:
        self._positions_file.unlink(missing_ok=True)
        shutil.rmtree(self._shard_folder, ignore_errors=True)
        self._positions = {}
        self.store = EdgeStore(self._shard_folder)


def empty_idle_folders(root: Path, epoch: int) -> None:
    """Empty the stale folders that no gateway has open, such as those of a model used earlier."""
    # There is a folder for each collection, and in it one for each gateway.
    for shard in root.glob(f"*/*/{_SHARD}"):
        positions_file = shard.with_name(_POSITIONS)
        # A folder that a gateway has locked raises `Timeout` at once, and is skipped.
        with contextlib.suppress(Timeout), FileLock(shard.with_name(_LOCK), timeout=0):
            positions = read_json_object(positions_file) or {}
            if positions.get(_EPOCH_KEY, 0) != epoch:
                positions_file.unlink(missing_ok=True)
                shutil.rmtree(shard, ignore_errors=True)


def _claim_folder(root: Path) -> tuple[Path, FileLock]:
    """Lock the first numbered folder that is free. Gateways can share a home, but not a shard."""
    number = 1
    while True:
        folder = make_private_directory(root / str(number))
        lock = FileLock(folder / _LOCK, thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            number += 1
        else:
            return folder, lock
