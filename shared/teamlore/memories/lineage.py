"""Record and follow what was derived from what. Rows are named by their UUIDs."""

from collections.abc import Collection, Iterable

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event
from teamlore.memories.models import Lineage, Memory


def record(tx: Tx, derived: str, sources: Iterable[str]) -> None:
    """Record that a row was made from these sources. Recording it twice is harmless."""
    rows = [{"derived": derived, "source": source} for source in sources]
    if rows:
        tx.connection().execute(tx.upsert(Lineage).on_conflict_do_nothing(), rows)


def sources_of(tx: Tx, derived: str) -> list[str]:
    """List the UUIDs of the rows that this one was made from."""
    sources = select(Lineage.source).filter_by(derived=derived).order_by(Lineage.source)
    return list(tx.scalars(sources))


def turns_among(tx: Tx, sources: Collection[str]) -> list[Event]:
    """Load those of the sources that are turns, and still have their text."""
    return list(tx.scalars(select(Event).where(Event.uuid.in_(sources), IS_KEPT)))


def memory_keys_among(tx: Tx, sources: Collection[str]) -> list[str]:
    """List the keys of those of the sources that are memories, oldest first."""
    keys = select(Memory.key).where(Memory.uuid.in_(sources)).order_by(Memory.id)
    return list(tx.scalars(keys))


def of_version(memory_uuid: str, version: int) -> str:
    """Make a `derived` name, "uuid@3", that stands for this version and all later ones."""
    return f"{memory_uuid}@{version}"


def versions_among(derived: Iterable[str]) -> list[tuple[str, int]]:
    """Pick out the names that `of_version` made, each as a memory's UUID and a version."""
    versions = []
    for name in derived:
        memory_uuid, _, version = name.partition("@")
        if version.isdigit():
            versions.append((memory_uuid, int(version)))
    return versions
