"""The hash chain over a memory's versions."""

import hmac
from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import groupby

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.ids import canonical_json
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.settings import Settings

_SEALED = ("version", "title", "content", "category", "tags", "importance", "status", "trust")


def link(settings: Settings, version: MemoryVersion, previous: str | None) -> str:
    key = settings.audit_hmac_key.get_secret_value() if settings.audit_hmac_key else ""
    at = version.created_at.astimezone(UTC).isoformat(timespec="microseconds")
    sealed = [previous, at, version.author, *(getattr(version, name) for name in _SEALED)]
    return hmac.new(key.encode(), canonical_json(sealed).encode(), "sha256").hexdigest()


def fault(settings: Settings, memory: Memory, versions: Sequence[MemoryVersion]) -> str | None:
    previous = None
    for version in versions:
        # Versions from before there were links have none.
        if (version.link or previous) and version.link != link(settings, version, previous):
            return f"Version {version.version} does not match its link."
        previous = version.link
    if not versions or any(getattr(memory, n) != getattr(versions[-1], n) for n in _SEALED):
        return "It differs from its newest version."
    return None


def check_scope(tx: Tx, scope_id: int) -> Iterator[tuple[Memory, str | None]]:
    """Each memory, with its fault."""
    found = select(Memory, MemoryVersion).filter_by(scope_id=scope_id).outerjoin(MemoryVersion)
    found = found.order_by(Memory.id, MemoryVersion.version).execution_options(yield_per=500)
    for memory, rows in groupby(tx.execute(found), lambda row: row[0]):
        yield memory, fault(tx.settings, memory, [row[1] for row in rows if row[1]])


def reseal(settings: Settings, versions: Sequence[MemoryVersion]) -> None:
    """After a purge has taken some out."""
    previous = None
    for version in versions:
        previous = version.link = link(settings, version, previous)
