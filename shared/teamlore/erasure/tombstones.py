"""Record what was purged, so that no import brings it back and other stores hear of it."""

from collections.abc import Iterable
from datetime import UTC, datetime

from teamlore.db.database import Tx
from teamlore.memories.models import Tombstone


def add(tx: Tx, names: Iterable[str]) -> None:
    """Leave a tombstone for each name: a UUID, or one from `of_version` or `import_names`."""
    rows = [{"uuid": name} for name in names]
    if rows:
        tx.connection().execute(tx.upsert(Tombstone).on_conflict_do_nothing(), rows)


def has(tx: Tx, name: str) -> bool:
    return tx.get(Tombstone, name) is not None


def of_version(memory_uuid: str, written_at: datetime) -> str:
    """Name a version by its time. Its number may mean another version in another store."""
    return f"{memory_uuid}@{written_at.astimezone(UTC).isoformat(timespec='microseconds')}"


def memory_uuid_in(name: str) -> str:
    return name.partition("@")[0]
