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
