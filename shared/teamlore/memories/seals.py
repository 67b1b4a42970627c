"""The hash chain over a memory's versions, which shows whether a stored row was tampered with."""

import hmac
from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import groupby

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.ids import canonical_json
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.settings import Settings

_ROWS_PER_FETCH = 500


def link(settings: Settings, version: MemoryVersion, previous: str | None) -> str:
    """Compute a version's link: an HMAC of the version and of the link before it."""
    key = settings.audit_hmac_key.get_secret_value() if settings.audit_hmac_key else ""
    created_at = version.created_at.astimezone(UTC).isoformat(timespec="microseconds")
    sealed = [previous, created_at, version.author, *_sealed_values(version)]
    return hmac.new(key.encode(), canonical_json(sealed).encode(), "sha256").hexdigest()


def _sealed_values(row: Memory | MemoryVersion) -> list[object]:
    # Stored links depend on these values and on their order.
    return [
        row.version,
        row.title,
        row.content,
        row.category,
        row.tags,
        row.importance,
        row.status,
        row.trust,
    ]


def fault(settings: Settings, memory: Memory, versions: Sequence[MemoryVersion]) -> str | None:
    """Describe the first fault in a memory's chain. Return None if the chain is whole."""
    previous = None
    for version in versions:
        # Versions that were written before links were introduced have none.
        predates_links = not version.link and not previous
        if not predates_links and version.link != link(settings, version, previous):
            return f"Version {version.version} does not match its link."
        previous = version.link
    if not versions or _sealed_values(memory) != _sealed_values(versions[-1]):
        return "It differs from its newest version."
    return None


def check_scope(tx: Tx, scope_id: int) -> Iterator[tuple[Memory, str | None]]:
    """Yield each memory of the scope with its fault, or with None."""
    rows = tx.execute(
        select(Memory, MemoryVersion)
        .filter_by(scope_id=scope_id)
        .outerjoin(MemoryVersion)
        .order_by(Memory.id, MemoryVersion.version)
        .execution_options(yield_per=_ROWS_PER_FETCH)
    )
    for memory, rows_of_memory in groupby(rows, key=lambda row: row.Memory):
        versions = [version for _, version in rows_of_memory if version]
        yield memory, fault(tx.settings, memory, versions)


def reseal(settings: Settings, versions: Sequence[MemoryVersion]) -> None:
    """Recompute the links of a memory's versions, after a purge has deleted some of them."""
    previous = None
    for version in versions:
        version.link = link(settings, version, previous)
        previous = version.link
