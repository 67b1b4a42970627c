"""Check the hash chains of a scope's tiers: the hot session's, and each memory's versions."""

from datetime import datetime
from typing import Literal, NamedTuple

from teamlore.db.database import Tx
from teamlore.evidence import integrity, sessions
from teamlore.evidence.models import HOT_SESSION
from teamlore.memories import seals


class BrokenChain(NamedTuple):
    table: Literal["hot_tier", "warm_tier"]
    # The sequence number of a hot row, or the id of a memory.
    row_id: int
    reason: str


class Verification(NamedTuple):
    chains_checked: int
    broken: list[BrokenChain]
    checked_at: datetime


def verify(tx: Tx, scope_id: int) -> Verification:
    """Check every chain. `tx` must be a snapshot, or a concurrent write may look like a break."""
    checked = 0
    broken: list[BrokenChain] = []

    if session := sessions.find(tx, scope_id, HOT_SESSION):
        checked += 1
        if fault := integrity.first_fault(tx, session):
            broken.append(BrokenChain("hot_tier", fault.seq, f"Row {fault.seq} {fault.problem}."))

    for memory, reason in seals.check_scope(tx, scope_id):
        checked += 1
        if reason:
            broken.append(BrokenChain("warm_tier", memory.id, reason))
    return Verification(checked, broken, tx.now())
