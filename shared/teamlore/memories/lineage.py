"""Record and follow what was derived from what."""

from collections.abc import Iterable

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.memories.models import Lineage


def record(tx: Tx, derived: str, sources: Iterable[str]) -> None:
    if rows := [{"derived": derived, "source": source} for source in sources]:
        tx.connection().execute(tx.upsert(Lineage).on_conflict_do_nothing(), rows)


def sources_of(tx: Tx, derived: str) -> list[str]:
    return list(tx.scalars(select(Lineage.source).filter_by(derived=derived).order_by("source")))


def of_version(memory_uuid: str, version: int) -> str:
    """As `derived`, this stands for one version of a memory, and those after it."""
    return f"{memory_uuid}@{version}"


def versions_among(derived: Iterable[str]) -> list[tuple[str, int]]:
    parts = (each.partition("@") for each in derived)
    return [(uuid, int(version)) for uuid, _, version in parts if version.isdigit()]
